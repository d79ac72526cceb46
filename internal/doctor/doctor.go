// Package doctor answers "why are there no runners?" for one namespace.
package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/inventory"
)

// Verdict is the outcome of a check.
type Verdict string

// The verdicts. A check is skipped when the user may not look, or when an earlier failure hides its answer.
const (
	OK   Verdict = "ok"
	Fail Verdict = "FAIL"
	Skip Verdict = "skip"
)

// Result is one check's outcome. A failure has the command that fixes it.
type Result struct {
	Check       string
	Verdict     Verdict
	Detail, Fix string
}

func ok(check, format string, args ...any) Result {
	return Result{Check: check, Verdict: OK, Detail: fmt.Sprintf(format, args...)}
}

func fail(check, detail, fixFormat string, args ...any) Result {
	return Result{Check: check, Verdict: Fail, Detail: detail, Fix: fmt.Sprintf(fixFormat, args...)}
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
	cluster   client.Client
	namespace *corev1.Namespace
	installation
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

	pools, err := inventory.Read(ctx, cluster, namespace)
	switch {
	case err != nil:
		return append(results, unreadable("pools", err))
	case len(pools) == 0:
		return append(results, fail("pools", "nothing in namespace "+namespace+" asks for runners",
			"kubectl -n %s apply -f manifests/examples/runnerset.yaml", namespace))
	}
	for _, pool := range pools {
		results = append(results, e.checkPool(ctx, pool)...)
	}
	return results
}
