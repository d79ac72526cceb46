package inventory

import (
	"slices"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// Read lists each size of a pool as a pool of its own, since that is what it is to a job. The pool that has the sizes
// is listed too, but with no Config and none of their runners, so nothing counts twice. Fold joins them again.

// Size is one of a pool's sizes.
type Size struct {
	Name string `json:"name"`
	// RunsOn is the label by which a workflow asks for it.
	RunsOn  string `json:"runsOn"`
	Desired int32  `json:"desired"`
	condition.State
	// Pool is the size as a pool of its own. It is the zero value until the operator has made that.
	Pool Pool `json:"-"`
}

// SizeOf names the pool of which this is a size, or is empty.
func (p Pool) SizeOf() string { return kinds.SizeOf(p.Object) }

// Manifest is the Reference of the object to edit. For a size that is its pool.
func (p Pool) Manifest() string {
	if parent := p.SizeOf(); parent != "" {
		p.Name = parent
	}
	return p.Reference()
}

// ByKey points into the pools.
func ByKey(pools []Pool) map[poolkey.Pool]*Pool {
	byKey := make(map[poolkey.Pool]*Pool, len(pools))
	for i := range pools {
		byKey[pools[i].Adapter.Key()] = &pools[i]
	}
	return byKey
}

// eachSize visits each pool that is a size, with the pool that has it.
func eachSize(pools []Pool, visit func(parent, sized *Pool, size string)) {
	byKey := ByKey(pools)
	for i := range pools {
		sized := &pools[i]
		if parent := byKey[sized.Adapter.Parent()]; parent != nil && sized.SizeOf() != "" {
			visit(parent, sized, parent.Adapter.SizeNamed(sized.Name))
		}
	}
}

// markRemovedSizes keeps anyone from offering a job to a size that only waits to go, or from resuming it.
func markRemovedSizes(pools []Pool) {
	eachSize(pools, func(parent, sized *Pool, size string) {
		if sized.Adapter.IsSuspended && v1alpha1.UnreadableOf(parent.Object) == nil &&
			!slices.Contains(parent.Adapter.Sizes(), size) {
			sized.Config, sized.Desired = nil, 0
			sized.State = condition.New(v1alpha1.ReasonScalingDown,
				"the size is no longer listed, and goes when its jobs have ended")
		}
	})
}

// UnmadeSizes stand for the sizes that have no RunnerSet yet. Each has the state of its pool, which says why.
func UnmadeSizes(pools []Pool) (unmade []Pool) {
	made := ByKey(pools)
	for _, p := range pools {
		if !p.Adapter.HasSizes || p.Object.GetDeletionTimestamp() != nil {
			continue
		}
		for _, member := range p.Adapter.Members() {
			if made[member.Key()] == nil {
				sized := describe(member, p.Record, nil)
				sized.State = p.State
				unmade = append(unmade, sized)
			}
		}
	}
	return unmade
}

// Fold leaves the pools that users wrote, each with the runners of all its sizes.
func Fold(pools []Pool) []Pool {
	pools = slices.Clone(pools)
	for i := range pools {
		for _, size := range pools[i].Adapter.Sizes() {
			pools[i].Sizes = append(pools[i].Sizes, Size{Name: size, RunsOn: pools[i].Adapter.RunsOn(size)})
		}
	}
	isFolded := map[poolkey.Pool]bool{}
	eachSize(pools, func(parent, sized *Pool, size string) {
		isFolded[sized.Adapter.Key()] = true
		parent.add(sized, size)
	})
	return slices.DeleteFunc(pools, func(p Pool) bool { return isFolded[p.Adapter.Key()] })
}

func (p *Pool) add(sized *Pool, name string) {
	i := slices.IndexFunc(p.Sizes, func(size Size) bool { return size.Name == name })
	if i < 0 {
		i, p.Sizes = len(p.Sizes), append(p.Sizes, Size{Name: name})
	}
	p.Sizes[i].Desired, p.Sizes[i].State, p.Sizes[i].Pool = sized.Desired, sized.State, *sized
	if p.Desired += sized.Desired; p.Warning == "" {
		p.Warning = sized.Warning
	}
	p.Runners = slices.Clip(p.Runners)
	for _, runner := range sized.Runners {
		runner.Size = name
		p.Runners = append(p.Runners, runner)
	}
}
