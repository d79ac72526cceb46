// Package doctor answers "why are there no runners?" for one namespace.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/report/inventory"
)

// Verdict is the outcome of a check.
type Verdict string

// The verdicts. A check is skipped when the user may not look, or when an earlier failure hides its answer.
const (
	OK   Verdict = "ok"
	Fail Verdict = "FAIL"
	Skip Verdict = "skip"
	// Warn is for what may be meant, or will pass.
	Warn Verdict = "warn"
)

// Result is one check's outcome. The JSON form is the output of "paddock doctor -o json".
type Result struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// A failure has the safest command that fixes it, and may have a less safe one for when that will not do.
	// A step that no command can take is written as a comment.
	Fix       string `json:"fix,omitempty"`
	Otherwise string `json:"otherwise,omitempty"`
	// Keep is the step by which an installation of an earlier release behaves as before once it is upgraded.
	Keep string `json:"keep,omitempty"`
}

func ok(check, format string, args ...any) Result {
	return Result{Check: check, Verdict: OK, Detail: fmt.Sprintf(format, args...)}
}

func fail(check, detail, fixFormat string, args ...any) Result {
	return Result{Check: check, Verdict: Fail, Detail: detail, Fix: fmt.Sprintf(fixFormat, args...)}
}

func warn(check, format string, args ...any) Result {
	return Result{Check: check, Verdict: Warn, Detail: fmt.Sprintf(format, args...)}
}

func skip(check, why string) Result { return Result{Check: check, Verdict: Skip, Detail: why} }

// unreadable is the result of a check whose read failed.
func unreadable(check string, err error) Result {
	if apierrors.IsForbidden(err) {
		return skip(check, "you may not look: "+err.Error())
	}
	return fail(check, err.Error(), "kubectl cluster-info")
}

// said leaves out the zero Result, which a check gives if it has nothing to say.
func said(results ...Result) []Result {
	return slices.DeleteFunc(results, func(r Result) bool { return r == Result{} })
}

// about puts the name of a namespace or a pool before the names of its checks.
func about(subject string, results ...Result) []Result {
	for i := range results {
		results[i].Check = subject + " " + results[i].Check
	}
	return results
}

// examination is one run of the checks.
type examination struct {
	cluster client.Reader
	// trials takes the dry runs. It is nil in a glance.
	trials       client.Client
	namespace    *corev1.Namespace
	installation inventory.Installation
	volumes      *volumeClasses
	// earlier is set only where an upgrade lies ahead, and all namespaces are examined.
	earlier *earlierRelease
}

// Examine runs every check, those of the installation first.
func Examine(ctx context.Context, cluster client.Client, namespace string) []Result {
	e := &examination{cluster: cluster, trials: cluster, namespace: &corev1.Namespace{}, volumes: &volumeClasses{}}
	results := []Result{checkCRDs(cluster)}
	if results[0].Verdict == Fail {
		return results
	}
	if err := cluster.Get(ctx, client.ObjectKey{Name: namespace}, e.namespace); apierrors.IsNotFound(err) {
		return append(results, fail("namespace", err.Error(), "kubectl create namespace %s", namespace))
	} else if err != nil {
		return append(results, unreadable("namespace", err))
	}
	results = append(results, e.findInstallation(ctx), e.checkOptIn())
	noPools := fail("pools", "nothing in namespace "+namespace+" asks for runners",
		"kubectl -n %s apply -f manifests/examples/runnerset.yaml", namespace)
	return slices.Concat(results, e.checkOperator(ctx), e.checkTeam(ctx, noPools))
}

// ExamineAll checks each installation once, and then each namespace that has opted in, also against the others.
func ExamineAll(ctx context.Context, cluster client.Client) []Result {
	results := []Result{checkCRDs(cluster)}
	if results[0].Verdict == Fail {
		return results
	}
	var list corev1.NamespaceList
	if err := cluster.List(ctx, &list, client.HasLabels{v1alpha1.LabelOptIn}); err != nil {
		return append(results, unreadable("namespaces", err))
	}
	if len(list.Items) == 0 {
		return append(results, fail("namespaces", "no namespace has opted in",
			"kubectl label namespace NAME %s=%s", v1alpha1.LabelOptIn, v1alpha1.DefaultOptInValue))
	}
	teams, firsts, volumes := make([]*examination, len(list.Items)), map[string]*examination{}, &volumeClasses{}
	for i := range list.Items {
		e := &examination{cluster: cluster, trials: cluster, namespace: &list.Items[i], volumes: volumes}
		optIn := e.namespace.Labels[v1alpha1.LabelOptIn]
		if firsts[optIn] == nil {
			if found := e.findInstallation(ctx); e.isOptedIn() || !e.installation.IsKnown() {
				results = slices.Concat(results, []Result{found}, e.checkOperator(ctx), e.checkRelease(ctx))
			}
			firsts[optIn] = e
		}
		teams[i], e.installation, e.earlier = e, firsts[optIn].installation, firsts[optIn].earlier
	}
	own, all := make([][]Result, len(teams)), newRoster(ctx, teams)
	var checking errgroup.Group
	checking.SetLimit(8)
	for i, e := range teams {
		checking.Go(func() error {
			own[i] = about(e.namespace.Name, slices.Concat([]Result{e.checkOptIn()},
				e.checkTeam(ctx, ok("pools", "there are none yet")),
				all.checkIsolation(&all.teams[i], time.Now()), all.checkSharing(&all.teams[i]))...)
			return nil
		})
	}
	_ = checking.Wait() // A check's trouble is its result.
	return append(results, slices.Concat(own...)...)
}

func (e *examination) checkOperator(ctx context.Context) []Result {
	return said(e.checkCertificate(ctx), e.checkWebhook(ctx), e.checkLeader(ctx), e.checkReceiver(ctx),
		e.checkCache(ctx))
}

// checkTeam checks the namespace's policy and its pools, or gives ifEmpty.
func (e *examination) checkTeam(ctx context.Context, ifEmpty Result) []Result {
	if e.staysWithARC() {
		return nil
	}
	pools, err := inventory.Read(ctx, e.cluster, e.namespace.Name)
	results := append(e.checkPolicy(ctx), e.checkAutoscalers(ctx, pools)...)
	switch {
	case err != nil:
		return append(results, unreadable("pools", err))
	case len(pools) == 0:
		return append(results, ifEmpty)
	}
	for _, pool := range pools {
		results = append(results, e.checkPool(ctx, pool)...)
	}
	return append(results, e.adviseOnPools(ctx, pools)...)
}
