package githubsim

import (
	"io"
	"net/http"
	"strings"
	"time"
)

// Completion is an agent's report of a job.
type Completion struct {
	JobID string `json:"jobId"`
	// Conclusion is succeeded, failed or canceled.
	Conclusion  string       `json:"conclusion"`
	StepResults []StepResult `json:"stepResults"`
	Annotations []Annotation `json:"annotations"`
}

// StepResult is an agent's report of a step.
type StepResult struct {
	Annotations []Annotation `json:"annotations"`
}

// Annotation is an error or a warning that a job logged.
type Annotation struct {
	Message string `json:"message"`
}

func (s *Server) routeRunService() {
	s.mux.HandleFunc("POST /run/acquirejob", handle(s, s.acquireJob))
	s.mux.HandleFunc("POST /run/renewjob", handle(s, s.renewJob))
	s.mux.HandleFunc("POST /run/completejob", handle(s, s.completeJob))
	s.mux.HandleFunc("POST /twirp/", handle(s, s.acceptResults))
	s.mux.HandleFunc("PUT /log/{job}", s.storeLog)
	s.mux.HandleFunc("PUT "+artifactPath, s.storeLog) // It names no job, so nothing is kept.
	s.mux.HandleFunc("GET /hold/{job}", s.hold)
	s.mux.Handle("GET "+issuerPath+"/.well-known/jwks", Issuer{})
}

func jobNotFound() reply {
	return reply{http.StatusNotFound, object{"source": "actions-run-service", "statusCode": http.StatusNotFound}}
}

func (s *Server) acquireJob(r *http.Request, request struct{ JobMessageID string }) reply {
	job := s.running[request.JobMessageID]
	if job == nil || job.runner != s.caller(r) {
		return jobNotFound()
	}
	job.Acquired = time.Now()
	return reply{http.StatusOK, job.message(baseOf(r))}
}

func (s *Server) renewJob(_ *http.Request, request struct{ JobID string }) reply {
	if s.running[request.JobID] == nil {
		return jobNotFound()
	}
	return reply{http.StatusOK, object{"lockedUntil": time.Now().Add(10 * time.Minute).UTC()}}
}

func (s *Server) completeJob(_ *http.Request, report Completion) reply {
	job := s.running[report.JobID]
	if job == nil {
		return jobNotFound()
	}
	var messages []string
	for _, step := range append(report.StepResults, StepResult{report.Annotations}) {
		for _, annotation := range step.Annotations {
			messages = append(messages, annotation.Message)
		}
	}
	conclusion := map[string]string{
		"succeeded": ConclusionSuccess, "failed": ConclusionFailure, "canceled": ConclusionCancelled,
	}[report.Conclusion]
	// A signalled agent reports a plain failure, so what shows it is a last step that did not get to its end.
	job.Killed = !job.isCancelled && (conclusion == ConclusionCancelled || job.Worked && !job.heldToItsEnd)
	job.Worked, job.Error = true, strings.Join(messages, "\n")
	if job.Fails && conclusion == ConclusionSuccess {
		conclusion = ConclusionFailure
	}
	s.end(job, conclusion)

	runner := job.runner
	if runner.session != nil { // A job can outlast its listener.
		runner.session.messages = nil // A cancellation may have come too late.
	}
	if runner.job, runner.Busy = nil, false; runner.Ephemeral {
		// Its credentials last until it has closed its session.
		// Refused before that, the agent would take its job for cancelled.
		runner.isSpent = true
		s.unlist(runner)
	}
	s.dispatch()
	return reply{http.StatusOK, object{}}
}

// artifactPath has the account and the container that Azure's client looks for.
const artifactPath = "/account/artifacts/zip"

// acceptResults answers every call to the results service. Only the log of a whole job is kept.
func (s *Server) acceptResults(r *http.Request, request struct {
	JobID string `json:"workflow_job_run_backend_id"`
},
) reply {
	if strings.Contains(r.URL.Path, ".ArtifactService/") {
		upload := baseOf(r) + artifactPath
		return reply{http.StatusOK, object{"ok": true, "artifact_id": "7", "signed_upload_url": upload}}
	}
	target := "step"
	if strings.HasSuffix(r.URL.Path, "/GetJobLogsSignedBlobURL") {
		target = request.JobID
	}
	return reply{http.StatusOK, object{"ok": true, "logs_url": baseOf(r) + "/log/" + target}}
}

func (s *Server) storeLog(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if job := s.running[r.PathValue("job")]; job != nil {
		job.Log += string(text)
	}
	w.WriteHeader(http.StatusCreated)
}

// hold is no part of GitHub.
// It stands for a job's work: the last step asks for it, and waits until the job's time is up.
func (s *Server) hold(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	job := s.running[r.PathValue("job")]
	if job != nil {
		job.Worked = true
	}
	s.mu.Unlock()
	if job == nil {
		write(w, notFound())
		return
	}
	var timeUp <-chan time.Time
	if job.Duration != Held {
		timeUp = time.After(job.Duration)
	}
	select {
	case <-timeUp:
	case <-job.released:
	case <-r.Context().Done():
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	job.heldToItsEnd = true
}
