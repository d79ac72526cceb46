package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/arc/legacy"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets/status;runnerreplicasets/finalizers,verbs=update

// ReplicaSetReconciler keeps a Runner in each slot that the planner wants.
// Runners outlive their pods, as a StatefulSet's ordinals do.
type ReplicaSetReconciler struct {
	*pool.Engine
}

// Setup registers the controller.
func (r ReplicaSetReconciler) Setup(ctx context.Context, manager ctrl.Manager) error {
	if err := controller.IndexByController(ctx, manager, &v1alpha1.Runner{}); err != nil {
		return err
	}
	return r.Controller(manager, "runnerreplicaset", v1alpha1.KindRunnerReplicaSet).
		For(&v1alpha1.RunnerReplicaSet{}).
		Owns(&v1alpha1.Runner{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &v1alpha1.RunnerReplicaSetList{})).
		Complete(r)
}

// replicaSetOwner is one reconcile of a RunnerReplicaSet.
type replicaSetOwner struct {
	owner.Subject
	set     *v1alpha1.RunnerReplicaSet
	problem condition.State
	// pods and runners belong to the cache. legacy counts those that actions-runner-controller made.
	pods    []corev1.Pod
	runners map[string]*v1alpha1.Runner
	legacy  int32
	// model is what each Runner should be, but for its name.
	model *v1alpha1.Runner
}

func replicaSetGroup(namespace, name string) poolkey.Group {
	return poolkey.Group{Namespace: namespace, Kind: v1alpha1.KindRunnerReplicaSet, Name: name}
}

// Reconcile syncs one set.
func (r ReplicaSetReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	subject, set, err := owner.Read[v1alpha1.RunnerReplicaSet](ctx, r.Engine, v1alpha1.KindRunnerReplicaSet, request)
	o := &replicaSetOwner{Subject: subject, set: set}
	if err := errors.Join(err, o.listRunners(ctx)); err != nil {
		return reconcile.Result{}, err
	}
	return owner.Run(ctx, subject, set, o)
}

func (o *replicaSetOwner) listRunners(ctx context.Context) error {
	if o.set == nil {
		return nil
	}
	var list v1alpha1.RunnerList
	err := controller.ListControlled(ctx, o.Client, o.set, &list)
	o.runners = make(map[string]*v1alpha1.Runner, len(list.Items))
	for i := range list.Items {
		if runner := &list.Items[i]; legacy.IsReplica(runner) {
			o.legacy++
		} else {
			o.runners[runner.Name] = runner
		}
	}
	return err
}

func (o *replicaSetOwner) isCurrent(runner *v1alpha1.Runner) bool {
	return runner.Annotations[v1alpha1.AnnotationMetadataHash] ==
		o.model.Annotations[v1alpha1.AnnotationMetadataHash] &&
		equality.Semantic.DeepEqual(&runner.Spec, &o.model.Spec)
}

func (o *replicaSetOwner) Describe(ctx context.Context) pool.Spec {
	tooMany := owner.CapReplicas(o.set.Spec.Replicas)
	o.model, o.problem = podtemplate.ReplicaRunner(o.set, 0), condition.FromFindings(o.set.Validate(o.Namespace.Policy))
	newPod := func(slot int) *corev1.Pod {
		runner := podtemplate.ReplicaRunner(o.set, slot)
		if existing := o.runners[runner.Name]; existing != nil {
			runner.UID = existing.UID
		}
		return podtemplate.RunnerPod(runner, o.Defaults)
	}
	hash := newPod(0).Labels[v1alpha1.LabelTemplateHash]
	spec := pool.Spec{
		Group: o.Group, Hash: hash, NewPod: newPod, IsSuspended: o.set.Spec.IsSuspended(),
		Problem: cmp.Or(o.problem, tooMany),
		Place: func(pod *corev1.Pod) plan.Pod {
			slot, _ := runnerpod.Ordinal(pod.Name)
			runner := o.runners[pod.Name]
			if runner == nil || runner.DeletionTimestamp != nil || !metav1.IsControlledBy(pod, runner) {
				// A gated one is deleted now: left to the garbage collector, it could hold a name that is needed again.
				return plan.Pod{Slot: slot, Unwanted: true, Outdated: runnerpod.IsGated(&pod.Spec)}
			}
			// Until its Runner is updated, a deleted pod would come back the same.
			return plan.Pod{Slot: slot, Outdated: pod.Labels[v1alpha1.LabelTemplateHash] != hash && o.isCurrent(runner)}
		},
	}
	o.pods = o.CachedPods(ctx)
	owner.Want(&spec, o.pods, o.replicas())
	return spec
}

func (o *replicaSetOwner) replicas() int32 {
	if legacy.IsReplicaSet(o.set) {
		return 0 // Its deployment makes a new set.
	}
	return ptr.Deref(o.set.Spec.Replicas, 1)
}

func (o *replicaSetOwner) Apply(ctx context.Context, report *decide.Report) error {
	var writes []func() error
	if o.Namespace.OptedIn && !o.Namespace.Terminating && !o.problem.IsSet() {
		writes = append(o.creations(ctx, report.Wanted), o.updates(ctx, report.Wanted)...)
		writes = append(writes, func() error { return o.replaceOrphans(ctx) })
	}
	more, err := controller.Some(append(writes, o.deletions(ctx, report.Wanted)...))
	if more {
		report.WakeWithin(100 * time.Millisecond)
	}
	return errors.Join(err, o.Publish(ctx, report))
}

func (o *replicaSetOwner) Publish(ctx context.Context, report *decide.Report) error {
	report.Status.DesiredReplicas, report.Status.Selector = o.replicas(), v1alpha1.LabelReplicaSet+"="+o.set.Name
	report.Status.Replicas += o.legacy
	report.Status.OutdatedReplicas += o.legacy
	return o.WriteStatus(ctx, o.set, &o.set.Status, report)
}

// IsDrained leaves actions-runner-controller's pods to their Runners' own finalizers.
func (o *replicaSetOwner) IsDrained(_ context.Context, report *decide.Report) bool {
	return report.Size == 0
}
