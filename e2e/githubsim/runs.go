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
		"head_branch": j.branch(), "head_sha": j.commit(), "run_attempt": max(j.Attempt, 1),
		"status": j.Status, "conclusion": orNull(j.Conclusion), "labels": append([]string{}, j.Labels...),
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

func (j *Job) branch() string { return cmp.Or(j.Branch, "main") }

func (j *Job) commit() string { return cmp.Or(j.Commit, headSHA) }

// run is the jobs of all attempts of a workflow run, the first of which has its id.
type run []*Job

func (r run) attempt() int { return r[len(r)-1].Attempt }

// latest gives the jobs of the latest attempt.
func (r run) latest() run {
	return r[slices.IndexFunc(r, func(job *Job) bool { return job.Attempt == r.attempt() }):]
}

// conclusion is empty until the run has ended.
func (r run) conclusion() string {
	has := func(is func(*Job) bool) bool { return slices.ContainsFunc(r.latest(), is) }
	switch {
	case r.status() != StatusCompleted:
		return ""
	case has(func(job *Job) bool { return job.isStranded || job.annotation == cancelledByPerson }):
		return ConclusionCancelled
	case has(func(job *Job) bool { return job.Conclusion == ConclusionFailure }):
		return ConclusionFailure
	case has((*Job).hasFailed):
		return ConclusionCancelled
	default:
		return ConclusionSuccess
	}
}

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
	repository := repositoryJSON(j.Repository)
	return withLinks(fmt.Sprintf("%srepos/%s/actions/runs/%d", apiBase, j.Repository, j.ID), object{
		"id": j.ID, "node_id": j.guid, "run_number": 1, "workflow_id": 1, "display_title": j.name(),
		"path":  ".github/workflows/ci.yml",
		"event": "push", "status": r.status(), "conclusion": orNull(r.conclusion()), "created_at": j.Created,
		"updated_at": slices.MaxFunc(times, time.Time.Compare), "run_attempt": r.attempt(),
		"head_branch": j.branch(), "head_sha": j.commit(), "head_commit": nil, "pull_requests": []object{},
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
	job := cmp.Or(s.jobs[pathID(c)], s.carried[pathID(c)])
	if job != nil && strings.EqualFold(job.Repository, c.scope) {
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

// runsIn gives a repository's runs, the newest first.
func (s *Server) runsIn(repository string) (runs []run) {
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(s.runs))) {
		if strings.EqualFold(s.runs[id][0].Repository, repository) {
			runs = append(runs, s.runs[id])
		}
	}
	return runs
}

func (s *Server) runIn(c call) run {
	if found := s.runs[pathID(c)]; found != nil && strings.EqualFold(found[0].Repository, c.scope) {
		return found
	}
	return nil
}

func (s *Server) getRun(c call) reply {
	if found := s.runIn(c); found != nil {
		return reply{http.StatusOK, found.restJSON()}
	}
	return notFound()
}

func (s *Server) listRunJobs(c call) reply {
	found := s.runIn(c)
	if found == nil {
		return notFound()
	}
	listed := slices.DeleteFunc(slices.Clone(found), func(job *Job) bool {
		return job.Status == statusBlocked || job.Attempt != found.attempt() && c.URL.Query().Get("filter") != "all"
	})
	return paged(c, "jobs", listed, (*Job).restJSON)
}

// listRuns also serves for one workflow, since each repository has only one.
func (s *Server) listRuns(c call) reply {
	const filteredLimit = 1000
	status, branch := c.URL.Query().Get("status"), c.URL.Query().Get("branch")
	listed := slices.DeleteFunc(s.runsIn(c.scope), func(r run) bool {
		return status != "" && status != r.status() && status != r.conclusion() ||
			branch != "" && branch != r[0].branch()
	})
	return paged(c, "workflow_runs", listed[:min(len(listed), filteredLimit)], run.restJSON)
}

// listRepositories has those of an organization that have had a run, the one with the newest first.
func (s *Server) listRepositories(c call) reply {
	var names []string
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(s.runs))) {
		name := s.runs[id][0].Repository
		if strings.HasPrefix(strings.ToLower(name), c.scope+"/") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	page, _ := paged(c, "repositories", names, repositoryJSON).body.(object)
	return reply{http.StatusOK, page["repositories"]}
}
