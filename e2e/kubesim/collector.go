package kubesim

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// family is every object, and who depends on whom.
type family struct {
	members    map[types.UID]member
	dependents map[types.UID][]member
}

type member struct {
	*object
	ask call
}

func (c *Cluster) family() family {
	f := family{members: map[types.UID]member{}, dependents: map[types.UID][]member{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	for r, t := range c.tables {
		for key, o := range t.objects {
			m := member{o, call{resource: r, NamespacedName: key, user: controller("generic-garbage-collector")}}
			f.members[o.GetUID()] = m
			for _, owner := range o.GetOwnerReferences() {
				f.dependents[owner.UID] = append(f.dependents[owner.UID], m)
			}
		}
	}
	return f
}

func (m member) awaits(finalizer string) bool {
	return m.GetDeletionTimestamp() != nil && slices.Contains(m.GetFinalizers(), finalizer)
}

// collect is the garbage collector.
func (c *Cluster) collect(ctx context.Context) (err error) {
	f := c.family()
	for uid, m := range f.members {
		blocks := func(dependent member) bool {
			return slices.ContainsFunc(dependent.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
				return owner.UID == uid && ptr.Deref(owner.BlockOwnerDeletion, false)
			})
		}
		switch {
		case m.awaits(metav1.FinalizerOrphanDependents):
			err = errors.Join(err, c.orphan(ctx, m, f.dependents[uid]))
		case m.awaits(metav1.FinalizerDeleteDependents) && !slices.ContainsFunc(f.dependents[uid], blocks):
			err = errors.Join(err, c.dropFinalizer(ctx, m, metav1.FinalizerDeleteDependents))
		case m.GetDeletionTimestamp() == nil:
			if policy := f.fateOf(m); policy != "" {
				_, deleteErr := c.delete(ctx, m.ask, metav1.DeleteOptions{
					PropagationPolicy: &policy, Preconditions: &metav1.Preconditions{UID: &uid},
				})
				err = errors.Join(err, deleteErr)
			}
		}
	}
	return err
}

// fateOf is how an object is to be deleted, or empty while it has an owner or has never had one.
func (f family) fateOf(m member) (policy metav1.DeletionPropagation) {
	for _, reference := range m.GetOwnerReferences() {
		switch owner, isThere := f.members[reference.UID]; {
		case isThere && !owner.awaits(metav1.FinalizerDeleteDependents):
			return ""
		case isThere && len(f.dependents[m.GetUID()]) > 0:
			policy = metav1.DeletePropagationForeground
		default:
			policy = metav1.DeletePropagationBackground
		}
	}
	return policy
}

func (c *Cluster) orphan(ctx context.Context, owner member, dependents []member) error {
	for _, dependent := range dependents {
		if err := c.changeMember(ctx, dependent, func(o *object) {
			o.SetOwnerReferences(slices.DeleteFunc(o.GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
				return reference.UID == owner.GetUID()
			}))
		}); err != nil {
			return err
		}
	}
	return c.dropFinalizer(ctx, owner, metav1.FinalizerOrphanDependents)
}

func (c *Cluster) dropFinalizer(ctx context.Context, m member, finalizer string) error {
	return c.changeMember(ctx, m, func(o *object) {
		o.SetFinalizers(slices.DeleteFunc(o.GetFinalizers(), func(other string) bool { return other == finalizer }))
	})
}

func (c *Cluster) changeMember(ctx context.Context, m member, change func(*object)) error {
	_, err := c.update(ctx, m.ask, func(before *object) (*object, error) {
		after := before.clone()
		change(after)
		return after, nil
	})
	return err
}
