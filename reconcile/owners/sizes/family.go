// Package sizes keeps one RunnerSet for each size of a pool, and sums their status. Each of those is an ordinary
// pool, with a StatefulSet, a scale set and caches of its own.
package sizes

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// Family is a pool and the RunnerSets of its sizes, for one reconcile of that pool.
type Family struct {
	engine  *pool.Engine
	parent  *v1alpha1.RunnerSet
	members []*member
}

// member is one size.
type member struct {
	size string
	// set is nil while there is none. It must not be changed.
	set *v1alpha1.RunnerSet
	// isRemoved says that the pool no longer lists the size.
	isRemoved bool
	// problem is why the set is not as the pool has it.
	problem condition.State
	settled
}

// Memory is what is known of each size beyond the cache. Losing it costs a comparison.
type Memory map[string]settled

// settled is the outcome of the last attempt to give a size the pool's spec. It holds until either of them changes,
// so nothing is written again for a cache that is behind, or for another webhook that alters what is written.
type settled struct {
	of, to version
	// written stands in for the cache until that shows it.
	written *v1alpha1.RunnerSet
	// refusal is the API server's, which is asked again at retryAt.
	refusal condition.State
	retryAt time.Time
}

type version struct {
	uid        types.UID
	generation int64
}

func versionOf(set *v1alpha1.RunnerSet) version {
	if set == nil {
		return version{}
	}
	return version{set.UID, set.Generation}
}

// Read finds a pool's sizes: those that it lists, in their order, and then those that it has had.
func Read(ctx context.Context, engine *pool.Engine, parent *v1alpha1.RunnerSet, memory Memory) (*Family, error) {
	var owned v1alpha1.RunnerSetList
	if err := controller.ListControlled(ctx, engine.Client, parent, &owned); err != nil {
		return nil, err
	}
	f := &Family{engine: engine, parent: parent}
	for _, size := range parent.Spec.Sizes[:min(len(parent.Spec.Sizes), v1alpha1.MaxSizes)] {
		f.member(size, memory)
	}
	listed := len(f.members)
	slices.SortFunc(owned.Items, func(a, b v1alpha1.RunnerSet) int { return strings.Compare(a.Name, b.Name) })
	for i := range owned.Items {
		set := &owned.Items[i]
		size := parent.SizeNamed(set.Name)
		if set.Name != parent.NameOfSize(size) {
			continue // Someone else has made it.
		}
		m := f.member(size, memory)
		if m.written == nil || m.written.UID != set.UID || m.written.Generation <= set.Generation {
			m.written = nil
		} else {
			set = m.written
		}
		m.set = set
	}
	for _, m := range f.members[listed:] {
		m.isRemoved = f.mayChange()
	}
	return f, nil
}

// mayChange is false while the pool's list cannot be trusted. Its sizes then stay as they are, with their caches.
func (f *Family) mayChange() bool { return f.parent.Unreadable == nil && !f.listProblem().IsSet() }

// member finds or adds one.
func (f *Family) member(size string, memory Memory) *member {
	if i := slices.IndexFunc(f.members, func(m *member) bool { return m.size == size }); i >= 0 {
		return f.members[i]
	}
	f.members = append(f.members, &member{size: size, settled: memory[size]})
	return f.members[len(f.members)-1]
}

// Memory is what the next Read needs.
func (f *Family) Memory() Memory {
	memory := Memory{}
	for _, m := range f.members {
		memory[m.size] = m.settled
	}
	return memory
}

// HasSets reports whether the RunnerSet of any size still exists.
func (f *Family) HasSets() bool {
	return slices.ContainsFunc(f.members, func(m *member) bool { return m.set != nil })
}

func (f *Family) keyOf(m *member) client.ObjectKey {
	return client.ObjectKey{Namespace: f.parent.Namespace, Name: f.parent.NameOfSize(m.size)}
}
