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

// Held is the duration of a job that runs until Finish.
const Held time.Duration = -1

// The statuses of a job.
const (
	StatusWaiting   = "waiting"
	StatusQueued    = "queued"
	StatusRunning   = "in_progress"
	StatusCompleted = "completed"
)

// Job is a workflow job. Each has a run of its own, with the same id.
type Job struct {
	Repository string
	Labels     []string
	Duration   time.Duration
	// NeedsApproval holds the job until Approve.
	NeedsApproval bool
	// OnlyOn, if set, is the start of the name of the runner that must take it.
	OnlyOn string

	ID                        int64
	Status, Conclusion        string
	Runner                    string
	Created, Started, Stopped time.Time
	// Worked is true once the agent has run the job's steps, and Error is what went wrong with them.
	Worked bool
	Error  string
	// Killed is true if the runner went away during the job.
	Killed bool

	runner *Runner
}

// Queue adds a job and returns its id.
func (s *Server) Queue(job Job) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	job.ID, job.Created = s.newID(), time.Now()
	s.jobs[job.ID] = &job
	if job.NeedsApproval {
		job.Status = StatusWaiting
		s.deliver("queued", &job)
		s.deliver("waiting", &job)
	} else {
		s.enqueue(&job)
	}
	return job.ID
}

// Approve queues a job that needed approval.
func (s *Server) Approve(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(s.jobs[id])
}

func (s *Server) enqueue(job *Job) {
	job.Status, s.queue = StatusQueued, append(s.queue, job)
	s.deliver("queued", job)
	s.dispatch()
}

// Finish ends a running job, or cancels one that has not started.
func (s *Server) Finish(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch job := s.jobs[id]; {
	case job.Status == StatusCompleted:
	case job.runner == nil:
		s.queue = slices.DeleteFunc(s.queue, func(queued *Job) bool { return queued == job })
		s.end(job, "cancelled")
	default:
		runner, conclusion := job.runner, "success"
		if job.Error != "" {
			conclusion = "failure"
		}
		s.end(job, conclusion)
		if runner.job, runner.Busy = nil, false; runner.Ephemeral {
			s.unlist(runner)
		}
		s.dispatch()
	}
}

func (s *Server) end(job *Job, conclusion string) {
	job.Status, job.Conclusion, job.Stopped = StatusCompleted, conclusion, time.Now()
	s.deliver("completed", job)
}

// Job is one job as it is now.
func (s *Server) Job(id int64) Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.jobs[id]
}

// Jobs are those with the status, or all if it is empty, oldest first.
func (s *Server) Jobs(status string) (jobs []Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.jobs)) {
		if status == "" || s.jobs[id].Status == status {
			jobs = append(jobs, *s.jobs[id])
		}
	}
	return jobs
}

func (s *Server) dispatch() {
	if len(s.queue) == 0 {
		return
	}
	for _, runner := range s.runners {
		if !runner.Online || runner.Busy || runner.messages == nil {
			continue
		}
		if i := slices.IndexFunc(s.queue, func(job *Job) bool { return s.qualifies(runner, job) }); i >= 0 {
			job := s.queue[i]
			s.queue = slices.Delete(s.queue, i, i+1)
			job.Status, job.Runner, job.Started, job.runner = StatusRunning, runner.Name, time.Now(), runner
			runner.Busy, runner.job = true, job
			runner.send(Message{Job: job.ID})
			s.deliver("in_progress", job)
		}
	}
}

func (s *Server) qualifies(runner *Runner, job *Job) bool {
	repository := strings.ToLower(job.Repository)
	owner, _, _ := strings.Cut(repository, "/")
	inScope := runner.Scope == repository || runner.Scope == owner || runner.Scope == "enterprises/"+s.settings.Enterprise
	if group := s.group(runner.Scope, runner.Group); group != nil && !slices.Contains(group.Repositories, repository) {
		return false
	}
	return inScope && strings.HasPrefix(runner.Name, job.OnlyOn) && !slices.ContainsFunc(job.Labels, func(wanted string) bool {
		return !slices.ContainsFunc(runner.Labels, func(label string) bool { return strings.EqualFold(label, wanted) })
	})
}

type jobJSON struct {
	ID          int64      `json:"id"`
	RunID       int64      `json:"run_id"`
	Status      string     `json:"status"`
	Conclusion  *string    `json:"conclusion"`
	Labels      []string   `json:"labels"`
	RunnerName  *string    `json:"runner_name"`
	HTMLURL     string     `json:"html_url"`
	CreatedAt   time.Time  `json:"created_at"`
	StartedAt   time.Time  `json:"started_at"`
	CompletedAt *time.Time `json:"completed_at"`
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func (j *Job) wire() jobJSON {
	return jobJSON{
		ID: j.ID, RunID: j.ID, Status: j.Status, Conclusion: orNull(j.Conclusion), Labels: j.Labels, RunnerName: orNull(j.Runner),
		HTMLURL: fmt.Sprintf("https://github.example/%s/actions/runs/%d/job/%d", j.Repository, j.ID, j.ID),
		// started_at is filled in while the job is still queued.
		CreatedAt: j.Created, StartedAt: cmp.Or(j.Started, j.Created), CompletedAt: orNull(j.Stopped),
	}
}

func (s *Server) jobIn(c call) *Job {
	if job := s.jobs[pathID(c)]; job != nil && strings.EqualFold(job.Repository, c.scope) {
		return job
	}
	return nil
}

func (s *Server) getJob(c call) reply {
	if job := s.jobIn(c); job != nil {
		return reply{http.StatusOK, job.wire()}
	}
	return refusal(http.StatusNotFound, "Not Found")
}

func (s *Server) listRunJobs(c call) reply {
	if job := s.jobIn(c); job != nil {
		return paged(c, "jobs", []jobJSON{job.wire()})
	}
	return refusal(http.StatusNotFound, "Not Found")
}

func (s *Server) listRuns(c call) reply {
	type runJSON struct {
		ID     int64  `json:"id"`
		Status string `json:"status"`
	}
	const filteredLimit = 1000
	var runs []runJSON
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(s.jobs))) {
		if job := s.jobs[id]; strings.EqualFold(job.Repository, c.scope) && job.Status == c.URL.Query().Get("status") && len(runs) < filteredLimit {
			runs = append(runs, runJSON{id, job.Status})
		}
	}
	return paged(c, "workflow_runs", runs)
}
