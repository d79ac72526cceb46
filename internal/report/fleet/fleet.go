// Package fleet puts side by side what status, doctor, why and jobs each say of the pools that a user may read.
package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
)

// Fleet is all pools at one moment.
type Fleet struct {
	// Pools are those that users wrote, by namespace and name.
	Pools []*Pool
	Total Load
	// Missing says what the user may not read. Seen then has the namespaces that could be.
	Missing, Seen []string

	cluster *why.Cluster
	now     time.Time
}

// Pool is one that a user wrote, or one of its sizes.
type Pool struct {
	inventory.Pool
	Load
	// Sizing says why it has as many runners as it does. A pool with sizes leaves that to them.
	Sizing string
	// Parts are its sizes. Size and RunsOn are set on each of them.
	Parts        []*Pool
	Size, RunsOn string
}

// Load counts runners by their state, and the jobs that wait for one.
type Load struct {
	Starting, Idle, Busy, Draining int
	Queue                          why.Queue
}

// Read reads every namespace that the user may. own is the one to try if namespaces cannot be listed.
func Read(ctx context.Context, cluster client.Reader, own string, now time.Time) (*Fleet, error) {
	read, err := why.ReadWithRunners(ctx, cluster, own)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Missing: read.Missing, Seen: read.Seen, cluster: read, now: now}
	queues, inCharge := read.Queues(now), kinds.InCharge(f.autoscalers())
	describe := func(found inventory.Pool) *Pool {
		p := &Pool{Pool: found, Load: loadOf(found)}
		if found.Config != nil {
			key := found.Adapter.Key()
			p.Queue, p.Sizing = queues[key], sizing(found, inCharge[key], now)
		}
		return p
	}
	for _, found := range inventory.Fold(read.Pools) {
		p := describe(found)
		for _, size := range found.Sizes {
			part := describe(size.Pool)
			part.Size, part.RunsOn = size.Name, size.RunsOn
			p.Parts, p.Queue = append(p.Parts, part), p.Queue.Plus(part.Queue)
		}
		f.Pools = append(f.Pools, p)
		f.Total.addRunners(p.Load)
	}
	for _, queue := range queues { // Bare pods share one, and one has no pool.
		f.Total.Queue = f.Total.Queue.Plus(queue)
	}
	return f, nil
}

func loadOf(p inventory.Pool) Load {
	return Load{
		Starting: p.Count(record.StateStarting), Idle: p.Count(record.StateIdle), Busy: p.Count(record.StateBusy),
		Draining: p.Count(record.StateDraining),
	}
}

func (l *Load) addRunners(other Load) {
	l.Starting, l.Idle = l.Starting+other.Starting, l.Idle+other.Idle
	l.Busy, l.Draining = l.Busy+other.Busy, l.Draining+other.Draining
}

// autoscalers has those that are built into a pool too.
func (f *Fleet) autoscalers() []*kinds.Autoscaler {
	all := slices.Clone(f.cluster.Autoscalers)
	for _, p := range f.cluster.Pools {
		if p.Adapter.Autoscaler != nil {
			all = append(all, p.Adapter.Autoscaler)
		}
	}
	return all
}

// Find gives a pool or a size by its object's name, or nil. The kind may be in any case.
func (f *Fleet) Find(key poolkey.Pool) *Pool {
	for _, whole := range f.Pools {
		for _, p := range slices.Concat([]*Pool{whole}, whole.Parts) {
			if p.Namespace == key.Namespace && p.Name == key.Name && strings.EqualFold(p.Kind, key.Kind) {
				return p
			}
		}
	}
	return nil
}

// Key names the pool's object. Unlike the key of its jobs, it tells one bare pod from another.
func (p *Pool) Key() poolkey.Pool { return keyOf(p.Pool) }

func keyOf(p inventory.Pool) poolkey.Pool {
	return poolkey.Pool{Kind: p.Kind, Namespace: p.Namespace, Name: p.Name}
}

// Has reports whether that key names the pool, its jobs, or one of its sizes.
func (p *Pool) Has(key poolkey.Pool) bool {
	return key == p.Key() || p.Adapter != nil && key == p.Adapter.Key() ||
		slices.ContainsFunc(p.Parts, func(part *Pool) bool { return part.Adapter != nil && part.Has(key) })
}

// Jobs are the pool's queued, running and ended ones, the latest last.
func (p *Pool) Jobs(ctx context.Context, cluster client.Reader, now time.Time) ([]*why.Job, error) {
	return why.ReadJobs(ctx, cluster, p.Namespace, now, func(j *why.Job) bool { return p.Has(j.PoolKey()) })
}
