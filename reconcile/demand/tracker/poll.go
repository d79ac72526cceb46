package tracker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/job"
)

// Poll is the outcome of listing an autoscaler's repositories. The jobs themselves go to the view.
type Poll struct {
	// Generation is the autoscaler's.
	Generation int64
	EndedAt    time.Time
	Problem    condition.State
	// resumeAt is the repository at which it had to stop. The next one starts there, so that none is always left out.
	resumeAt int
}

// Poll lists the jobs of an autoscaler's repositories, and returns once they have been counted. They count for life
// if no other poll follows. It waits for GitHub, so it is called only outside the controllers' workers.
func (t *Tracker) Poll(ctx context.Context, p *Scaled, last Poll, life time.Duration) Poll {
	result := Poll{Generation: p.Generation}
	if len(p.named) == 0 {
		result.Problem = condition.New(v1alpha1.ReasonInvalidSpec,
			"%s needs a repository target, or an organization target and "+
				"spec.metrics[].repositoryNames; GitHub lists jobs only by repository", v1alpha1.MetricQueuedJobs)
	}
	for i := range p.named {
		index := (last.resumeAt + i) % len(p.named)
		problem := t.pollRepository(ctx, p, p.named[index], life)
		result.Problem = cmp.Or(result.Problem, problem)
		// Any other trouble may be that repository's alone.
		if problem.Reason == v1alpha1.ReasonRateLimited || problem.Reason == v1alpha1.ReasonCredentialInvalid {
			result.resumeAt = index
			break
		}
	}
	counted := *t.nextRound.Load()
	t.wake()
	select {
	case <-counted:
	case <-ctx.Done():
	}
	result.EndedAt = time.Now()
	return result
}

func (t *Tracker) pollRepository(
	ctx context.Context, p *Scaled, repository string, life time.Duration,
) condition.State {
	from := p.Spec.GitHubAPICredentialsFrom
	api, problem := t.reader(ctx, p, from, repository)
	if problem.IsSet() {
		return problem
	}
	if api.ReadDebt() > 0 {
		return condition.New(v1alpha1.ReasonRateLimited,
			"the credential's budget for polling is spent; use a workflowJob trigger, or raise --sync-period")
	}
	startedAt, name := time.Now(), repository
	active, err := follow(t, p, from, repository, func(current string) ([]job.Job, error) {
		name = current
		return api.ActiveJobs(ctx, current)
	})
	if moved, hasMoved := errors.AsType[*github.MovedError](err); hasMoved &&
		p.moveDenial(p.anyCredential(), moved.To) != "" {
		return condition.State{} // The move is reported, and the other repositories still count.
	}
	if err != nil {
		return github.StateOf(repositoryScope(repository), err)
	}
	polled := view.Repository{Host: string(t.Credentials.HostAt(api.Host())), Name: name}
	t.View.NotePoll(polled, active, startedAt, life)
	return condition.State{}
}
