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
	"github.com/paddock/paddock/internal/inventory"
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
	Fix       string `json:"fix,omitempty"`
	Otherwise string `json:"otherwise,omitempty"`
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

// examination is one run of the checks.
type examination struct {
	cluster      client.Client
	namespace    *corev1.Namespace
	installation inventory.Installation
}

// Examine runs every check, those of the installation first.
func Examine(ctx context.Context, cluster client.Client, namespace string) []Result {
	e := &examination{cluster: cluster, namespace: &corev1.Namespace{}}
	results := []Result{e.checkCRDs()}
	if results[0].Verdict == Fail {
		return results
	}
	if err := cluster.Get(ctx, client.ObjectKey{Name: namespace}, e.namespace); apierrors.IsNotFound(err) {
		return append(results, fail("namespace", err.Error(), "kubectl create namespace %s", namespace))
	} else if err != nil {
		return append(results, unreadable("namespace", err))
	}
	results = append(results, e.findInstallation(ctx), e.checkOptIn(), e.checkCertificate(ctx), e.checkWebhook(ctx))
	results = append(results, e.checkReceiver(ctx)...)
	return append(results, e.checkTeam(ctx, fail("pools", "nothing in namespace "+namespace+" asks for runners",
		"kubectl -n %s apply -f manifests/examples/runnerset.yaml", namespace))...)
}

// ExamineAll checks each installation once, and then each namespace that has opted in, also against the others.
func ExamineAll(ctx context.Context, cluster client.Client) []Result {
	results := []Result{(&examination{cluster: cluster}).checkCRDs()}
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
	teams, installations := make([]*examination, len(list.Items)), map[string]inventory.Installation{}
	for i := range list.Items {
		e, optIn := &examination{cluster: cluster, namespace: &list.Items[i]}, list.Items[i].Labels[v1alpha1.LabelOptIn]
		if _, isKnown := installations[optIn]; !isKnown {
			if found := e.findInstallation(ctx); e.isOptedIn() || e.installation.Configuration == nil {
				results = append(results, found, e.checkCertificate(ctx), e.checkWebhook(ctx))
				results = append(results, e.checkReceiver(ctx)...)
			}
			installations[optIn] = e.installation
		}
		teams[i], e.installation = e, installations[optIn]
	}
	own := make([][]Result, len(teams))
	var checking errgroup.Group
	checking.SetLimit(8)
	for i, e := range teams {
		checking.Go(func() error {
			own[i] = slices.Concat([]Result{e.checkOptIn()}, e.checkTeam(ctx, ok("pools", "there are none yet")),
				e.checkIsolation(teams, time.Now()))
			for j := range own[i] {
				own[i][j].Check = e.namespace.Name + " " + own[i][j].Check
			}
			return nil
		})
	}
	_ = checking.Wait() // A check's trouble is its result.
	return append(results, slices.Concat(own...)...)
}

// checkTeam checks the namespace's policy and its pools, or gives ifEmpty.
func (e *examination) checkTeam(ctx context.Context, ifEmpty Result) []Result {
	if e.staysWithARC() {
		return nil
	}
	results := append(e.checkPolicy(ctx), e.checkAutoscalers(ctx)...)
	pools, err := inventory.Read(ctx, e.cluster, e.namespace.Name)
	switch {
	case err != nil:
		return append(results, unreadable("pools", err))
	case len(pools) == 0:
		return append(results, ifEmpty)
	}
	for _, pool := range pools {
		results = append(results, e.checkPool(ctx, pool)...)
	}
	return results
}
