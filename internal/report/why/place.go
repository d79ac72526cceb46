package why

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
)

const fixGroup = "at GitHub, give the runner group access to %s, or use a pool in another group"

// place gives a job to the autoscaler's own function, behind the jobs that each pool has already.
func place(pools []*candidate, j job.Job, group string, now time.Time) (answer Answer) {
	j.ID, j.State, j.HeardAt = math.MaxInt64, job.Queued, now
	input := placement.Input{Jobs: []placement.Job{{Job: j}}, Wait: stallAfter, Now: now}
	byPlacement := map[*placement.Pool]*candidate{}
	for _, pool := range pools {
		if group != "" && !pool.isInGroup(group) {
			continue
		}
		// Only whether it has room matters, so one job in a pool of one stands for all that fill it.
		small := *pool.Pool
		small.Max = min(small.Max, 1)
		input.Pools, byPlacement[&small] = append(input.Pools, &small), pool
		if pool.running()+pool.queued() >= int(pool.Max) || pool.isCapped(pool.queued()) {
			taken := placement.Job{Job: job.Job{State: job.Running, RunnerName: "any"}, RunsOn: pool.Name}
			input.Jobs = append(input.Jobs, taken)
		}
	}
	input.Visibility = func(pool *placement.Pool, repository string) placement.Visibility {
		if slices.Contains(byPlacement[pool].backlog.hidden, history.Digest(repository)) {
			return placement.Hidden
		}
		return placement.Visible
	}
	placed := placement.Place(input)[0]
	if placed.Pool == nil && len(placed.Candidates) == 0 {
		answer.explainLack(pools, &j, group)
		return answer
	}
	pool := byPlacement[cmp.Or(placed.Pool, placed.Candidates[0])]
	answer.Pool = pool.key.String()
	if placed.Pool == nil {
		answer.say("pool %s has its scope and labels", answer.Pool)
	} else {
		answer.say("it would go to pool %s: %s", answer.Pool, placed.Reason)
	}
	if pool.Scope.Kind == v1alpha1.ScopeEnterprise {
		answer.say("that holds if %s belongs to enterprise %s", j.Repository, pool.Scope.Name)
	}
	pool.diagnose(&answer, j.Repository, pool.queued())
	return answer
}

// explainLack narrows the pools down by scope, group and labels, and blames the step that leaves none.
func (a *Answer) explainLack(all []*candidate, j *job.Job, group string) {
	serving := keep(all, func(pool *candidate) bool { return pool.Serves(j) })
	inGroup := keep(serving, func(pool *candidate) bool { return group == "" || pool.isInGroup(group) })
	matching := keep(inGroup, func(pool *candidate) bool { return pool.CouldRun(j) })
	switch {
	case len(matching) == 0 && group == "" && job.IsHosted(j.Labels):
		a.say("no pool has label %q, which asks for one of GitHub's own runners; Paddock does not see those",
			j.Labels[0])
		a.Verdict = CannotTell
	case len(serving) == 0:
		a.say("no pool serves %s; %s", j.Repository, servedScopes(all))
		a.block(ScopeNotServed, "add a pool with repository: %s, or one for its organization", j.Repository)
	case len(inGroup) == 0:
		a.say("no pool that serves %s is in runner group %q; their groups are %s", j.Repository, group,
			distinct(serving, (*candidate).groupName))
		a.block(NoSuchGroup, "correct the group in runs-on, or add a pool in that group")
	case len(matching) == 0:
		if !a.explainMissingSize(inGroup, j) && !a.explainHabit(inGroup, j) {
			a.explainLabels(inGroup, all, j)
		}
	default:
		a.Pool = matching[0].key.String()
		a.say("pool %s has its labels, but runner group %q does not admit %s", a.Pool,
			cmp.Or(matching[0].Group, "default"), j.Repository)
		a.block(GroupHidden, fixGroup, j.Repository)
	}
}

func (a *Answer) explainLabels(serving, all []*candidate, j *job.Job) {
	if i := slices.IndexFunc(all, func(pool *candidate) bool { return len(pool.lacks(j.Labels)) == 0 }); i >= 0 &&
		len(j.Labels) > 0 && !all[i].Serves(j) {
		a.say("no pool with its labels serves %s; %s has them, and serves %s", j.Repository, all[i].key,
			all[i].Scope)
	}
	a.block(NoSuchLabel, "correct runs-on in the workflow, or add the label to a pool")
	said := len(a.Chain)
	for _, label := range j.Labels {
		switch near, pool := nearest(serving, strings.ToLower(label)); {
		case pool == nil, strings.EqualFold(near, label):
		case strings.EqualFold(label, selfHosted):
			a.say("no pool for %s has label %q: %s", j.Repository, label, setLabels)
		default:
			a.say("no pool for %s has label %q (nearest: %q, in %s)", j.Repository, label, near, pool.key)
		}
	}
	if len(a.Chain) > said {
		return
	}
	closest := slices.MinFunc(serving, func(a, b *candidate) int {
		return len(a.lacks(j.Labels)) - len(b.lacks(j.Labels))
	})
	if len(j.Labels) == 0 {
		a.say("it names only a runner group, and no pool for %s is in one", j.Repository)
	} else {
		a.say("no one pool for %s has all of its labels; the nearest, %s, lacks %s", j.Repository,
			closest.key, some(closest.lacks(j.Labels)))
	}
}

// nearest finds the label that takes the fewest edits to become the wanted one, and a pool that has it.
func nearest(pools []*candidate, wanted string) (label string, in *candidate) {
	least := math.MaxInt
	for _, pool := range pools {
		for _, own := range pool.Labels {
			if distance := levenshtein.ComputeDistance(wanted, own); distance < least {
				least, label, in = distance, own, pool
			}
		}
	}
	return label, in
}

func servedScopes(pools []*candidate) string {
	if len(pools) == 0 {
		return "there are no pools"
	}
	return "the scopes served are " + distinct(pools, func(pool *candidate) string { return pool.Scope.String() })
}

func distinct(pools []*candidate, name func(*candidate) string) string {
	names := map[string]bool{}
	for _, pool := range pools {
		names[name(pool)] = true
	}
	return some(slices.Sorted(maps.Keys(names)))
}

func keep(pools []*candidate, holds func(*candidate) bool) []*candidate {
	return slices.DeleteFunc(slices.Clone(pools), func(pool *candidate) bool { return !holds(pool) })
}
