package runner

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/legacy"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerreplicasets/status;runnerreplicasets/finalizers,verbs=update

// ReplicaSetReconciler keeps a Runner in each slot that the planner wants. Runners outlive their pods, as a StatefulSet's ordinals do.
type ReplicaSetReconciler struct {
	*pool.Engine
	Status *pool.StatusWriter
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

// replicaSetPass is one reconcile of a RunnerReplicaSet.
type replicaSetPass struct {
	ReplicaSetReconciler
	set *v1alpha1.RunnerReplicaSet
	// runners belong to the cache. legacy counts those that actions-runner-controller made.
	runners map[string]*v1alpha1.Runner
	legacy  int32
	// model is what each Runner should be, but for its name.
	model *v1alpha1.Runner
}

// Reconcile syncs one set.
func (r ReplicaSetReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := runnerpod.Pool{Namespace: request.Namespace, Kind: v1alpha1.KindRunnerReplicaSet, Name: request.Name}
	namespace, namespaceErr := r.Namespace(ctx, key)
	set, setErr := controller.Get[v1alpha1.RunnerReplicaSet](ctx, r.Client, request.NamespacedName)
	switch err := errors.Join(namespaceErr, setErr); {
	case err != nil:
		return reconcile.Result{}, err
	case set == nil || namespace.Foreign:
		return pool.Result(r.Sync(ctx, pool.Spec{Pool: key}, namespace))
	case pool.IsBeingOrphaned(set):
		return reconcile.Result{}, controller.RemoveFinalizers(ctx, r.Client, set, v1alpha1.FinalizerDrain)
	case namespace.OptedIn:
		if err := controller.AddFinalizer(ctx, r.Client, set, v1alpha1.FinalizerDrain); err != nil {
			return reconcile.Result{}, controller.IgnoreStale(err)
		}
	}
	p := &replicaSetPass{ReplicaSetReconciler: r, set: set, model: podtemplate.ReplicaRunner(set, 0)}
	if err := p.listRunners(ctx); err != nil {
		return reconcile.Result{}, err
	}
	spec := p.spec(key, namespace)
	report, err := r.Sync(ctx, spec, namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	if namespace.OptedIn && !namespace.Terminating && !spec.Problem.IsSet() {
		err = p.createAndUpdate(ctx, report.Wanted)
	}
	err = errors.Join(err, p.deleteUnwanted(ctx, report.Wanted), p.writeStatus(ctx, &report), p.finalize(ctx, report))
	return pool.Result(report, err)
}

func (p *replicaSetPass) listRunners(ctx context.Context) error {
	var list v1alpha1.RunnerList
	if err := controller.ListControlled(ctx, p.Client, p.set, &list); err != nil {
		return err
	}
	p.runners = make(map[string]*v1alpha1.Runner, len(list.Items))
	for i := range list.Items {
		if runner := &list.Items[i]; legacy.IsReplica(runner) {
			p.legacy++
		} else {
			p.runners[runner.Name] = runner
		}
	}
	return nil
}

func (p *replicaSetPass) isCurrent(runner *v1alpha1.Runner) bool {
	return runner.Annotations[v1alpha1.AnnotationMetadataHash] == p.model.Annotations[v1alpha1.AnnotationMetadataHash] &&
		equality.Semantic.DeepEqual(&runner.Spec, &p.model.Spec)
}

func (p *replicaSetPass) spec(key runnerpod.Pool, namespace policy.Namespace) pool.Spec {
	newPod := func(slot int) *corev1.Pod {
		runner := podtemplate.ReplicaRunner(p.set, slot)
		if existing := p.runners[runner.Name]; existing != nil {
			runner.UID = existing.UID
		}
		return podtemplate.RunnerPod(runner, p.Defaults)
	}
	hash := newPod(0).Labels[v1alpha1.LabelTemplateHash]
	spec := pool.Spec{
		Pool: key, Owner: p.set, Desired: int(ptr.Deref(p.set.Spec.Replicas, 1)), Hash: hash, NewPod: newPod,
		Problem:  condition.FromFindings(p.set.Validate(namespace.Policy)),
		WasReady: condition.Get(p.set.Status.Conditions, p.set.Generation).IsReady(),
		Place: func(pod *corev1.Pod) plan.Pod {
			slot, _ := runnerpod.Ordinal(pod.Name)
			runner := p.runners[pod.Name]
			if runner == nil || runner.DeletionTimestamp != nil || !metav1.IsControlledBy(pod, runner) {
				// A gated one is deleted now: left to the garbage collector, it could hold a name that is needed again.
				return plan.Pod{Slot: slot, Unwanted: true, Outdated: runnerpod.IsGated(&pod.Spec)}
			}
			// Until its Runner is updated, a deleted pod would come back the same.
			return plan.Pod{Slot: slot, Outdated: pod.Labels[v1alpha1.LabelTemplateHash] != hash && p.isCurrent(runner)}
		},
	}
	if legacy.IsReplicaSet(p.set) {
		spec.Desired = 0 // Its deployment makes a new set.
	}
	return spec
}

func (p *replicaSetPass) createAndUpdate(ctx context.Context, wanted []int) error {
	var work []func() error
	for _, slot := range wanted {
		switch current := p.runners[podtemplate.ReplicaName(p.set, slot)]; {
		case current == nil:
			work = append(work, func() error {
				runner := podtemplate.ReplicaRunner(p.set, slot)
				runner.Finalizers = []string{v1alpha1.FinalizerDrain}
				return client.IgnoreAlreadyExists(p.Client.Create(ctx, runner))
			})
		case current.DeletionTimestamp == nil && !p.isCurrent(current):
			work = append(work, func() error {
				runner, model := current.DeepCopy(), p.model.DeepCopy()
				runner.Labels, runner.Annotations, runner.Spec = model.Labels, model.Annotations, model.Spec
				return p.Client.Update(ctx, runner)
			})
		}
	}
	return controller.Each(work, func(do func() error) error { return do() })
}

// deleteUnwanted removes the Runners of empty slots. The pool has unregistered their pods first.
func (p *replicaSetPass) deleteUnwanted(ctx context.Context, wanted []int) error {
	unwanted := slices.DeleteFunc(slices.Collect(maps.Values(p.runners)), func(runner *v1alpha1.Runner) bool {
		slot, _ := runnerpod.Ordinal(runner.Name)
		_, isWanted := slices.BinarySearch(wanted, slot)
		return isWanted || runner.DeletionTimestamp != nil
	})
	return controller.Each(unwanted, func(runner *v1alpha1.Runner) error {
		pod, err := controller.Get[corev1.Pod](ctx, p.Client, client.ObjectKeyFromObject(runner))
		if err != nil || isReleased(pod) {
			return err
		}
		return controller.Delete(ctx, p.Client, runner)
	})
}

func (p *replicaSetPass) writeStatus(ctx context.Context, report *pool.Report) error {
	status := &report.Status
	status.Selector = v1alpha1.LabelReplicaSet + "=" + p.set.Name
	status.Replicas += p.legacy
	status.OutdatedReplicas += p.legacy
	return p.Status.Write(ctx, p.set, &p.set.Status, report)
}

// finalize lets a deleted set go once no pod can have a job. The Runners' own finalizers cover actions-runner-controller's pods.
func (p *replicaSetPass) finalize(ctx context.Context, report pool.Report) error {
	if p.set.DeletionTimestamp == nil || report.Size > 0 {
		return nil
	}
	return controller.RemoveFinalizers(ctx, p.Client, p.set, v1alpha1.FinalizerDrain)
}
