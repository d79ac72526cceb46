package pod

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// JITSecrets deletes each JIT config as soon as no container will read it.
type JITSecrets struct {
	Client client.Client

	// deleted spares a second request while the cache is behind.
	deleted *cache.Expiring
}

// Setup registers the controller.
func (r *JITSecrets) Setup(manager ctrl.Manager) error {
	r.deleted = cache.NewExpiring()
	isConfig := predicate.NewPredicateFuncs(func(secret client.Object) bool {
		return strings.HasPrefix(secret.GetName(), runnerpod.JITSecretPrefix)
	})
	toSecret := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if pod, _ := object.(*corev1.Pod); runnerpod.JITSecret(pod) != "" && runnerpod.HasReadConfig(pod) {
			return []reconcile.Request{controller.Request(pod.Namespace, runnerpod.JITSecret(pod))}
		}
		return nil
	})
	return controller.New(manager, "jit-secret").
		For(&corev1.Secret{}, builder.WithPredicates(isConfig)).
		Watches(&corev1.Pod{}, toSecret).
		Complete(r)
}

// Reconcile deletes one Secret, or says when to look again.
func (r *JITSecrets) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	secret, err := controller.Get[corev1.Secret](ctx, r.Client, request.NamespacedName)
	if secret == nil || secret.Type != jit.SecretType {
		return reconcile.Result{}, err
	}
	if _, isDeleted := r.deleted.Get(secret.UID); isDeleted {
		return reconcile.Result{}, nil
	}
	var pod *corev1.Pod
	if holder := jit.Holder(secret); holder != nil {
		key := client.ObjectKey{Namespace: secret.Namespace, Name: holder.Name}
		if pod, err = controller.Get[corev1.Pod](ctx, r.Client, key); err != nil {
			return reconcile.Result{}, err
		}
		if pod != nil && pod.UID != holder.UID {
			pod = nil
		}
	}
	if isStillNeeded(pod, time.Since(secret.CreationTimestamp.Time)) {
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	}
	if err = controller.Delete(ctx, r.Client, secret); err == nil {
		r.deleted.Set(secret.UID, struct{}{}, time.Minute)
	}
	return reconcile.Result{}, err
}

// isStillNeeded keeps the config of a pod whose ungating failed for longer than another try would use it.
func isStillNeeded(pod *corev1.Pod, age time.Duration) bool {
	return pod != nil && !runnerpod.HasReadConfig(pod) && (!runnerpod.IsGated(&pod.Spec) || age < 2*jit.ReuseFor)
}
