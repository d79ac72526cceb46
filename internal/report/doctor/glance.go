package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

// A glance makes only the checks that go by what the operator has reported. It tries no pod, and reads nothing for
// what is healthy. Each function gives the zero Result if it finds nothing.

// reportWithin is how long a new object may go without the operator's word.
const reportWithin = time.Minute

func glanceAt(ctx context.Context, cluster client.Reader, namespace string) *examination {
	e := &examination{cluster: cluster, namespace: &corev1.Namespace{}}
	isHidden := cluster.Get(ctx, client.ObjectKey{Name: namespace}, e.namespace) != nil
	if e.findInstallation(ctx); isHidden {
		e.namespace.Name, e.namespace.Labels = namespace, map[string]string{
			v1alpha1.LabelOptIn: cmp.Or(e.installation.OptIn, v1alpha1.DefaultOptInValue),
		}
	}
	return e
}

// GlanceAtPool gives a pool's first failure, or else its first warning.
func GlanceAtPool(ctx context.Context, cluster client.Reader, pool inventory.Pool, now time.Time) Result {
	p := poolExamination{Pool: pool}
	if pool.Reason.Is(v1alpha1.Routine|v1alpha1.Intended) || !pool.IsSet() && now.Sub(pool.Created) < reportWithin {
		return cmp.Or(p.checkVersion(), p.checkFollowUp())
	}
	var results []Result
	switch p.examination = glanceAt(ctx, cluster, pool.Namespace); {
	case !p.isOptedIn():
		results = []Result{p.checkOptIn()}
	case pool.Adapter.HasSizes:
		results = []Result{p.checkSizes()}
	case pool.Config != nil:
		results = []Result{p.checkServing(), p.checkScope(), p.checkCredential(ctx), p.checkScaleSet(), p.checkState()}
	default:
		results = []Result{p.checkState()}
	}
	return worst(results...)
}

// GlanceAtAutoscaler tells only of one that is stalled. The target is nil if there is none.
func GlanceAtAutoscaler(
	ctx context.Context, cluster client.Reader, autoscaler *kinds.Autoscaler, target *inventory.Pool,
) Result {
	if !autoscaler.State().Reason.NeedsAction() {
		return Result{}
	}
	return glanceAt(ctx, cluster, autoscaler.Namespace).checkAutoscaler(ctx, autoscaler, target)
}

// GlanceAtLeaders tells of an installation in which no replica leads, if the user may see that.
func GlanceAtLeaders(ctx context.Context, cluster client.Reader) Result {
	var results []Result
	all, _ := inventory.Installations(ctx, cluster)
	for _, installation := range all {
		results = append(results, (&examination{cluster: cluster, installation: installation}).checkLeader(ctx))
	}
	return worst(results...)
}

func worst(results ...Result) Result {
	for _, verdict := range []Verdict{Fail, Warn} {
		if i := slices.IndexFunc(results, func(r Result) bool { return r.Verdict == verdict }); i >= 0 {
			return results[i]
		}
	}
	return Result{}
}
