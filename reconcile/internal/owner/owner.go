// Package owner is the routine that every kind which holds a pool goes through.
package owner

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// Owner is all that a kind supplies to Run, for one reconcile of one object.
type Owner interface {
	// Describe updates whatever pods are made from, and says what the pool should be.
	// An object whose pods are in another object's pool names that pool, and gets an empty report.
	Describe(ctx context.Context) pool.Spec
	// Apply resizes the object's children to the report, and writes its status.
	Apply(ctx context.Context, report *pool.Report) error
	// Publish only writes the status, and Conditions are those that it has.
	Publish(ctx context.Context, report *pool.Report) error
	Conditions() []metav1.Condition
	// IsDrained reports whether none of a deleted or abandoned object's pods can have a job any more.
	IsDrained(ctx context.Context, report *pool.Report) bool
}

// Subject is the pool that is reconciled.
type Subject struct {
	Engine    *pool.Engine
	Pool      runnerpod.Pool
	Namespace policy.Namespace
	// Parent is the pool that the object's pods are in, if that is another object's.
	Parent runnerpod.Pool
}

// Run syncs the pool of an object, and holds the object until its jobs have ended. If it is nil, its pods drain.
func Run[T any, P interface {
	*T
	client.Object
}](ctx context.Context, s Subject, object P, owner Owner) (reconcile.Result, error) {
	switch rest := s.Engine.Rest(s.Pool); {
	case rest > 0:
		return reconcile.Result{RequeueAfter: rest}, nil
	case object == nil || s.Namespace.Foreign:
		report, err := s.Engine.Sync(ctx, pool.Spec{Pool: s.Pool}, s.Namespace)
		if err == nil && object != nil {
			err = s.letGo(ctx, object, owner, &report)
		}
		return pool.Result(report, err)
	case pool.IsBeingOrphaned(object):
		return reconcile.Result{}, controller.RemoveFinalizers(ctx, s.Engine.Client, object, v1alpha1.FinalizerDrain)
	case s.Namespace.OptedIn:
		hold := func() bool { return Hold(object, s.Engine.Installation) }
		if err := controller.PatchMetadata(ctx, s.Engine.Client, object, hold); err != nil {
			return reconcile.Result{}, controller.IgnoreStale(err)
		}
	}
	report, err := s.sync(ctx, owner.Describe(ctx))
	if err != nil {
		return reconcile.Result{}, err
	}
	err = owner.Apply(ctx, &report)
	if object.GetDeletionTimestamp() != nil && owner.IsDrained(ctx, &report) {
		err = errors.Join(err, controller.RemoveFinalizers(ctx, s.Engine.Client, object, v1alpha1.FinalizerDrain))
	}
	return pool.Result(report, err)
}

func (s Subject) sync(ctx context.Context, spec pool.Spec) (pool.Report, error) {
	if spec.Pool != s.Pool {
		return pool.Report{}, nil
	}
	return s.Engine.Sync(ctx, spec, s.Namespace)
}
