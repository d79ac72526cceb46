package sizes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/owners/owner"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnersets,verbs=create;delete

const (
	manager = client.FieldOwner(v1alpha1.SizesManager)
	// retryAfter is the pause after the API server has refused a RunnerSet, as a quota or a policy may.
	retryAfter = time.Minute
)

// Keep takes each size a step towards the pool's spec. One that fails holds up no other.
func (f *Family) Keep(ctx context.Context, namespace policy.Namespace) (err error) {
	mayChange := f.mayChange()
	for _, m := range f.members {
		switch {
		case namespace.Terminating, m.set != nil && m.set.DeletionTimestamp != nil:
		case f.parent.DeletionTimestamp != nil:
			err = errors.Join(err, f.remove(ctx, m))
		case !namespace.OptedIn:
		case m.isRemoved:
			err = errors.Join(err, f.retire(ctx, m))
		case mayChange:
			err = errors.Join(err, f.update(ctx, m, namespace.Policy))
		default:
			err = errors.Join(err, f.steer(ctx, m))
		}
	}
	return err
}

// update gives a size the spec that the pool has for it. One that is refused goes on with its last good spec.
func (f *Family) update(ctx context.Context, m *member, rules v1alpha1.Policy) error {
	if m.of == versionOf(f.parent) && m.to == versionOf(m.set) &&
		(!m.refusal.IsSet() || time.Now().Before(m.retryAt)) {
		m.problem = m.refusal
		return nil
	}
	wanted := f.parent.OfSize(m.size)
	if m.set != nil && isSame(&m.set.Spec, &wanted.Spec) {
		f.settle(m, condition.State{})
		return nil
	}
	if m.problem = condition.FromFindings(f.parent.ValidateSize(m.size, rules)); m.problem.IsSet() {
		return f.steer(ctx, m)
	}
	var err error
	if m.set == nil {
		err = f.create(ctx, m, wanted)
	} else if err = f.patch(ctx, m, controller.Field("/spec", wanted.Spec)); err == nil {
		f.settle(m, condition.State{})
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		m.problem = condition.New(v1alpha1.ReasonInvalidSpec, "the API server refuses its RunnerSet: %v", err)
		err = f.steer(ctx, m)
		f.settle(m, m.problem)
	} else if controller.IgnoreStale(err) != nil {
		m.problem = condition.New(v1alpha1.ReasonClusterUnavailable, "its RunnerSet cannot be written: %v", err)
	}
	return controller.IgnoreStale(err)
}

// isSame compares the JSON, in which a schedule's offset shows too.
func isSame(a, b *v1alpha1.RunnerSetSpec) bool {
	first, _ := json.Marshal(a) // Plain data always encodes.
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

func (f *Family) settle(m *member, refusal condition.State) {
	m.of, m.to, m.refusal, m.retryAt = versionOf(f.parent), versionOf(m.set), refusal, time.Now().Add(retryAfter)
}

// create takes back what --cascade=orphan has left of an earlier pool of this name, and nothing else.
func (f *Family) create(ctx context.Context, m *member, wanted *v1alpha1.RunnerSet) error {
	switch other, err := controller.Get[v1alpha1.RunnerSet](ctx, f.engine.Client, f.keyOf(m)); {
	case err != nil:
		return err
	case other == nil:
	case metav1.IsControlledBy(other, f.parent): // It has just reached the cache, and its event brings another pass.
		return nil
	case other.DeletionTimestamp != nil:
		m.problem = condition.New(v1alpha1.ReasonRecreating,
			"an earlier RunnerSet %s has been deleted, and keeps that name until its jobs have ended", other.Name)
		return nil
	case owner.IsOrphan(other) && other.Labels[v1alpha1.LabelSizeOf] == f.parent.Name:
		return owner.Adopt(ctx, f.engine, f.parent, other)
	default:
		m.problem = condition.New(v1alpha1.ReasonNameConflict, "it needs the name %s, which another RunnerSet has; "+
			"delete that one, take the size out of spec.sizes, or give this pool another name", other.Name)
		return nil
	}
	if err := f.engine.Client.Create(ctx, wanted, manager); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	m.set = wanted
	f.settle(m, condition.State{})
	return nil
}

// steer passes on what must take effect even where the rest of the spec cannot: suspension, and the claims' fate.
func (f *Family) steer(ctx context.Context, m *member) error {
	if m.set == nil {
		return nil
	}
	spec, has := &f.parent.Spec, &m.set.Spec
	isSuspended := m.isRemoved || spec.Suspend || f.parent.Unreadable != nil && has.Suspend
	retention := spec.PersistentVolumeClaimRetentionPolicy
	if has.Suspend == isSuspended && equality.Semantic.DeepEqual(has.PersistentVolumeClaimRetentionPolicy, retention) {
		return nil
	}
	return controller.IgnoreStale(f.patch(ctx, m, controller.Field("/spec/suspend", isSuspended),
		controller.Field("/spec/persistentVolumeClaimRetentionPolicy", retention)))
}

// retire suspends a size that the pool no longer lists, and deletes it after its last job.
// A deletion cannot be taken back, so a size that was listed again would have to wait for that job.
func (f *Family) retire(ctx context.Context, m *member) error {
	if err := f.steer(ctx, m); err != nil || !m.set.Spec.Suspend ||
		m.set.Status.ObservedGeneration != m.set.Generation || m.set.Status.BusyReplicas > 0 {
		return err
	}
	return f.remove(ctx, m)
}

// remove leaves it to the set's own finalizer to wait for its jobs.
func (f *Family) remove(ctx context.Context, m *member) error {
	if m.set == nil {
		return nil
	}
	if err := f.steer(ctx, m); err != nil {
		return err
	}
	return controller.Delete(ctx, f.engine.Client, m.set.DeepCopy())
}

func (f *Family) patch(ctx context.Context, m *member, operations ...jsonpatch.Operation) error {
	set, err := controller.SetFields(ctx, f.engine.Client, m.set, operations, manager)
	if err == nil {
		m.set, m.written = set, set
	}
	return err
}
