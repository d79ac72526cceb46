package githubsim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The replies here have every field that GitHub's OpenAPI description requires, though Paddock reads few of them.
const (
	webBase = "https://github.example/"
	apiBase = webBase + "api/v3/"
	headSHA = "0123456789abcdef0123456789abcdef01234567"
)

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// withLinks adds a field NAME_url for each name.
func withLinks(base string, fields object, names string) object {
	for name := range strings.FieldsSeq(names) {
		fields[name+"_url"] = base + "/" + name
	}
	fields["url"] = base
	return fields
}

func (j *Job) restJSON() object {
	var runner Runner
	if j.runner != nil {
		runner = *j.runner
		runner.Group = cmp.Or(runner.Group, "Default")
	}
	return withLinks(fmt.Sprintf("%srepos/%s/actions/jobs/%d", apiBase, j.Repository, j.ID), object{
		"id": j.ID, "run_id": j.runID(), "node_id": j.guid, "name": j.name(), "workflow_name": "CI",
		"head_branch": "main",
		"head_sha":    headSHA,
		"status":      j.Status, "conclusion": orNull(j.Conclusion), "labels": append([]string{}, j.Labels...),
		"runner_id": orNull(runner.ID), "runner_name": orNull(j.Runner), "runner_group_id": orNull(runner.groupID),
		"runner_group_name": orNull(runner.Group),
		"html_url":          j.Link(),
		// started_at is filled in while the job is still queued.
		"created_at": j.Created, "started_at": cmp.Or(j.Started, j.Created), "completed_at": orNull(j.Stopped),
	}, "run check_run")
}

// Link is the job's address in a browser.
func (j Job) Link() string {
	return fmt.Sprintf("%s%s/actions/runs/%d/job/%d", webBase, j.Repository, j.runID(), j.ID)
}

func (j *Job) runID() int64 { return cmp.Or(j.Run, j.ID) }

// run is the jobs of a workflow run, the first of which has its id.
type run []*Job

// status is "waiting" while any job awaits approval, whatever the others do.
func (r run) status() string {
	for _, status := range []string{StatusWaiting, StatusRunning, StatusQueued} {
		if slices.ContainsFunc(r, func(job *Job) bool { return job.Status == status && !job.isStranded }) {
			return status
		}
	}
	return StatusCompleted
}

func (r run) restJSON() object {
	j, times := r[0], []time.Time{}
	for _, job := range r {
		times = append(times, job.Created, job.updated, job.Started, job.Stopped)
	}
	conclusion := ""
	if r.status() == StatusCompleted {
		conclusion = cmp.Or(j.Conclusion, ConclusionCancelled)
	}
	repository := repositoryJSON(j.Repository)
	return withLinks(fmt.Sprintf("%srepos/%s/actions/runs/%d", apiBase, j.Repository, j.ID), object{
		"id": j.ID, "node_id": j.guid, "run_number": 1, "workflow_id": 1, "display_title": j.name(),
		"path":  ".github/workflows/ci.yml",
		"event": "push", "status": r.status(), "conclusion": orNull(conclusion), "created_at": j.Created,
		"updated_at":  slices.MaxFunc(times, time.Time.Compare),
		"head_branch": "main", "head_sha": headSHA, "head_commit": nil, "pull_requests": []object{},
		"repository": repository, "head_repository": repository,
		"html_url": fmt.Sprintf("%s%s/actions/runs/%d", webBase, j.Repository, j.ID),
	}, "jobs logs check_suite cancel rerun artifacts workflow")
}

func repositoryJSON(fullName string) object {
	owner, name, _ := strings.Cut(fullName, "/")
	return withLinks(apiBase+"repos/"+fullName, object{
		"id": 1, "node_id": "R_1", "name": name, "full_name": fullName, "description": nil, "private": true,
		"fork": false,
		"owner": withLinks(apiBase+"users/"+owner, object{
			"id": 1, "node_id": "O_1", "login": owner, "type": "Organization", "site_admin": false, "gravatar_id": "",
		}, "avatar events followers following gists html organizations received_events repos starred subscriptions"),
	}, `archive assignees blobs branches collaborators comments commits compare contents contributors
		deployments downloads events forks
		git_commits git_refs git_tags hooks html issue_comment issue_events issues keys labels
		languages merges milestones notifications
		pulls releases stargazers statuses subscribers subscription tags teams trees`)
}

func (s *Server) jobIn(c call) *Job {
	if job := s.jobs[pathID(c)]; job != nil && strings.EqualFold(job.Repository, c.scope) {
		return job
	}
	return nil
}

func (s *Server) getJob(c call) reply {
	if job := s.jobIn(c); job != nil {
		return reply{http.StatusOK, job.restJSON()}
	}
	return notFound()
}

func (s *Server) runsIn(repository string) map[int64]run {
	runs := map[int64]run{}
	for _, id := range slices.Sorted(maps.Keys(s.jobs)) {
		if job := s.jobs[id]; strings.EqualFold(job.Repository, repository) {
			runs[job.runID()] = append(runs[job.runID()], job)
		}
	}
	return runs
}

func (s *Server) getRun(c call) reply {
	if found := s.runsIn(c.scope)[pathID(c)]; found != nil {
		return reply{http.StatusOK, found.restJSON()}
	}
	return notFound()
}

func (s *Server) listRunJobs(c call) reply {
	if found := s.runsIn(c.scope)[pathID(c)]; found != nil {
		return paged(c, "jobs", found, (*Job).restJSON)
	}
	return notFound()
}

func (s *Server) listRuns(c call) reply {
	const filteredLimit = 1000
	var listed []run
	runs, status := s.runsIn(c.scope), c.URL.Query().Get("status")
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(runs))) {
		if runs[id].status() == status && len(listed) < filteredLimit {
			listed = append(listed, runs[id])
		}
	}
	return paged(c, "workflow_runs", listed, run.restJSON)
}
