package autoscale

import (
	"context"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/placement"
)

// Placed is a job that an event or a poll has told of, and where it counts.
type Placed struct {
	github.Job
	HeardAt time.Time
	// Pool is the target that it counts for, or would if that were not switched off. It is zero if there is none.
	Pool   history.Pool
	Reason placement.Reason
}

func (l *load) target() history.Pool {
	key := targetOf(l.source.HorizontalRunnerAutoscaler)
	return history.Pool{Namespace: key.Namespace, Kind: key.kind, Name: key.Name}
}

// Placed gives the jobs of the last round, and reports false before the first.
func (t *Tracker) Placed() (_ iter.Seq[Placed], isKnown bool) {
	current := t.current.Load()
	return func(yield func(Placed) bool) {
		for i, placed := range current.placements {
			job := Placed{Job: current.jobs[i].Job, HeardAt: current.jobs[i].HeardAt, Reason: placed.Reason}
			if placed.Pool != nil {
				job.Pool = current.loads[placed.Pool.Name].target()
			} else if len(placed.Candidates) > 0 {
				job.Pool = current.loads[placed.Candidates[0].Name].target()
			}
			if !yield(job) {
				return
			}
		}
	}, current != nil
}

// Hidden has for each target the digests of the repositories that GitHub has said may not use its runner group, sorted.
func (t *Tracker) Hidden() map[history.Pool][]string {
	hidden, current := map[history.Pool][]string{}, t.current.Load()
	if current == nil {
		return nil
	}
	t.groups.mu.Lock()
	defer t.groups.mu.Unlock()
	for _, l := range current.loads {
		p := l.source
		if l.isBarred || p.runners.Scope.Kind != v1alpha1.ScopeOrganization {
			continue
		}
		credential := p.credential(p.anyCredential())
		for q, answer := range t.groups.answers {
			if q.credential == credential && answer.visible != nil && !p.runners.IsIn(answer.visible) &&
				p.runners.Serves(&github.Job{Repository: q.repository}) {
				hidden[l.target()] = append(hidden[l.target()], history.Digest(q.repository))
			}
		}
		slices.Sort(hidden[l.target()])
	}
	return hidden
}

// Counts reports whether the last round has placed jobs for this target.
func (t *Tracker) Counts(pool history.Pool) bool {
	current, name := t.current.Load(), types.NamespacedName{Namespace: pool.Namespace, Name: pool.Name}
	return current != nil && current.byTarget[targetKey{pool.Kind, name}] != nil
}

// MayServe reports whether policy allows a namespace's runners, and they are shown to have access to their scope.
func (t *Tracker) MayServe(ctx context.Context, name string, config *v1alpha1.RunnerConfig) bool {
	namespace, err := t.Policy.Read(ctx, t.Client, name)
	switch {
	case err != nil || !namespace.OptedIn || len(namespace.Denials(config)) > 0:
		return false
	case config.InScaleSet() && config.GitHubAPICredentialsFrom.SecretName() != "": // Such runners are in no list.
		return t.Sets.HasSetIn(name, config.Scope())
	default:
		return t.hasAccess(namespace, config)
	}
}

// VisibilityOf says whether a repository may use the group of a pool that has no autoscaler to ask for it.
func (t *Tracker) VisibilityOf(
	ctx context.Context, in string, config *v1alpha1.RunnerConfig, runners placement.Runners, repository string,
) placement.Visibility {
	if runners.Scope.Kind == v1alpha1.ScopeRepository {
		return placement.Visible
	}
	namespace, err := t.Policy.Read(ctx, t.Client, in)
	if err != nil {
		return placement.Overdue
	}
	p := &scaledPool{
		HorizontalRunnerAutoscaler: &v1alpha1.HorizontalRunnerAutoscaler{},
		namespace:                  namespace, config: config, runners: runners,
	}
	p.Namespace, p.written = in, runners
	return t.visibility(ctx, p, repository)
}
