package github

import (
	"context"
	"net/url"
	"strings"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
)

// NewJob converts a job from the API or from a webhook delivery.
func NewJob(repository string, wire *gogithub.WorkflowJob) job.Job {
	j := job.Job{
		ID: wire.GetID(), RunID: wire.GetRunID(), Repository: strings.ToLower(repository), Labels: wire.Labels,
		CreatedAt: wire.GetCreatedAt().Time, URL: wire.GetHTMLURL(),
		Workflow: redact.Name(wire.GetWorkflowName(), job.MaxName), Name: redact.Name(wire.GetName(), job.MaxName),
	}
	switch wire.GetStatus() {
	case "queued":
		j.State = job.Queued
	case "in_progress":
		j.State = job.Running
		j.RunnerName, j.StartedAt = wire.GetRunnerName(), wire.GetStartedAt().Time
	case "completed":
		j.State = job.Ended
		j.RunnerName, j.Conclusion = wire.GetRunnerName(), wire.GetConclusion()
		j.StartedAt, j.EndedAt = wire.GetStartedAt().Time, wire.GetCompletedAt().Time
	}
	return j
}

// VisibleGroups lists the groups whose runners a repository may use.
func (c *Client) VisibleGroups(ctx context.Context, repository string) ([]placement.RunnerGroup, error) {
	owner, name, _ := strings.Cut(repository, "/")
	path := "orgs/" + owner + "/actions/runner-groups?visible_to_repository=" + url.QueryEscape(name) + "&"
	return getAll(ctx, c, path, convertGroups)
}

func convertGroups(list *gogithub.RunnerGroups) ([]placement.RunnerGroup, bool) {
	groups := make([]placement.RunnerGroup, len(list.RunnerGroups))
	for i, group := range list.RunnerGroups {
		groups[i] = placement.RunnerGroup{
			ID: group.GetID(), Name: group.GetName(), Default: group.GetDefault(), Owner: v1alpha1.ScopeOrganization,
		}
		if group.GetInherited() {
			groups[i].Owner = v1alpha1.ScopeEnterprise
		}
	}
	return groups, list.RunnerGroups != nil
}
