package autoscaler

import (
	"cmp"
	"context"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/schedule"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers,verbs=get;list;watch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers/status;runnersets/scale;runnerdeployments/scale,verbs=update

// Reconciler sets each target's size.
// Of users' objects it writes only the autoscaler's status, and the scale subresource of a pool without autoscaling.
type Reconciler struct {
	Tracker *tracker.Tracker
	// SyncPeriod is the time between readings of the pull metrics.
	SyncPeriod            time.Duration
	DefaultScaleDownDelay time.Duration

	polls controller.Memories[polling]
}

// Reconcile evaluates one autoscaler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p, err := r.Tracker.Read(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if p == nil || !p.Team.OptedIn {
		r.forget(request)
	}
	if p == nil || p.Team.Foreign && !p.Team.Uninstalling {
		return reconcile.Result{}, nil
	}
	now := time.Now()
	result := r.evaluate(ctx, p, now)
	if result.isUnknown {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	// The status goes first: it fails if the cache was behind, and with it the previous count.
	if err := r.writeStatus(ctx, p, result, now); err != nil {
		return reconcile.Result{}, controller.IgnoreStale(err)
	}
	if err := r.scale(ctx, p, result); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{
		RequeueAfter: max(time.Until(schedule.Earliest(result.next, now.Add(r.SyncPeriod))), time.Millisecond),
	}, nil
}

// forget drops all that is kept of an autoscaler which has gone, or which this installation no longer serves.
func (r *Reconciler) forget(request reconcile.Request) {
	r.polls.Forget(request.NamespacedName)
	r.Tracker.Forget(request.NamespacedName)
	metrics.ForgetAutoscaler(request.Namespace, request.Name)
	metrics.ForgetJobs(request.Namespace, request.Name)
}

func (r *Reconciler) evaluate(ctx context.Context, p *tracker.Scaled, now time.Time) evaluation {
	if p.Problem.IsSet() {
		return stopped(p.Problem)
	}
	if p.Target.IsSuspended { // Shrinking it could delete its caches.
		return stopped(condition.New(v1alpha1.ReasonSuspended,
			"the target is suspended, so its size stays as it is, and its jobs count for other pools"))
	}
	d := demand{min: p.Bounds.Min, max: p.Bounds.Max, previous: lastCount(p)}
	if last := p.Status.LastSuccessfulScaleOutTime; last != nil {
		d.holdUntil = last.Add(r.scaleDownDelay(p))
	}
	var result evaluation
	if t := r.Tracker; p.HasSet() {
		d.readings = setSources(p, t.Sets.Status(p.Target.Key()), t.OverflowAfter, now)
		result = sum(d, now)
	} else {
		pulled := r.pull(ctx, p, now)
		jobs := t.Counts(p.Key()) // Read after the poll's result, it has that poll's jobs.
		d.readings = sources(p, pulled, jobs, now)
		result = sum(d, now)
		r.remark(&result, p, jobs, now)
	}
	result.next = schedule.Earliest(result.next, p.Bounds.Next)
	return result
}

// lastCount is the size that the pool keeps while it may not shrink. One that has yet to start has none to keep.
func lastCount(p *tracker.Scaled) int32 {
	count := ptr.Deref(p.Status.DesiredReplicas, p.Target.Desired)
	switch last := condition.Get(p.Status.Conditions, p.Status.ObservedGeneration).Reason; {
	case p.Status.DesiredReplicas == nil && isUnsized(p.Target):
		return 0
	case p.IsBuiltIn && (last == v1alpha1.ReasonSuspended || last == v1alpha1.ReasonNotOptedIn):
		return min(count, p.Target.Status.Replicas) // The count is for jobs from before the pause.
	default:
		return count
	}
}

func (r *Reconciler) scaleDownDelay(p *tracker.Scaled) time.Duration {
	switch seconds := p.Spec.ScaleDownDelaySecondsAfterScaleOut; {
	case seconds != nil:
		return time.Duration(*seconds) * time.Second
	case p.HasSet(): // GitHub's count of its jobs is exact, so there is nothing to smooth.
		return 0
	default:
		return r.DefaultScaleDownDelay
	}
}

func (r *Reconciler) writeStatus(ctx context.Context, p *tracker.Scaled, result evaluation, now time.Time) error {
	status := p.Status.DeepCopy()
	status.ObservedGeneration, status.ScheduledOverridesSummary = p.Generation, ""
	if !result.isStopped {
		status.ScheduledOverridesSummary = p.Bounds.Summary
		if result.replicas > ptr.Deref(status.DesiredReplicas, 1) && !result.isHeld {
			status.LastSuccessfulScaleOutTime = new(metav1.NewTime(now))
		}
		status.DesiredReplicas = &result.replicas
	} else if result.problem.Reason == v1alpha1.ReasonTargetNotFound {
		status.DesiredReplicas = nil // A new pool of that name does not inherit the count.
	}
	condition.Set(&status.Conditions, p.Generation,
		cmp.Or(result.problem, condition.State{Reason: v1alpha1.ReasonScaled, Message: result.why}))
	if equality.Semantic.DeepEqual(status, &p.Status) {
		return nil
	}
	return r.Tracker.Client.Status().Update(ctx, p.WithStatus(status))
}

func (r *Reconciler) scale(ctx context.Context, p *tracker.Scaled, result evaluation) error {
	metrics.ForgetAutoscaler(p.Namespace, p.Name) // The target's labels may have changed.
	if result.isStopped {
		return nil
	}
	exportMetrics(p, result)
	if p.IsBuiltIn || p.Target.Desired == result.replicas { // Such a pool reads the count from its status.
		return nil
	}
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: result.replicas}}
	target, _ := p.Target.Object.DeepCopyObject().(client.Object)
	return r.Tracker.Client.SubResource("scale").Update(ctx, target, client.WithSubResourceBody(scale))
}
