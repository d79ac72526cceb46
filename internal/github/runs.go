package github

import (
	"context"
	"fmt"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/internal/model/job"
)

func isOlder(at time.Time, age time.Duration) bool { return !at.IsZero() && time.Since(at) > age }

// hasEnded reports whether a job is over, whatever its own status says. GitHub can go on calling a job queued
// after its run has ended, and whole runs get stuck. A job that was approved late is old, but its run's news is not.
func (r Run) hasEnded(j job.Job) bool {
	return r.isCompleted ||
		j.State == job.Queued && isOlder(j.CreatedAt, job.MaxQueueTime) && isOlder(r.UpdatedAt, job.MaxQueueTime)
}

// GetJob reads one job. One that seems queued is checked against its run, if that can be read.
func (c *Client) GetJob(ctx context.Context, repository string, id int64) (job.Job, error) {
	result, err := getPage(ctx, c, fmt.Sprintf("repos/%s/actions/jobs/%d", repository, id),
		func(wire *gogithub.WorkflowJob) ([]job.Job, bool) {
			return []job.Job{NewJob(repository, wire)}, wire.GetID() == id
		})
	if err != nil {
		return job.Job{}, err
	}
	j := result.items[0]
	if j.State == job.Queued {
		found, err := getPage(ctx, c, fmt.Sprintf("repos/%s/actions/runs/%d", repository, j.RunID),
			func(wire *gogithub.WorkflowRun) ([]Run, bool) {
				return []Run{convertRun(wire)}, wire.GetID() == j.RunID
			})
		if err == nil && found.items[0].hasEnded(j) {
			j.State = job.Ended
		}
	}
	return j, nil
}

// ActiveJobs lists a repository's queued and running jobs.
// A run in any unfinished status can hold them: one job that awaits approval makes its whole run "waiting".
func (c *Client) ActiveJobs(ctx context.Context, repository string) ([]job.Job, error) {
	var active []job.Job
	visited := map[int64]bool{}
	// In the order in which runs move, so that one which moves between two lists is not missed.
	for _, status := range []string{"pending", "waiting", "queued", "in_progress"} {
		runs, err := getAll(ctx, c, "repos/"+repository+"/actions/runs?status="+status+"&", convertRuns)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			// Runs wait for approval for up to a month, and each would cost a request.
			if visited[run.ID] || status != "in_progress" && isOlder(run.UpdatedAt, job.MaxRunTime) {
				continue
			}
			visited[run.ID] = true
			jobs, err := getAll(ctx, c, fmt.Sprintf("repos/%s/actions/runs/%d/jobs?", repository, run.ID),
				convertActiveJobs(repository))
			if err != nil {
				return nil, err
			}
			for _, j := range jobs {
				if !run.hasEnded(j) {
					active = append(active, j)
				}
			}
		}
	}
	return active, nil
}

func convertRuns(list *gogithub.WorkflowRuns) ([]Run, bool) {
	runs := make([]Run, len(list.WorkflowRuns))
	for i, wire := range list.WorkflowRuns {
		runs[i] = convertRun(wire)
	}
	return runs, list.TotalCount != nil
}

func convertActiveJobs(repository string) func(*gogithub.Jobs) ([]job.Job, bool) {
	return func(list *gogithub.Jobs) ([]job.Job, bool) {
		var jobs []job.Job
		for _, wire := range list.Jobs {
			if j := NewJob(repository, wire); j.State == job.Queued || j.State == job.Running {
				jobs = append(jobs, j)
			}
		}
		return jobs, list.TotalCount != nil
	}
}
