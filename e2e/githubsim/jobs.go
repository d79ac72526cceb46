package githubsim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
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

// The conclusions of a job.
const (
	ConclusionSuccess   = "success"
	ConclusionFailure   = "failure"
	ConclusionCancelled = "cancelled"
	ConclusionSkipped   = "skipped"
)

// Job is a workflow job.
type Job struct {
	Repository string
	Labels     []string
	// Name defaults to one with the job's id.
	Name string
	// Group, if set, is the runner group that the job asks for. No event or reply shows it.
	Group string
	// Run is the id of the run's first job. Left at zero, the job gets a run of its own.
	Run int64
	// Steps are shell scripts, or what Uses gives. Only the real agent runs them.
	Steps []string
	// Duration, unless it is zero, adds a last step that takes this long.
	Duration time.Duration
	// Container and Service are the images of the job's container and of a service beside it.
	Container, Service string
	// ServicePort, if set, is a port that the service publishes, such as 8080:80.
	ServicePort string
	// ContainerStep, if set, is the image of an action that is run as that last step.
	ContainerStep string
	// IsOfGitHubCom tells its actions that they run for github.com. Only there do they use the results service.
	IsOfGitHubCom bool
	// NeedsApproval holds the job until Approve.
	NeedsApproval bool
	// OnlyOn, if set, is the start of the name of the runner that must take it.
	OnlyOn string
	// Commit and Branch are those of its run, and have defaults.
	Commit, Branch string
	// Needs are the ids of earlier jobs of its run. It is skipped unless they succeed, or runs and fails if it IsGate.
	Needs  []int64
	IsGate bool
	// Matrix, if set, names the jobs of its run that are cancelled when one of them fails.
	Matrix string
	// Fails has it end as a failure of its own, and IsCalled makes it part of a reusable workflow.
	Fails, IsCalled bool

	// First is the id that the job had in its run's first attempt.
	First   int64
	Attempt int

	ID                        int64
	Status, Conclusion        string
	Runner                    string
	Created, Started, Stopped time.Time
	// Worked is true once the agent has come to the last step, or has given up.
	// Error holds the errors that it reported.
	Worked     bool
	Error, Log string
	// Killed is true if the runner went away, or was signalled, during the job.
	Killed bool
	// Acquired is when the agent fetched the job, which it then announces. Removed is when its runner was, mid-job.
	Acquired, Removed time.Time
	// Assigned is when it last became a scale set's demand.
	Assigned time.Time

	guid string
	// asQueued is the job before anything had happened to it, and annotation says what has cancelled it.
	asQueued        *Job
	annotation      string
	runner          *Runner
	set             *ScaleSet
	isAssigned      bool
	isCancelled     bool
	isStranded      bool
	updated         time.Time
	heldToItsEnd    bool
	release         func()
	released, ended chan struct{}
}

func (j *Job) name() string { return cmp.Or(j.Name, "build "+strconv.FormatInt(j.ID, 10)) }

// Queue adds a job and returns its id.
func (s *Server) Queue(wanted Job) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted.ID, wanted.Created, wanted.Attempt = s.newID(), cmp.Or(wanted.Created, time.Now()), 1
	wanted.First, wanted.Repository = wanted.ID, s.presentName(wanted.Repository)
	job := s.add(wanted)
	if job.NeedsApproval {
		job.Status = StatusWaiting
		s.deliver("queued", job)
		s.deliver("waiting", job)
	} else {
		job.Status = statusBlocked
		s.advance(job.runID())
	}
	return job.ID
}

func (s *Server) add(wanted Job) *Job {
	job := wanted
	job.asQueued, job.guid = &wanted, uuid.NewString()
	job.released, job.ended = make(chan struct{}), make(chan struct{})
	job.release = sync.OnceFunc(func() { close(job.released) })
	s.jobs[job.ID], s.runs[job.runID()] = &job, append(s.runs[job.runID()], &job)
	return &job
}

// Approve queues a job that needed approval.
func (s *Server) Approve(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[id].updated = time.Now()
	s.enqueue(s.jobs[id])
}

// Strand ends a queued job's run without an event. The job needs no runner, but reads as queued for good.
func (s *Server) Strand(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[id].isStranded = true
	s.queue = slices.DeleteFunc(s.queue, func(queued *Job) bool { return queued.ID == id })
}

func (s *Server) enqueue(job *Job) {
	job.Status, s.queue = StatusQueued, append(s.queue, job)
	s.deliver("queued", job)
	s.dispatch()
}

// Finish lets a running job's last step end, or cancels a job that has not started. It returns when the job is over.
func (s *Server) Finish(id int64) {
	s.stop(id, func(job *Job) { job.release() })
}

// Cancel cancels a job as a user would. It returns when the job is over.
func (s *Server) Cancel(id int64) {
	s.stop(id, func(job *Job) { s.cancel(job, cancelledByPerson) })
}

func (s *Server) stop(id int64, stopRunning func(*Job)) {
	s.mu.Lock()
	job := s.jobs[id]
	if job.Status == StatusRunning {
		stopRunning(job)
	} else {
		s.cancel(job, cancelledByPerson)
	}
	s.mu.Unlock()
	select {
	case <-job.ended:
	case <-time.After(2 * time.Minute): // The caller finds that it is not over.
	}
}

func (s *Server) end(job *Job, conclusion string) {
	job.Status, job.Conclusion, job.Stopped = StatusCompleted, conclusion, time.Now()
	delete(s.running, job.guid)
	close(job.ended)
	s.deliver("completed", job)
	s.notify("JobCompleted", job)
	s.failFast(job)
	s.advance(job.runID())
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
	s.startJobs()
	s.offerToSets()
	if len(s.sets) > 0 {
		s.startJobs()
	}
}

func (s *Server) startJobs() {
	for _, runner := range s.runners {
		if runner.session == nil || runner.Busy || runner.isDeaf || s.isTooOld(runner) {
			continue
		}
		if i := slices.IndexFunc(s.queue, func(job *Job) bool { return s.qualifies(runner, job) }); i >= 0 {
			job := s.queue[i]
			s.queue = slices.Delete(s.queue, i, i+1)
			job.Status, job.Runner, job.Started, job.runner = StatusRunning, runner.Name, time.Now(), runner
			runner.Busy, runner.job, s.running[job.guid] = true, job, job
			s.send(runner, MessageJob,
				object{"runner_request_id": job.guid, "run_service_url": runner.session.base + "/run/"})
			s.deliver("in_progress", job)
			s.notify("JobStarted", job)
		}
	}
}

func (s *Server) qualifies(runner *Runner, job *Job) bool {
	if runner.set != nil || job.set != nil {
		return runner.set == job.set && job.isAssigned && strings.HasPrefix(runner.Name, job.OnlyOn)
	}
	return s.matches(runner, job)
}

func (s *Server) matches(runner *Runner, job *Job) bool {
	repository := strings.ToLower(job.Repository)
	owner, _, _ := strings.Cut(repository, "/")
	inScope := runner.Scope == repository || runner.Scope == owner ||
		runner.Scope == "enterprises/"+s.settings.Enterprise
	if group := s.group(runner.Scope, runner.Group); group != nil && !slices.Contains(group.Repositories, repository) {
		return false
	}
	return inScope && strings.HasPrefix(runner.Name, job.OnlyOn) &&
		(job.Group == "" || strings.EqualFold(job.Group, cmp.Or(runner.Group, "Default"))) &&
		!slices.ContainsFunc(job.Labels, func(wanted string) bool {
			return !slices.ContainsFunc(runner.Labels, func(label string) bool {
				return strings.EqualFold(label, wanted)
			})
		})
}
