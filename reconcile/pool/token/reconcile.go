package token

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/reconcile/controller"
)

// Reconcile keeps one token Secret.
func (k *Keeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name := request.NamespacedName
	namespace, namespaceErr := k.Policy.Read(ctx, k.Client, name.Namespace)
	secret, err := controller.Get[corev1.Secret](ctx, k.Client, name)
	if err := errors.Join(namespaceErr, err); err != nil {
		return reconcile.Result{}, err
	}
	e := k.snapshot(name)
	if e.key == (registry.Key{}) && secret != nil {
		e.key = keyOf(secret)
	}
	switch left := k.Retention - time.Since(e.unusedSince); {
	case !mayHaveToken(namespace, e.key), len(e.users) == 0 && (left <= 0 || secret == nil):
		k.publish(name, issue{})
		return reconcile.Result{}, k.deleteSecret(ctx, name, secret)
	case len(e.users) == 0:
		// After a restart this is all that leads the sweeper to a scope whose pods are gone.
		k.Registry.Scope(e.key)
		return reconcile.Result{RequeueAfter: left}, nil
	}
	result := k.renew(ctx, name, namespace, e.key, e.issue)
	if denial := moveDenial(namespace, e.key, result.movedTo); denial.IsSet() {
		result.previous = cmp.Or(result.token.Value, result.previous)
		result.token, result.stored, result.problem, result.isDenied = github.RegistrationToken{}, false, denial, true
		k.publish(name, result)
		return reconcile.Result{RequeueAfter: k.nextLook(result)}, k.deleteSecret(ctx, name, secret)
	}
	result, err = k.store(ctx, name, e.key, secret, result)
	k.publish(name, result)
	return controller.After(k.nextLook(result), err)
}

// mayHaveToken repeats the webhook's check, since policy can change after admission.
func mayHaveToken(namespace policy.Namespace, key registry.Key) bool {
	mayShare := !namespace.IsRestricted() && key.Credential.Shared == namespace.Credential &&
		namespace.SharingDenial(key.Scope, "") == ""
	return namespace.OptedIn && !namespace.Terminating && namespace.Invalid == "" && key.Scope.IsValid() &&
		namespace.ScopeDenial(key.Scope, key.Credential.Name) == "" && (key.Credential.Name != "" || mayShare)
}

func (k *Keeper) deleteSecret(ctx context.Context, name types.NamespacedName, secret *corev1.Secret) error {
	metrics.TokenExpiry.DeleteLabelValues(name.Namespace, name.Name)
	if secret == nil || secret.Type != secretType {
		return nil
	}
	return controller.Delete(ctx, k.Client, secret)
}

// nextLook is soon enough to notice a rotated credential, and a foreign Secret that has gone.
func (k *Keeper) nextLook(result issue) time.Duration {
	const soon = 2 * time.Second
	if result.reading != nil {
		return k.Credentials.Refresh // Its end brings the next look.
	}
	if result.client == nil || result.fetch != nil || result.problem.Reason == v1alpha1.ReasonNameConflict {
		return min(soon, k.Credentials.Refresh)
	}
	return max(min(time.Until(result.renewAt), k.Credentials.Refresh), time.Millisecond)
}
