package githubsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ask makes a call about acme/app, and gives the status and the body.
func ask(s *Server, token, method, path, body string) (int, string) {
	request, recorder := httptest.NewRequest(method, "/api/v3/repos/acme/app"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("User-Agent", "test")
	s.ServeHTTP(recorder, request)
	return recorder.Code, recorder.Body.String()
}

// conclude ends the queued jobs of those names.
func conclude(s *Server, conclusion string, names ...string) {
	for _, name := range names {
		for _, job := range s.Jobs(StatusQueued) {
			if job.Name == name {
				s.end(s.jobs[job.ID], conclusion)
			}
		}
	}
}

func TestAReRunFollowsGitHubsRules(t *testing.T) {
	s := New()
	token := s.AddToken("acme")
	run := s.Queue(Job{Repository: "acme/app", Name: "lint"})
	build := s.Queue(Job{Repository: "acme/app", Run: run, Name: "linux", Matrix: "build"})
	sibling := s.Queue(Job{Repository: "acme/app", Run: run, Name: "arm", Matrix: "build"})
	s.Queue(Job{Repository: "acme/app", Run: run, Name: "deploy", Needs: []int64{build}})
	one, all := fmt.Sprintf("/actions/jobs/%d/rerun", build), fmt.Sprintf("/actions/runs/%d/rerun-failed-jobs", run)
	expect := func(method, path string, status int, text string) {
		t.Helper()
		got, body := ask(s, token, method, path, "")
		assert.Equal(t, status, got, path)
		assert.Contains(t, body, text, path)
	}
	listed := func(filter string) (jobs []string) {
		var list struct {
			Jobs []struct {
				Name, Conclusion string
				Attempt          int `json:"run_attempt"`
			}
		}
		_, body := ask(s, token, "GET", fmt.Sprintf("/actions/runs/%d/jobs?filter=%s", run, filter), "")
		require.NoError(t, json.Unmarshal([]byte(body), &list))
		for _, job := range list.Jobs {
			jobs = append(jobs, fmt.Sprintf("%d %s %s", job.Attempt, job.Name, job.Conclusion))
		}
		return jobs
	}

	conclude(s, ConclusionFailure, "linux")
	assert.Equal(t, []string{"1 lint ", "1 linux failure", "1 arm cancelled", "1 deploy skipped"}, listed("latest"))
	expect("GET", fmt.Sprintf("/check-runs/%d/annotations", sibling), http.StatusOK, "was canceled because")
	expect("POST", one, http.StatusForbidden, "already running")
	expect("POST", all, http.StatusForbidden, "already running")

	conclude(s, ConclusionSuccess, "lint")
	expect("POST", one, http.StatusCreated, "{}")
	assert.Equal(t, []string{"2 lint success", "2 linux ", "2 arm cancelled"}, listed("latest"))
	conclude(s, ConclusionSuccess, "linux", "deploy")
	expect("POST", one, http.StatusForbidden, "current attempt")

	s.Permit(token, Permissions{"actions": "read"})
	expect("POST", all, http.StatusForbidden, "Resource not accessible by personal access token")
	s.Permit(token, Permissions{"actions": "write"})
	expect("POST", all, http.StatusCreated, "{}")
	conclude(s, ConclusionSuccess, "arm")
	assert.Len(t, listed("all"), 12)
	assert.Len(t, s.Jobs(""), 7)
	expect("GET", fmt.Sprint("/actions/runs/", run), http.StatusOK, `"conclusion":"success"`)
}

func TestOnlyAnAppMakesACheckRunAndOnlyThatAppEditsIt(t *testing.T) {
	s := New()
	s.Queue(Job{Repository: "acme/app"})
	for id, level := range map[string]string{"1": "write", "2": "write", "3": "read"} {
		s.accounts["Bearer "+id] = &account{owners: []string{"acme"}, app: &App{ID: id}, usage: &usage{}, permissions: Permissions{"checks": level}}
	}
	valid := `{"name": "x", "head_sha": "` + headSHA + `", "conclusion": "neutral", "output": {"title": "t", "summary": "s"}}`
	for _, c := range []struct {
		token, body string
		status      int
	}{
		{s.AddToken("acme"), valid, 403}, {"3", valid, 403}, {"1", strings.Replace(valid, headSHA, "abc", 1), 422},
		{"1", strings.Replace(valid, `"conclusion": "neutral"`, `"status": "completed"`, 1), 422},
		{"1", strings.Replace(valid, `"s"`, `"`+strings.Repeat("s", 65536)+`"`, 1), 422}, {"1", valid, 201},
	} {
		status, body := ask(s, c.token, "POST", "/check-runs", c.body)
		assert.Equal(t, c.status, status, body)
	}
	require.Len(t, s.CheckRuns(), 1)
	for token, want := range map[string]int{"1": 200, "2": 403} {
		status, _ := ask(s, token, "PATCH", fmt.Sprint("/check-runs/", s.CheckRuns()[0].ID), `{"output": {"title": "by `+token+`", "summary": "s"}}`)
		assert.Equal(t, want, status)
	}
	_, body := ask(s, "2", "GET", "/commits/"+headSHA+"/check-runs?check_name=x", "")
	assert.Contains(t, body, `"title":"by 1"`)
	assert.Contains(t, body, `"status":"completed"`)
}
