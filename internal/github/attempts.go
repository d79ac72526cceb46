package github

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
)

// The conclusions that decide about a re-run. Any other is a failure.
const (
	Success   = "success"
	Cancelled = "cancelled"
	Skipped   = "skipped"
	Neutral   = "neutral"
)

// Run is a workflow run, at its latest attempt.
type Run struct {
	ID, Workflow int64
	Attempt      int
	// Conclusion is empty until the whole run has ended.
	Conclusion string
	// Branch is one of the repository Source, which is a fork's for a pull request from there.
	Commit, Branch, Source string
	CreatedAt, UpdatedAt   time.Time

	isCompleted bool
}

func convertRun(wire *gogithub.WorkflowRun) Run {
	r := Run{
		ID: wire.GetID(), Workflow: wire.GetWorkflowID(), Attempt: max(wire.GetRunAttempt(), 1),
		Commit: wire.GetHeadSHA(), Branch: wire.GetHeadBranch(), Source: wire.GetHeadRepository().GetFullName(),
		CreatedAt: wire.GetCreatedAt().Time, UpdatedAt: wire.GetUpdatedAt().Time,
	}
	if r.isCompleted = wire.GetStatus() == "completed"; r.isCompleted {
		r.Conclusion = wire.GetConclusion()
	}
	return r
}

// RunJob is a job in one attempt of a run. A later attempt lists those that it did not repeat again, with new ids.
type RunJob struct {
	ID      int64
	Attempt int
	// Name is a workflow author's text, as it was written.
	Name, Runner string
	IsQueued     bool
	// Conclusion is empty until the job has ended.
	Conclusion         string
	StartedAt, EndedAt time.Time
}

func convertRunJobs(list *gogithub.Jobs) ([]RunJob, bool) {
	jobs := make([]RunJob, len(list.Jobs))
	for i, wire := range list.Jobs {
		jobs[i] = RunJob{
			ID: wire.GetID(), Attempt: max(int(wire.GetRunAttempt()), 1), Name: wire.GetName(),
			Runner: wire.GetRunnerName(), IsQueued: wire.GetStatus() == "queued", Conclusion: wire.GetConclusion(),
			StartedAt: wire.GetStartedAt().Time, EndedAt: wire.GetCompletedAt().Time,
		}
	}
	return jobs, list.TotalCount != nil
}

// Repository makes the calls that follow up on one repository's jobs.
type Repository struct {
	client *Client
	path   string
}

// Repository takes owner/name.
func (c *Client) Repository(name string) Repository {
	scope := v1alpha1.NewScope(v1alpha1.ScopeRepository, name)
	return Repository{c.In(scope), scopePath(scope)}
}

// readOne reads a single page. Its path must differ from those that keep another type in the cache of pages.
func readOne[Wire, Item any](
	ctx context.Context, c *Client, path string, convert func(*Wire) ([]Item, bool),
) ([]Item, error) {
	found, err := getPage(c.as(ctx, forFollowUp), c, path, convert)
	return found.items, err
}

// Run reads one.
func (r Repository) Run(ctx context.Context, id int64) (Run, error) {
	runs, err := readOne(ctx, r.client, fmt.Sprintf("%s/actions/runs/%d?exclude_pull_requests=true", r.path, id),
		func(wire *gogithub.WorkflowRun) ([]Run, bool) { return []Run{convertRun(wire)}, wire.GetID() == id })
	if err != nil {
		return Run{}, err
	}
	return runs[0], nil
}

// Jobs lists those of all of a run's attempts.
func (r Repository) Jobs(ctx context.Context, run int64) ([]RunJob, error) {
	path := fmt.Sprintf("%s/actions/runs/%d/jobs?filter=all&", r.path, run)
	return getAll(r.client.as(ctx, forFollowUp), r.client, path, convertRunJobs)
}

func (r Repository) newestRuns(ctx context.Context, path string, query url.Values) ([]Run, error) {
	query.Set("exclude_pull_requests", "true")
	query.Set("per_page", fmt.Sprint(pageSize))
	return readOne(ctx, r.client, r.path+path+"?"+query.Encode(), convertRuns)
}

// UnsuccessfulRuns lists the newest runs of each status in which a run can have a killed job.
func (r Repository) UnsuccessfulRuns(ctx context.Context) (all []Run, _ error) {
	// In the order in which runs move, so that one which moves between two lists is not missed.
	for _, status := range []string{"pending", "waiting", "queued", "in_progress", "failure", Cancelled} {
		runs, err := r.newestRuns(ctx, "/actions/runs", url.Values{"status": {status}})
		if err != nil {
			return nil, err
		}
		all = append(all, runs...)
	}
	return all, nil
}

// IsReplaced reports whether the run's workflow has since been started for another commit of its branch.
func (r Repository) IsReplaced(ctx context.Context, run Run) (bool, error) {
	path := fmt.Sprintf("/actions/workflows/%d/runs", run.Workflow)
	runs, err := r.newestRuns(ctx, path, url.Values{"branch": {run.Branch}})
	return slices.ContainsFunc(runs, func(other Run) bool {
		return other.ID > run.ID && other.Commit != run.Commit && other.Branch == run.Branch &&
			other.Source == run.Source
	}), err
}

// Canceller is what has cancelled a job. A later one says more than an earlier.
type Canceller int

// The cancellers.
const (
	// ByUnknown includes a runner that was signalled.
	ByUnknown Canceller = iota
	// ByMatrix is fail-fast, after another job of the matrix has failed.
	ByMatrix
	ByTimeLimit
	// ByPerson includes a newer run of the same concurrency group.
	ByPerson
)

// cancellerOf knows GitHub's messages, which are all that tells. They are not documented.
func cancellerOf(message string) Canceller {
	has := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case has("was canceled by"), has("Canceling since a higher priority"):
		return ByPerson
	case has("exceeded the maximum execution time"):
		return ByTimeLimit
	case has("was canceled because"):
		return ByMatrix
	default:
		return ByUnknown
	}
}

// Canceller reads a cancelled job's annotations. A job's id is also that of its check run.
func (r Repository) Canceller(ctx context.Context, job int64) (Canceller, error) {
	path := fmt.Sprintf("%s/check-runs/%d/annotations?", r.path, job)
	found, err := getAll(r.client.as(ctx, forFollowUp), r.client, path,
		func(list *[]*gogithub.CheckRunAnnotation) (found []Canceller, _ bool) {
			for _, annotation := range *list {
				found = append(found, cancellerOf(annotation.GetMessage()))
			}
			return found, *list != nil
		})
	return slices.Max(append(found, ByUnknown)), err
}

// LatelyPushed names the organization's repositories that were last pushed to, in lower case.
func (c *Client) LatelyPushed(ctx context.Context, organization v1alpha1.Scope, count int) ([]string, error) {
	path := fmt.Sprintf("%s/repos?sort=pushed&direction=desc&per_page=%d", scopePath(organization), count)
	return readOne(ctx, c.In(organization), path, func(list *[]*gogithub.Repository) (names []string, _ bool) {
		for _, repository := range *list {
			names = append(names, strings.ToLower(repository.GetFullName()))
		}
		return names, *list != nil
	})
}
