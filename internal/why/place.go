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
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/placement"
)

const fixGroup = "at GitHub, give the runner group access to %s, or use a pool in another group"

// place gives a job to the autoscaler's own function, behind the jobs that each pool has already.
func (v *View) place(pools []*candidate, job github.Job, group string, now time.Time) (answer Answer) {
	input := placement.Input{Jobs: []placement.Job{{Job: job, HeardAt: now}}, Wait: stallAfter, Now: now}
	byPlacement := map[*placement.Pool]*candidate{}
	for _, pool := range pools {
		if group != "" && !pool.isInGroup(group) {
			continue
		}
		input.Pools, byPlacement[pool.Pool] = append(input.Pools, pool.Pool), pool
		if pool.CouldRun(&job) {
			taken := placement.Job{Job: github.Job{State: github.JobRunning, RunnerName: "any"}, RunsOn: pool.Name}
			input.Jobs = append(input.Jobs, slices.Repeat([]placement.Job{taken}, pool.running()+pool.queued())...)
		}
	}
	input.Visibility = func(pool *placement.Pool, repository string) placement.Visibility {
		if slices.Contains(byPlacement[pool].queue.Hidden, history.Digest(repository)) {
			return placement.Hidden
		}
		return placement.Visible
	}
	placed := placement.Place(input)[0]
	if placed.Pool == nil && len(placed.Candidates) == 0 {
		answer.explainLack(pools, &job, group)
		return answer
	}
	pool := byPlacement[cmp.Or(placed.Pool, placed.Candidates[0])]
	answer.Pool = pool.Identity().String()
	if placed.Pool == nil {
		answer.say("pool %s has its scope and labels", answer.Pool)
	} else {
		answer.say("it would go to pool %s: %s", answer.Pool, placed.Reason)
	}
	if pool.Scope.Kind == v1alpha1.ScopeEnterprise {
		answer.say("that holds if %s belongs to enterprise %s", job.Repository, pool.Scope.Name)
	}
	pool.diagnose(&answer, job.Repository, pool.queued())
	return answer
}

// explainLack narrows the pools down by scope, group and labels, and blames the step that leaves none.
func (a *Answer) explainLack(all []*candidate, job *github.Job, group string) {
	serving := keep(all, func(pool *candidate) bool { return pool.Serves(job) })
	inGroup := keep(serving, func(pool *candidate) bool { return group == "" || pool.isInGroup(group) })
	matching := keep(inGroup, func(pool *candidate) bool { return pool.CouldRun(job) })
	switch {
	case len(matching) == 0 && group == "" && github.IsHosted(job.Labels):
		a.say("no pool has label %q, which asks for one of GitHub's own runners; Paddock does not see those",
			job.Labels[0])
		a.Verdict = CannotTell
	case len(serving) == 0:
		a.say("no pool serves %s; %s", job.Repository, servedScopes(all))
		a.block(ScopeNotServed, "add a pool with repository: %s, or one for its organization", job.Repository)
	case len(inGroup) == 0:
		a.say("no pool that serves %s is in runner group %q; their groups are %s", job.Repository, group,
			distinct(serving, (*candidate).groupName))
		a.block(NoSuchGroup, "correct the group in runs-on, or add a pool in that group")
	case len(matching) == 0:
		a.explainLabels(inGroup, all, job)
	default:
		a.Pool = matching[0].Identity().String()
		a.say("pool %s has its labels, but runner group %q does not admit %s", a.Pool,
			cmp.Or(matching[0].Group, "default"), job.Repository)
		a.block(GroupHidden, fixGroup, job.Repository)
	}
}

func (a *Answer) explainLabels(serving, all []*candidate, job *github.Job) {
	if i := slices.IndexFunc(all, func(pool *candidate) bool { return len(pool.lacks(job.Labels)) == 0 }); i >= 0 &&
		len(job.Labels) > 0 && !all[i].Serves(job) {
		a.say("no pool with its labels serves %s; %s has them, and serves %s", job.Repository, all[i].Identity(),
			all[i].Scope)
	}
	a.block(NoSuchLabel, "correct runs-on in the workflow, or add the label to a pool")
	said := len(a.Chain)
	for _, label := range job.Labels {
		if near, pool := nearest(serving, strings.ToLower(label)); pool != nil && !strings.EqualFold(near, label) {
			a.say("no pool for %s has label %q (nearest: %q, in %s)", job.Repository, label, near, pool.Identity())
		}
	}
	if len(a.Chain) > said {
		return
	}
	closest := slices.MinFunc(serving, func(a, b *candidate) int {
		return len(a.lacks(job.Labels)) - len(b.lacks(job.Labels))
	})
	if len(job.Labels) == 0 {
		a.say("it names only a runner group, and no pool for %s is in one", job.Repository)
	} else {
		a.say("no one pool for %s has all of its labels; the nearest, %s, lacks %s", job.Repository,
			closest.Identity(), some(closest.lacks(job.Labels)))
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
