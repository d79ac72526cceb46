// Package direct serves AutoscalingRunnerSets. Each makes plain pods directly, one for each job of its scale set.
// The package also frees such an object's Helm release, as actions-runner-controller (ARC) does.
package direct

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/setmetrics"
	"github.com/paddock/paddock/reconcile/arc/takeover"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/sets"
	"github.com/paddock/paddock/reconcile/owners/owner"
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
	Metrics  *setmetrics.Collector
	Takeover *takeover.Reconciler

	// abandoned holds the UIDs of the objects whose Helm release an uninstall has set free.
	abandoned sync.Map
	memories  controller.Memories[memory]
}

// memory is what is kept of an object between passes.
type memory struct {
	uid        types.UID
	generation int64
	labels     map[string]string
	template   *corev1.PodTemplateSpec
	status     v1alpha1.PoolStatus
	maker
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	return r.Controller(manager, "autoscalingrunnerset", kind).
		For(&githubv1alpha1.AutoscalingRunnerSet{}).
		Watches(&corev1.ConfigMap{}, sets.ToHolder(kind)).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &githubv1alpha1.AutoscalingRunnerSetList{})).
		Complete(r)
}

// Reconcile syncs one object.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	o, err := r.read(ctx, request)
	if err != nil || o.isLeftToARC() {
		return reconcile.Result{}, err
	}
	isSettled, setErr := o.keepSet(ctx)
	result, err := owner.Run(ctx, o.subject, o.set, o)
	if !isSettled && (result.RequeueAfter == 0 || result.RequeueAfter > recheckAfter) {
		result.RequeueAfter = recheckAfter
	}
	return controller.After(result.RequeueAfter, errors.Join(err, setErr, o.keepMetadata(ctx), o.finish(ctx)))
}

func (r *Reconciler) read(ctx context.Context, request reconcile.Request) (*setOwner, error) {
	subject, set, err := owner.Read[githubv1alpha1.AutoscalingRunnerSet](ctx, r.Engine, kind, request)
	if err != nil {
		return nil, err
	}
	o := &setOwner{Reconciler: r, subject: subject, name: request.NamespacedName, set: set}
	if set == nil {
		r.memories.Forget(o.name)
		return o, nil
	}
	if o.memory = r.memories.Of(o.name); o.memory.uid != set.UID {
		*o.memory = memory{uid: set.UID}
	}
	o.arc = r.Takeover.ProgressOf(set)
	o.findings = set.Validate(subject.Namespace.Policy)
	if len(set.Status.Conditions) == 0 { // ARC's CRD drops Paddock's part of the status.
		set.Status.PoolStatus = o.memory.status
	}
	return o, nil
}
