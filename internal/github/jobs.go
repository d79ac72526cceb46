package github

import (
	"context"
	"net/url"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/redact"
)

// JobState is how far a job has come. It only ever grows.
type JobState int

// The states, in order.
const (
	// JobWaiting is held for approval or by a concurrency group, and needs no runner yet.
	JobWaiting JobState = iota
	JobQueued
	JobRunning
	JobEnded
)

// Job is a workflow job. The JSON form is stored in clusters.
type Job struct {
	ID    int64    `json:"-"`
	State JobState `json:"-"`
	// RunID is the workflow run, or zero in what an older release stored.
	RunID int64 `json:"run,omitempty"`
	// Repository is owner/name, in lower case.
	Repository string `json:"repo"`
	Enterprise string `json:"enterprise,omitempty"`
	// Personal repositories have no organization or enterprise runners.
	Personal bool     `json:"personal,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	// Workflow and Name are a workflow author's text.
	Workflow   string    `json:"workflow,omitempty"`
	Name       string    `json:"name,omitempty"`
	RunnerName string    `json:"runner,omitempty"`
	URL        string    `json:"url,omitempty"`
	Conclusion string    `json:"conclusion,omitempty"`
	CreatedAt  time.Time `json:"created,omitzero"`
	StartedAt  time.Time `json:"started,omitzero"`
	EndedAt    time.Time `json:"ended,omitzero"`
}

// MaxName is how many bytes are kept of the name of a workflow or a job.
const MaxName = 80

// NewJob converts a job from the API or from a webhook delivery.
func NewJob(repository string, wire *gogithub.WorkflowJob) Job {
	job := Job{
		ID: wire.GetID(), RunID: wire.GetRunID(), Repository: strings.ToLower(repository), Labels: wire.Labels,
		CreatedAt: wire.GetCreatedAt().Time, URL: wire.GetHTMLURL(),
		Workflow: redact.Name(wire.GetWorkflowName(), MaxName), Name: redact.Name(wire.GetName(), MaxName),
	}
	switch wire.GetStatus() {
	case "queued":
		job.State = JobQueued
	case "in_progress":
		job.State = JobRunning
		job.RunnerName, job.StartedAt = wire.GetRunnerName(), wire.GetStartedAt().Time
	case "completed":
		job.State = JobEnded
		job.RunnerName, job.Conclusion = wire.GetRunnerName(), wire.GetConclusion()
		job.StartedAt, job.EndedAt = wire.GetStartedAt().Time, wire.GetCompletedAt().Time
	}
	return job
}

// Group is a runner group.
type Group struct {
	ID      int64
	Name    string
	Default bool
	// Owner is the organization or, for an inherited group, the enterprise.
	Owner v1alpha1.ScopeKind
}

// VisibleGroups lists the groups whose runners a repository may use.
func (c *Client) VisibleGroups(ctx context.Context, repository string) ([]Group, error) {
	owner, name, _ := strings.Cut(repository, "/")
	path := "orgs/" + owner + "/actions/runner-groups?visible_to_repository=" + url.QueryEscape(name) + "&"
	return getAll(ctx, c, path, convertGroups)
}

func convertGroups(list *gogithub.RunnerGroups) ([]Group, bool) {
	groups := make([]Group, len(list.RunnerGroups))
	for i, group := range list.RunnerGroups {
		groups[i] = Group{
			ID: group.GetID(), Name: group.GetName(), Default: group.GetDefault(), Owner: v1alpha1.ScopeOrganization,
		}
		if group.GetInherited() {
			groups[i].Owner = v1alpha1.ScopeEnterprise
		}
	}
	return groups, list.RunnerGroups != nil
}
