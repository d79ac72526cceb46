package tracker

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// Placed is a job that an event or a poll has told of, and where it counts.
type Placed struct {
	job.Job
	// Pool is the target that it counts for, or would if that were not switched off. It is zero if there is none.
	Pool   poolkey.Pool
	Reason placement.Reason
	// IsVisible is true if the job's repository is known to admit that pool. Only then may its team learn which it is.
	IsVisible bool
}

// EachPlaced visits the jobs of the last round. A queued one that counts for no autoscaler gets a pool without one,
// if such a pool could run it.
func (t *Tracker) EachPlaced(ctx context.Context, visit func(Placed)) error {
	current := t.current.Load()
	uncounted := sync.OnceValues(func() ([]*load, error) { return t.uncounted(ctx, current) })
	for i, placed := range current.placements {
		j, pool := Placed{Job: current.jobs[i].Job, Reason: placed.Reason}, placed.Pool
		if pool == nil && len(placed.Candidates) > 0 {
			pool = placed.Candidates[0]
		}
		if pool != nil {
			j.Pool, j.IsVisible = current.loads[pool.Name].source.Target.Key(), placed.IsVisibleTo(pool)
		} else if j.State == job.Queued && j.Reason != placement.Expired {
			pools, err := uncounted()
			if err != nil {
				return err
			}
			t.placeAmong(ctx, pools, &j, current.jobs[i].Host)
		}
		visit(j)
	}
	return nil
}

// Hidden has for each target the digests of the repositories that GitHub has said may not use its runner group, sorted.
func (t *Tracker) Hidden() map[poolkey.Pool][]string {
	hidden := map[poolkey.Pool][]string{}
	t.groups.mu.Lock()
	defer t.groups.mu.Unlock()
	for _, l := range t.current.Load().loads {
		p := l.source
		if l.IsBarred || p.runners.Scope.Kind != v1alpha1.ScopeOrganization {
			continue
		}
		credential := p.credential(p.anyCredential())
		for q, answer := range t.groups.answers {
			if q.credential == credential && q.host == l.pool.Host && answer.visible != nil &&
				!p.runners.IsIn(answer.visible) && p.runners.Serves(&job.Job{Repository: q.repository}) {
				hidden[p.Target.Key()] = append(hidden[p.Target.Key()], history.Digest(q.repository))
			}
		}
		slices.Sort(hidden[p.Target.Key()])
	}
	return hidden
}

// uncounted are the pools for which no autoscaler counts jobs, but whose runners may take them:
// policy allows those, and they are shown to have access to their scope.
func (t *Tracker) uncounted(ctx context.Context, current *assignment) (serving []*load, _ error) {
	all, err := t.Inventory.Read(ctx, "")
	for _, found := range all {
		if found.Config == nil || current.byTarget[found.Adapter.Key()] != nil {
			continue
		}
		target := *found.Adapter
		target.Config = found.Config
		p := &Scaled{Autoscaler: &kinds.Autoscaler{Namespace: found.Namespace}, Target: &target}
		p.runners = found.Describe()
		team, teamErr := t.Policy.Read(ctx, t.Client, found.Namespace)
		if p.Team, p.written = team, p.runners; teamErr != nil || !team.OptedIn {
			continue
		}
		if host, mayServe := t.site(ctx, p); mayServe {
			serving = append(serving, &load{source: p, pool: &placement.Pool{Host: string(host)}})
		}
	}
	return serving, err
}

// placeAmong gives the job a pool if one could run it, or else a better reason if it has one.
// No team gets a job while GitHub is asked about its group.
func (t *Tracker) placeAmong(ctx context.Context, uncounted []*load, j *Placed, host string) {
	var lack placement.Reason
	for _, l := range uncounted {
		if !l.source.runners.CouldRun(&j.Job) {
			continue
		}
		if l.pool.Host != host {
			lack = cmp.Or(lack, placement.NoAccess)
			continue
		}
		switch t.visibility(ctx, l.source, host, j.Repository) {
		case placement.Visible:
			j.Pool, j.Reason, j.IsVisible = l.source.Target.Key(), placement.Uncounted, true
			return
		case placement.Untold:
			j.Pool = cmp.Or(j.Pool, l.source.Target.Key())
		case placement.Hidden:
			lack = placement.GroupHidden
		default:
		}
	}
	if j.Reason = cmp.Or(lack, j.Reason); j.Pool != (poolkey.Pool{}) {
		j.Reason = placement.Uncounted
	}
}
