package uninstall

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get,roleName=own-namespace

// Switch knows, on every replica, whether the installation is being uninstalled.
type Switch struct {
	Live         client.Reader
	Namespace    string
	Installation runnerpod.Installation
	// Changed is called after each change.
	Changed func()

	isOn atomic.Bool
	// service is the one that the last request named.
	service string
}

// IsOn reports whether it is.
func (s *Switch) IsOn() bool { return s.isOn.Load() }

// Setup reads the request at once, so that a replica that starts meanwhile serves nothing, and then follows it.
func (s *Switch) Setup(ctx context.Context, manager ctrl.Manager) error {
	if _, err := s.Reconcile(ctx, reconcile.Request{}); err != nil {
		return err
	}
	// No event tells of a request that goes between that read and the start of the watch.
	readAgain := source.Func(func(_ context.Context, worklist controller.Worklist) error {
		worklist.Add(reconcile.Request{NamespacedName: s.key()})
		return nil
	})
	return ctrl.NewControllerManagedBy(manager).Named("uninstall-switch").
		WithOptions(ctrlcontroller.Options{NeedLeaderElection: new(false)}).
		For(&corev1.ConfigMap{}, s.onlyTheRequest()).
		WatchesRawSource(readAgain).
		Complete(s)
}

func (s *Switch) key() client.ObjectKey { return requestKey(s.Namespace, s.Installation) }

func (s *Switch) onlyTheRequest() builder.Predicates {
	return builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
		return client.ObjectKeyFromObject(object) == s.key()
	}))
}

// Reconcile sets the switch.
func (s *Switch) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
	isOn, err := s.read(ctx)
	if err != nil {
		return result, err
	}
	if s.isOn.Swap(isOn) != isOn {
		ctrl.LoggerFrom(ctx).Info("The request to uninstall has changed", "isUninstalling", isOn)
		s.Changed()
	}
	if isOn { // No event tells of a new Service.
		result.RequeueAfter = 10 * time.Second
	}
	return result, nil
}

// read tells a request that has been withdrawn from one that has gone with the installation.
// After the latter a replica runs for some seconds more, in which it must not take the pools back.
func (s *Switch) read(ctx context.Context) (isOn bool, _ error) {
	request, err := controller.Get[corev1.ConfigMap](ctx, s.Live, s.key())
	if apierrors.IsForbidden(err) { // Its Role has gone too, or it runs without one.
		return s.IsOn(), nil
	} else if err != nil {
		return false, err
	}
	if request != nil && len(request.OwnerReferences) > 0 {
		s.service = request.OwnerReferences[0].Name
	}
	if s.service == "" {
		return false, nil
	}
	key := client.ObjectKey{Namespace: s.Namespace, Name: s.service}
	service, err := controller.Get[corev1.Service](ctx, s.Live, key)
	if err != nil && !apierrors.IsForbidden(err) {
		return false, err
	}
	if service == nil || service.DeletionTimestamp != nil {
		if request == nil {
			ctrl.LoggerFrom(ctx).Info("The installation is being removed, so it serves nothing", "service", s.service)
		}
		return true, nil
	}
	return IsFor(request, service), nil
}
