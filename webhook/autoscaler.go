package webhook

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/webhook/advice"
)

// checkScaling adds the findings about how an object scales that the object alone cannot show. Its reads are live,
// since an autoscaler and its pool may be in one file. If one fails, the autoscaler's condition still tells.
func (a *Admission) checkScaling(
	ctx context.Context, standing policy.Namespace, object client.Object, findings *v1alpha1.Findings,
) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if autoscaler, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		a.checkAutoscaler(ctx, standing, autoscaler, findings)
	} else if pool := kinds.Of(object); pool != nil {
		a.checkSelfScaling(ctx, standing, pool, findings)
	}
}

func (a *Admission) checkAutoscaler(
	ctx context.Context, standing policy.Namespace, object *v1alpha1.HorizontalRunnerAutoscaler,
	findings *v1alpha1.Findings,
) {
	if object.CreationTimestamp.IsZero() {
		object.CreationTimestamp = metav1.Now()
	}
	autoscaler := kinds.AutoscalerIn(object)
	if why := autoscaler.WhyUnfitFor(a.targetOf(ctx, standing, autoscaler)); why != "" {
		findings.Errors = append(findings.Errors, field.Forbidden(field.NewPath("spec", "scaleTargetRef"), why))
	}
	if len(findings.Errors) > 0 {
		return
	}
	if _, hasTrigger := object.Spec.JobTrigger(); hasTrigger {
		findings.Warnings = append(findings.Warnings, advice.NeverRises(autoscaler, a.HasReceiver)...)
	}
	findings.Warnings = append(findings.Warnings, advice.SharedTarget(autoscaler, a.autoscalersIn(ctx, standing))...)
}

// targetOf reads the pool that the autoscaler names, if that is of a kind which can refuse it. Otherwise it is nil.
func (a *Admission) targetOf(ctx context.Context, standing policy.Namespace, of *kinds.Autoscaler) client.Object {
	key := of.TargetKey()
	if kind := kinds.Named(key.Kind); kind != nil && kind.ScalesItself && key.Name != "" && !standing.Unwatched {
		if target := kind.New(); a.Live.Get(ctx, key.ObjectKey(), target) == nil {
			return target
		}
	}
	return nil
}

// checkSelfScaling is for a pool that leaves no room for an autoscaler object.
func (a *Admission) checkSelfScaling(
	ctx context.Context, standing policy.Namespace, pool *kinds.Pool, findings *v1alpha1.Findings,
) {
	if pool.Autoscaler == nil && !pool.HasSizes || kinds.SizeOf(pool.Object) != "" {
		return
	}
	at := field.NewPath("spec", "autoscaling")
	if pool.HasSizes {
		at = field.NewPath("spec", "sizes")
	}
	if object := kinds.InCharge(a.autoscalersIn(ctx, standing))[pool.Key()]; object != nil {
		findings.Errors = append(findings.Errors, field.Forbidden(at, object.WhyUnfitFor(pool.Object)))
	}
	if builtIn := pool.Members()[0].Autoscaler; builtIn != nil && !pool.Config.InScaleSet() {
		findings.Warnings = append(findings.Warnings, advice.NeverRises(builtIn, a.HasReceiver)...)
	}
}

func (a *Admission) autoscalersIn(ctx context.Context, standing policy.Namespace) []*kinds.Autoscaler {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if !standing.Unwatched {
		_ = a.Live.List(ctx, &list, client.InNamespace(standing.Namespace))
	}
	return kinds.AutoscalersIn(&list)
}
