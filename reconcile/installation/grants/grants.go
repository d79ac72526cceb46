// Package grants stores the order in which namespaces were given their scopes, and has a namespace's pools look again
// when what another may do has changed.
package grants

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update,roleName=own-namespace

// Reconciler is the controller, which has a single request.
type Reconciler struct {
	Ledger *namespaces.Ledger
	// Refresh is the time between looks at the hosts of the credentials, of whose changes no event tells.
	Refresh time.Duration
	// Wake has the controllers look at a namespace again.
	Wake func(namespace string)

	announced policy.Precedence
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	onChange := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if _, isNamespace := object.(*corev1.Namespace); isNamespace || namespaces.Grants.Is(object) {
			return []reconcile.Request{{}}
		}
		return nil
	})
	return controller.New(manager, "grants").
		Watches(&corev1.Namespace{}, onChange).
		Watches(&corev1.ConfigMap{}, onChange).
		Complete(r)
}

// Reconcile enters what has changed.
func (r *Reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	current, err := r.Ledger.Update(ctx)
	for _, namespace := range current.Concerned(r.announced) {
		r.Wake(namespace)
	}
	r.announced = current
	return controller.After(r.Refresh, err)
}
