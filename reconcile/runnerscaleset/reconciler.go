// Package runnerscaleset serves AutoscalingRunnerSets. Each makes plain pods directly, one for each job of its scale
// set. The package also takes such an object over from actions-runner-controller (ARC), and frees its Helm release.
package runnerscaleset

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/internal/setmetrics"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/owner"
	"github.com/paddock/paddock/reconcile/pod"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups=actions.github.com,resources=autoscalingrunnersets,verbs=get;list;watch;patch,roleName=scale-sets
// +kubebuilder:rbac:groups=actions.github.com,resources=autoscalingrunnersets/status;autoscalingrunnersets/finalizers,verbs=update,roleName=scale-sets

const kind = v1alpha1.KindAutoscalingRunnerSet

// recheckAfter is when to look again at work that goes on in the background.
const recheckAfter = time.Second

// Reconciler is the controller.
type Reconciler struct {
	*pool.Engine
	Status  *pool.StatusWriter
	Metrics *setmetrics.Collector
	// StallAfter is how long a set may wait for nodes before it stops asking for jobs.
	StallAfter time.Duration
	// Cleanup bounds the removal of ARC's pods.
	Cleanup pod.Settings

	takeover *takeover
	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

// memory is what is kept of an object between passes. Only its own reconciles use it, and those never overlap.
type memory struct {
	uid        types.UID
	generation int64
	labels     map[string]string
	template   *corev1.PodTemplateSpec
	status     v1alpha1.PoolStatus
	maker
}

// Setup registers the controller, and that of the takeover.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	r.memories = map[types.NamespacedName]*memory{}
	r.takeover = &takeover{Engine: r.Engine, cleanup: r.Cleanup}
	toOwner := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		stored, _ := object.(*corev1.ConfigMap)
		if claim := scaleset.ReadClaim(stored); claim != nil && claim.Owner.Kind == kind {
			return []reconcile.Request{controller.Request(claim.Owner.Namespace, claim.Owner.Name)}
		}
		return nil
	})
	return errors.Join(r.takeover.setUp(manager), r.Controller(manager, "autoscalingrunnerset", kind).
		For(&githubv1alpha1.AutoscalingRunnerSet{}).
		Watches(&corev1.ConfigMap{}, toOwner).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &githubv1alpha1.AutoscalingRunnerSetList{})).
		Complete(r))
}

func poolOf(name types.NamespacedName) runnerpod.Pool {
	return runnerpod.Pool{Namespace: name.Namespace, Kind: kind, Name: name.Name}
}

// Reconcile syncs one object.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	o, err := r.read(ctx, request.NamespacedName)
	if err != nil || o.isLeftToARC() {
		return reconcile.Result{}, err
	}
	isSettled, setErr := o.keepSet(ctx)
	subject := owner.Subject{Engine: r.Engine, Pool: poolOf(o.name), Namespace: o.namespace}
	result, err := owner.Run(ctx, subject, o.set, o)
	if err = errors.Join(err, setErr, o.keepMetadata(ctx), o.finish(ctx)); err != nil {
		return reconcile.Result{}, err
	}
	if !isSettled && (result.RequeueAfter == 0 || result.RequeueAfter > recheckAfter) {
		result.RequeueAfter = recheckAfter
	}
	return result, nil
}

func (r *Reconciler) read(ctx context.Context, name types.NamespacedName) (*setOwner, error) {
	namespace, namespaceErr := r.Namespace(ctx, poolOf(name))
	set, setErr := controller.Get[githubv1alpha1.AutoscalingRunnerSet](ctx, r.Client, name)
	if err := errors.Join(namespaceErr, setErr); err != nil {
		return nil, err
	}
	o := &setOwner{Reconciler: r, name: name, namespace: namespace, set: set, memory: r.recall(name, set)}
	if set == nil {
		return o, nil
	}
	o.arc = r.takeover.progressOf(set)
	o.findings = set.Validate(namespace.Policy)
	if len(set.Status.Conditions) == 0 { // ARC's CRD drops Paddock's part of the status.
		set.Status.PoolStatus = o.memory.status
	}
	return o, nil
}

// recall returns nil, and forgets, if the object is gone.
func (r *Reconciler) recall(name types.NamespacedName, set *githubv1alpha1.AutoscalingRunnerSet) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if set == nil {
		delete(r.memories, name)
		return nil
	}
	if m := r.memories[name]; m == nil || m.uid != set.UID {
		r.memories[name] = &memory{uid: set.UID}
	}
	return r.memories[name]
}
