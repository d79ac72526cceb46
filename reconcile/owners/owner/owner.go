// Package owner is the routine that every kind which holds a pool goes through.
package owner

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// Owner is all that a kind supplies to Run, for one reconcile of one object.
type Owner interface {
	// Describe updates whatever pods are made from, and says what the pool should be. Run adds Owner and WasReady.
	// An object whose pods are in another object's pool names that pool, and gets an empty report.
	Describe(ctx context.Context) pool.Spec
	// Apply resizes the object's children to the report, and writes its status.
	Apply(ctx context.Context, report *decide.Report) error
	// Publish only writes the status.
	Publish(ctx context.Context, report *decide.Report) error
	// IsDrained reports whether none of a deleted or abandoned object's pods can have a job any more.
	IsDrained(ctx context.Context, report *decide.Report) bool
}

// Subject is the group that is reconciled.
type Subject struct {
	*pool.Engine
	Group     poolkey.Group
	Namespace policy.Namespace
	// Parent is the group that the object's pods are in, if that is another object's.
	Parent poolkey.Group
}

// HasParent reports whether the object's pods are in another object's group.
func (s Subject) HasParent() bool { return s.Parent != poolkey.Group{} }

// Read gives the group of that kind which a request names, and the object that holds it, which is nil if it is gone.
func Read[T any, P controller.Object[T]](
	ctx context.Context, engine *pool.Engine, kind string, request reconcile.Request,
) (Subject, P, error) {
	group := poolkey.Group{Namespace: request.Namespace, Kind: kind, Name: request.Name}
	namespace, namespaceErr := engine.Namespace(ctx, group)
	object, err := controller.Get[T, P](ctx, engine.Client, request.NamespacedName)
	return Subject{Engine: engine, Group: group, Namespace: namespace}, object, errors.Join(namespaceErr, err)
}

// Run syncs the pool of an object, and holds the object until its jobs have ended. If it is nil, its pods drain.
func Run[T any, P controller.Object[T]](
	ctx context.Context, s Subject, object P, owner Owner,
) (reconcile.Result, error) {
	switch rest := s.Last(s.Group).Rest(); {
	case rest > 0:
		return reconcile.Result{RequeueAfter: rest}, nil
	case object == nil || s.Namespace.Foreign:
		report, err := s.Sync(ctx, pool.Spec{Group: s.Group}, s.Namespace)
		if err == nil && object != nil {
			err = s.letGo(ctx, object, owner, &report)
		}
		return pool.Result(report, err)
	case pool.IsBeingOrphaned(object):
		return reconcile.Result{}, controller.RemoveFinalizers(ctx, s.Client, object, v1alpha1.FinalizerDrain)
	case s.Namespace.OptedIn:
		hold := func() bool {
			changed := Hold(object, s.Installation)
			return leaveHelmRelease(object) || changed
		}
		if err := controller.PatchMetadata(ctx, s.Client, object, hold); err != nil {
			return reconcile.Result{}, controller.IgnoreStale(err)
		}
	}
	report, err := s.sync(ctx, object, owner)
	if err != nil {
		return reconcile.Result{}, err
	}
	err = owner.Apply(ctx, &report)
	if object.GetDeletionTimestamp() != nil && owner.IsDrained(ctx, &report) {
		err = errors.Join(err, controller.RemoveFinalizers(ctx, s.Client, object, v1alpha1.FinalizerDrain))
	}
	return pool.Result(report, err)
}

func (s Subject) sync(ctx context.Context, object client.Object, owner Owner) (decide.Report, error) {
	spec := owner.Describe(ctx)
	if spec.Group != s.Group {
		return decide.Report{}, nil
	}
	last := condition.Get(kinds.Of(object).Conditions, object.GetGeneration())
	spec.Owner, spec.WasReady = object, last.IsReady() && last.Reason.Is(v1alpha1.Serving) // A standby had no runner.
	return s.Sync(ctx, spec, s.Namespace)
}
