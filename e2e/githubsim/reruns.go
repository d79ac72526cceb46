package githubsim

import (
	"net/http"
	"slices"
	"time"
)

// The annotations by which GitHub says what has cancelled a job.
const (
	cancelledByPerson = "The run was canceled by @octocat."
	cancelledByMatrix = `The strategy configuration was canceled because "build" failed`
)

// statusBlocked is that of a job whose needs have not ended. GitHub does not list such a job.
const statusBlocked = "blocked"

func (s *Server) routeReruns() {
	s.route("POST", "/repos/{owner}/{repo}/actions/jobs/{id}/rerun", s.needing("actions", "write", s.rerunJob))
	s.route("POST", "/repos/{owner}/{repo}/actions/runs/{id}/rerun-failed-jobs",
		s.needing("actions", "write", s.rerunFailedJobs))
}

func (s *Server) rerunJob(c call) reply {
	job := s.jobIn(c)
	if job == nil {
		return notFound()
	}
	switch r := s.runs[job.runID()]; {
	case r.status() != StatusCompleted:
		return refusal(http.StatusForbidden, "The workflow run containing this job is already running")
	case job.Attempt != r.attempt():
		return refusal(http.StatusForbidden, "Only jobs from the current attempt can be re-run")
	case job.IsCalled:
		return refusal(http.StatusForbidden, "Jobs in this workflow run cannot be re-run")
	default:
		return s.rerun(r, func(other *Job) bool { return other == job })
	}
}

func (s *Server) rerunFailedJobs(c call) reply {
	switch r := s.runIn(c); {
	case r == nil:
		return notFound()
	case r.status() != StatusCompleted:
		return refusal(http.StatusForbidden, "This workflow is already running")
	case !slices.ContainsFunc(r.latest(), (*Job).hasFailed):
		return refusal(http.StatusForbidden, "This workflow run cannot be retried")
	default:
		return s.rerun(r, (*Job).hasFailed)
	}
}

// RerunFailed repeats the failed jobs of a run that has ended, as a person would.
func (s *Server) RerunFailed(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rerun(s.runs[id], (*Job).hasFailed)
}

func (j *Job) hasFailed() bool {
	return j.Conclusion == ConclusionFailure || j.Conclusion == ConclusionCancelled
}

// rerun starts an attempt with the chosen jobs and those that need them. It lists the others again, with new ids.
func (s *Server) rerun(r run, isChosen func(*Job) bool) reply {
	const mostReruns, days = 50, 30
	if r.attempt() > mostReruns || time.Since(r[0].Created) > days*day {
		return refusal(http.StatusForbidden, "Unable to retry this workflow run")
	}
	repeated := map[int64]bool{}
	for _, job := range r.latest() { // A job comes after those that it needs.
		next := *job
		next.ID, next.Run, next.Attempt, next.Created = s.newID(), job.runID(), job.Attempt+1, time.Now()
		if !isChosen(job) && !slices.ContainsFunc(job.Needs, func(id int64) bool { return repeated[id] }) {
			s.carried[next.ID], s.runs[next.Run] = &next, append(s.runs[next.Run], &next)
			continue
		}
		repeated[job.First] = true
		again := *job.asQueued
		again.ID, again.Run, again.Attempt, again.Created = next.ID, next.Run, next.Attempt, next.Created
		again.Repository, again.Name = r[0].Repository, job.name()
		s.add(again).Status = statusBlocked
	}
	s.advance(r[0].runID())
	return reply{http.StatusCreated, object{}}
}

// advance queues or skips each job of a run whose needs have ended.
func (s *Server) advance(id int64) {
	jobs := s.runs[id].latest()
	for _, job := range jobs {
		isDue, isClear := job.Status == statusBlocked, true
		for _, other := range jobs {
			if slices.Contains(job.Needs, other.First) {
				isDue = isDue && other.Status == StatusCompleted
				isClear = isClear && other.Conclusion == ConclusionSuccess
			}
		}
		switch {
		case !isDue:
		case len(job.Needs) == 0:
			s.enqueue(job)
		case isClear || job.IsGate:
			job.Created, job.Fails = time.Now(), job.Fails || !isClear
			s.enqueue(job)
		default:
			s.end(job, ConclusionSkipped)
		}
	}
}

// failFast cancels the rest of a failed job's matrix.
func (s *Server) failFast(failed *Job) {
	for _, job := range s.runs[failed.runID()].latest() {
		if failed.Conclusion == ConclusionFailure && failed.Matrix != "" && job.Matrix == failed.Matrix {
			s.cancel(job, cancelledByMatrix)
		}
	}
}

// CancelRun cancels all of a run's jobs, as a person would. It does not wait for them.
func (s *Server) CancelRun(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, job := range slices.Backward(s.runs[id].latest()) {
		s.cancel(job, cancelledByPerson)
	}
}

func (s *Server) cancel(job *Job, why string) {
	if job.Status == StatusCompleted || job.isCancelled {
		return
	}
	switch job.isCancelled, job.annotation = true, why; {
	case job.Status != StatusRunning:
		s.queue = slices.DeleteFunc(s.queue, func(queued *Job) bool { return queued == job })
		s.end(job, ConclusionCancelled)
	case job.runner.session == nil:
		s.abandon(job, ConclusionCancelled)
	default:
		s.send(job.runner, MessageCancel, object{"jobId": job.guid, "timeout": "00:05:00"})
	}
}

// RunResult is the latest attempt of a run, and its conclusion if that has ended.
func (s *Server) RunResult(id int64) (attempt int, conclusion string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[id].attempt(), s.runs[id].conclusion()
}
