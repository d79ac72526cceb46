package github

import (
	"context"
	"fmt"
	"time"

	gogithub "github.com/google/go-github/v93/github"
)

const (
	// MaxQueueTime is the longest that GitHub lets a job wait for a runner.
	MaxQueueTime = 24 * time.Hour
	// MaxRunTime is the longest that GitHub lets a job run on a self-hosted runner.
	MaxRunTime = 5 * 24 * time.Hour
)

// run is a workflow run.
type run struct {
	id        int64
	status    string
	updatedAt time.Time
}

func newRun(wire *gogithub.WorkflowRun) run {
	return run{id: wire.GetID(), status: wire.GetStatus(), updatedAt: wire.GetUpdatedAt().Time}
}

func isOlder(at time.Time, age time.Duration) bool { return !at.IsZero() && time.Since(at) > age }

// hasEnded reports whether a job is over, whatever its own status says. GitHub can go on calling a job queued
// after its run has ended, and whole runs get stuck. A job that was approved late is old, but its run's news is not.
func (r run) hasEnded(job Job) bool {
	return r.status == "completed" ||
		job.State == JobQueued && isOlder(job.CreatedAt, MaxQueueTime) && isOlder(r.updatedAt, MaxQueueTime)
}

// GetJob reads one job. One that seems queued is checked against its run, if that can be read.
func (c *Client) GetJob(ctx context.Context, repository string, id int64) (Job, error) {
	result, err := getPage(ctx, c, fmt.Sprintf("repos/%s/actions/jobs/%d", repository, id),
		func(wire *gogithub.WorkflowJob) ([]Job, bool) {
			return []Job{NewJob(repository, wire)}, wire.GetID() == id
		})
	if err != nil {
		return Job{}, err
	}
	job := result.items[0]
	if job.State == JobQueued {
		found, err := getPage(ctx, c, fmt.Sprintf("repos/%s/actions/runs/%d", repository, job.RunID),
			func(wire *gogithub.WorkflowRun) ([]run, bool) { return []run{newRun(wire)}, wire.GetID() == job.RunID })
		if err == nil && found.items[0].hasEnded(job) {
			job.State = JobEnded
		}
	}
	return job, nil
}

// ActiveJobs lists a repository's queued and running jobs.
// A run in any unfinished status can hold them: one job that awaits approval makes its whole run "waiting".
func (c *Client) ActiveJobs(ctx context.Context, repository string) ([]Job, error) {
	var active []Job
	visited := map[int64]bool{}
	// In the order in which runs move, so that one which moves between two lists is not missed.
	for _, status := range []string{"pending", "waiting", "queued", "in_progress"} {
		runs, err := getAll(ctx, c, "repos/"+repository+"/actions/runs?status="+status+"&", convertRuns)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			// Runs wait for approval for up to a month, and each would cost a request.
			if visited[run.id] || status != "in_progress" && isOlder(run.updatedAt, MaxRunTime) {
				continue
			}
			visited[run.id] = true
			jobs, err := getAll(ctx, c, fmt.Sprintf("repos/%s/actions/runs/%d/jobs?", repository, run.id),
				convertActiveJobs(repository))
			if err != nil {
				return nil, err
			}
			for _, job := range jobs {
				if !run.hasEnded(job) {
					active = append(active, job)
				}
			}
		}
	}
	return active, nil
}

func convertRuns(list *gogithub.WorkflowRuns) ([]run, bool) {
	runs := make([]run, len(list.WorkflowRuns))
	for i, wire := range list.WorkflowRuns {
		runs[i] = newRun(wire)
	}
	return runs, list.TotalCount != nil
}

func convertActiveJobs(repository string) func(*gogithub.Jobs) ([]Job, bool) {
	return func(list *gogithub.Jobs) ([]Job, bool) {
		var jobs []Job
		for _, wire := range list.Jobs {
			if job := NewJob(repository, wire); job.State == JobQueued || job.State == JobRunning {
				jobs = append(jobs, job)
			}
		}
		return jobs, list.TotalCount != nil
	}
}
