package githubsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// CheckRun is one that an App has made.
type CheckRun struct {
	Name       string `json:"name"`
	Commit     string `json:"head_sha"`
	ExternalID string `json:"external_id"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
	Output     struct {
		Title   string `json:"title"`
		Summary string `json:"summary"`
	} `json:"output"`

	ID         int64  `json:"-"`
	Repository string `json:"-"`
	// Writes counts its making and its updates.
	Writes int `json:"-"`

	app     *App
	created time.Time
}

func (s *Server) routeChecks() {
	const repository = "/repos/{owner}/{repo}"
	s.route("POST", repository+"/check-runs", s.needing("checks", "write", s.createCheckRun))
	s.route("PATCH", repository+"/check-runs/{id}", s.needing("checks", "write", s.updateCheckRun))
	s.route("GET", repository+"/commits/{ref}/check-runs", s.needing("checks", "read", s.listCheckRuns))
	s.route("GET", repository+"/check-runs/{id}/annotations", s.needing("checks", "read", s.listAnnotations))
}

// CheckRuns are all that Apps have made, oldest first.
func (s *Server) CheckRuns() []CheckRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.checks)
}

func (s *Server) createCheckRun(c call) reply {
	check := CheckRun{ID: s.newID(), Repository: c.scope, Status: StatusQueued, app: s.appOf(c), created: time.Now()}
	if refused := s.readCheckRun(c, &check); refused.status != 0 {
		return refused
	}
	s.checks = append(s.checks, check)
	return reply{http.StatusCreated, check.restJSON()}
}

func (s *Server) updateCheckRun(c call) reply {
	i := slices.IndexFunc(s.checks, func(k CheckRun) bool { return k.ID == pathID(c) && k.Repository == c.scope })
	if i < 0 {
		return notFound()
	}
	check := s.checks[i]
	if refused := s.readCheckRun(c, &check); refused.status != 0 {
		return refused
	}
	s.checks[i] = check
	return reply{http.StatusOK, check.restJSON()}
}

func (s *Server) appOf(c call) *App { return s.accounts[c.Header.Get("Authorization")].app }

// readCheckRun applies a request's body, and returns the zero reply if GitHub would take the result.
func (s *Server) readCheckRun(c call, check *CheckRun) reply {
	const maxSummary = 65535
	conclusions := strings.Fields("action_required cancelled failure neutral success skipped timed_out")
	invalid := func(what string) reply { return refusal(http.StatusUnprocessableEntity, "Invalid request: "+what) }
	switch err := json.NewDecoder(c.Body).Decode(check); {
	case s.appOf(c) == nil:
		return refusal(http.StatusForbidden, "You must authenticate via a GitHub App.")
	case s.appOf(c) != check.app:
		return refusal(http.StatusForbidden, "Invalid app_id: the check run can only be modified by its App.")
	case err != nil, check.Name == "":
		return invalid("name")
	case !slices.ContainsFunc(s.runsIn(c.scope), func(r run) bool { return r[0].commit() == check.Commit }):
		return refusal(http.StatusUnprocessableEntity, "No commit found for SHA: "+check.Commit)
	case (check.Status == StatusCompleted || check.Conclusion != "") && !slices.Contains(conclusions, check.Conclusion):
		return invalid("conclusion")
	case (check.Output.Title == "") != (check.Output.Summary == ""),
		utf8.RuneCountInString(check.Output.Summary) > maxSummary:
		return invalid("output")
	}
	if check.Writes++; check.Conclusion != "" {
		check.Status = StatusCompleted
	}
	return reply{}
}

func (k CheckRun) restJSON() object {
	address := fmt.Sprintf("%srepos/%s/check-runs/%d", apiBase, k.Repository, k.ID)
	var completed time.Time
	if k.Status == StatusCompleted {
		completed = k.created
	}
	return object{
		"id": k.ID, "node_id": "CR_1", "name": k.Name, "head_sha": k.Commit, "external_id": k.ExternalID,
		"status": k.Status, "conclusion": orNull(k.Conclusion), "started_at": k.created,
		"completed_at": orNull(completed), "url": address, "details_url": nil,
		"html_url":    fmt.Sprintf("%s%s/runs/%d", webBase, k.Repository, k.ID),
		"check_suite": object{"id": 1}, "app": nil, "pull_requests": []object{},
		"output": object{
			"title": orNull(k.Output.Title), "summary": orNull(k.Output.Summary), "text": nil, "annotations_count": 0,
			"annotations_url": address + "/annotations",
		},
	}
}

// listCheckRuns leaves out the jobs' own. Unless it is asked for all, it has only the latest of each name.
func (s *Server) listCheckRuns(c call) reply {
	var listed []CheckRun
	query := c.URL.Query()
	for _, k := range slices.Backward(s.checks) {
		isHidden := query.Get("filter") != "all" &&
			slices.ContainsFunc(listed, func(later CheckRun) bool { return later.Name == k.Name })
		if k.Repository == c.scope && k.Commit == c.PathValue("ref") && !isHidden &&
			k.Name == cmp.Or(query.Get("check_name"), k.Name) {
			listed = append(listed, k)
		}
	}
	return paged(c, "check_runs", listed, CheckRun.restJSON)
}

// listAnnotations is for a job, whose id is also that of its check run.
func (s *Server) listAnnotations(c call) reply {
	job := s.jobIn(c)
	if job == nil {
		return notFound()
	}
	annotations := []object{}
	for _, message := range []string{job.annotation, job.Error} {
		if message != "" {
			annotations = append(annotations, object{
				"path": ".github", "blob_href": webBase + job.Repository, "start_line": 1, "end_line": 1,
				"start_column": nil, "end_column": nil, "annotation_level": "failure", "title": "", "message": message,
				"raw_details": "",
			})
		}
	}
	return reply{http.StatusOK, annotations}
}
