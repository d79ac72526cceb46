package autoscale

import (
	"cmp"
	"context"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers,verbs=get;list;watch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=horizontalrunnerautoscalers/status;runnersets/scale;runnerdeployments/scale,verbs=update

// Reconciler sets each target's size.
// Of users' objects it writes only the scale subresource and the autoscaler's status.
type Reconciler struct {
	Tracker *Tracker
	// SyncPeriod is the time between readings of the pull metrics.
	SyncPeriod            time.Duration
	DefaultScaleDownDelay time.Duration
	// HasReceiver says whether GitHub's events can arrive.
	HasReceiver bool

	polls sync.Map
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	reader := r.Tracker.Client
	toAutoscalers := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context,
		object client.Object) (requests []reconcile.Request) {
		target := object.GetName()
		if rival, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
			target = rival.Spec.ScaleTargetRef.Name
		}
		var list v1alpha1.HorizontalRunnerAutoscalerList
		// The next sync makes up for a failure.
		_ = reader.List(ctx, &list, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy)
		for i := range list.Items {
			if autoscaler := &list.Items[i]; autoscaler.Spec.ScaleTargetRef.Name == target {
				requests = append(requests, controller.Request(autoscaler.Namespace, autoscaler.Name))
			}
		}
		return requests
	})
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	// A pool with a scale set gets its trial runner when it stalls.
	hasSet := predicate.NewPredicateFuncs(func(target client.Object) bool { return configOf(target).InScaleSet() })
	targetChanged := builder.WithPredicates(predicate.Or(hasSet, predicate.GenerationChangedPredicate{}))
	return controller.New(manager, "autoscaler").
		For(&v1alpha1.HorizontalRunnerAutoscaler{}).
		Watches(&v1alpha1.HorizontalRunnerAutoscaler{}, toAutoscalers, specChanged).
		Watches(&v1alpha1.RunnerSet{}, toAutoscalers, targetChanged).
		Watches(&v1alpha1.RunnerDeployment{}, toAutoscalers, targetChanged).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(reader, &v1alpha1.HorizontalRunnerAutoscalerList{})).
		WatchesRawSource(&r.Tracker.notify).
		Complete(r)
}

// Reconcile evaluates one autoscaler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	autoscaler, err := controller.Get[v1alpha1.HorizontalRunnerAutoscaler](ctx, r.Tracker.Client,
		request.NamespacedName)
	// One that a finalizer holds has already lost its target to the next.
	if autoscaler == nil || autoscaler.DeletionTimestamp != nil {
		r.polls.Delete(request.NamespacedName)
		r.Tracker.moves.forget(request.NamespacedName)
		metrics.ForgetAutoscaler(request.Namespace, request.Name)
		metrics.ForgetJobs(request.Namespace, request.Name)
		return reconcile.Result{}, err
	}
	p, err := r.Tracker.readOne(ctx, autoscaler)
	if err != nil || p.namespace.Foreign {
		return reconcile.Result{}, err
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
		RequeueAfter: max(time.Until(earliest(result.next, now.Add(r.SyncPeriod))), time.Millisecond),
	}, nil
}

func (r *Reconciler) evaluate(ctx context.Context, p *scaledPool, now time.Time) evaluation {
	if p.problem.IsSet() {
		return evaluation{problem: p.problem, isStopped: true}
	}
	if p.isSuspended { // Shrinking it could delete its caches.
		return evaluation{isStopped: true, problem: condition.New(v1alpha1.ReasonSuspended,
			"the target is suspended, so its size stays as it is, and its jobs count for other pools")}
	}
	var err error
	if p.schedule, err = evaluateSchedule(&p.Spec, now); err != nil {
		return evaluation{problem: condition.New(v1alpha1.ReasonInvalidSpec, "%v", err), isStopped: true}
	}
	d := demand{
		min: p.schedule.min, max: p.Spec.Maximum(), previous: ptr.Deref(p.Status.DesiredReplicas, p.replicas),
	}
	if last := p.Status.LastSuccessfulScaleOutTime; last != nil {
		d.holdUntil = last.Add(r.scaleDownDelay(p))
	}
	var result evaluation
	if t := r.Tracker; p.hasSet() {
		d.readings = setSources(p, t.Sets.Status(targetOf(p.HorizontalRunnerAutoscaler).owner()), t.OverflowAfter, now)
		result = sum(d, now)
	} else {
		pulled := r.pull(ctx, p, now)
		current := t.current.Load() // Read after the poll's result, it has that poll's jobs.
		d.readings = sources(p, pulled, current.load(p.autoscaler), now)
		result = sum(d, now)
		r.remark(&result, p, current, now)
	}
	result.next = earliest(result.next, p.schedule.next)
	return result
}

func (r *Reconciler) scaleDownDelay(p *scaledPool) time.Duration {
	if seconds := p.Spec.ScaleDownDelaySecondsAfterScaleOut; seconds != nil {
		return time.Duration(*seconds) * time.Second
	}
	return r.DefaultScaleDownDelay
}

func (r *Reconciler) writeStatus(ctx context.Context, p *scaledPool, result evaluation, now time.Time) error {
	status := p.Status.DeepCopy()
	status.ObservedGeneration, status.ScheduledOverridesSummary = p.Generation, p.schedule.summary
	if !result.isStopped {
		if result.replicas > ptr.Deref(status.DesiredReplicas, 1) && !result.isHeld {
			status.LastSuccessfulScaleOutTime = new(metav1.NewTime(now))
		}
		status.DesiredReplicas = &result.replicas
	}
	condition.Set(&status.Conditions, p.Generation,
		cmp.Or(result.problem, condition.State{Reason: v1alpha1.ReasonScaled, Message: result.why}))
	if equality.Semantic.DeepEqual(status, &p.Status) {
		return nil
	}
	p.Status = *status
	return r.Tracker.Client.Status().Update(ctx, p.HorizontalRunnerAutoscaler)
}

func (r *Reconciler) scale(ctx context.Context, p *scaledPool, result evaluation) error {
	metrics.ForgetAutoscaler(p.Namespace, p.Name) // The target's labels may have changed.
	if result.isStopped {
		return nil
	}
	exportMetrics(p, result)
	if p.replicas == result.replicas {
		return nil
	}
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: result.replicas}}
	target, _ := p.target.DeepCopyObject().(client.Object)
	return r.Tracker.Client.SubResource("scale").Update(ctx, target, client.WithSubResourceBody(scale))
}
