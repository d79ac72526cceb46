// Package history keeps what users need to know of jobs, in ConfigMaps beside each pool: its queue, and how its jobs
// ended. A team can edit those, so whoever shows their text must treat it as untrusted.
package history

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Job is what is known of one job. Any field may be missing. The JSON form is stored in clusters.
type Job struct {
	// ID is the one in the job's link. A scale set tells only of the run.
	ID         int64  `json:"id,omitempty"`
	Run        int64  `json:"run,omitempty"`
	Repository string `json:"repo,omitempty"`
	Workflow   string `json:"workflow,omitempty"`
	Name       string `json:"name,omitempty"`
	URL        string `json:"url,omitempty"`

	Runner string `json:"runner,omitempty"`
	// IsReused is true if the runner takes many jobs.
	IsReused bool `json:"reused,omitempty"`
	// IsRunnerSpared is true if the job was killed in a pod of its own, so that its runner may take more.
	IsRunnerSpared bool   `json:"spared,omitempty"`
	Pod            string `json:"pod,omitempty"`
	Node           string `json:"node,omitempty"`

	QueuedAt  time.Time `json:"queued,omitzero"`
	StartedAt time.Time `json:"started,omitzero"`
	EndedAt   time.Time `json:"ended,omitzero"`
	// These three are the pod's.
	CreatedAt time.Time `json:"created,omitzero"`
	UngatedAt time.Time `json:"released,omitzero"`
	BoundAt   time.Time `json:"bound,omitzero"`

	// Result is GitHub's conclusion.
	Result string `json:"result,omitempty"`
	Failure
	Rerun Rerun `json:"rerun,omitzero"`
}

// ResultSuccess is the Result of a job that succeeded.
const ResultSuccess = "success"

// Failure is an ending that is the platform's fault. The zero value is none.
type Failure struct {
	Cause  Cause  `json:"cause,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Cause is the kind of a Failure. Its values are stored, and label a metric.
type Cause string

// The causes.
const (
	OutOfMemory      Cause = "OutOfMemory"
	Evicted          Cause = "Evicted"
	NodeLost         Cause = "NodeLost"
	Preempted        Cause = "Preempted"
	SpotInterruption Cause = "SpotInterruption"
	WaitLimit        Cause = "WaitLimit"
	Forced           Cause = "Forced"
	Unregistered     Cause = "Unregistered"
)

// Causes lists them all.
func Causes() []Cause {
	return []Cause{OutOfMemory, Evicted, NodeLost, Preempted, SpotInterruption, WaitLimit, Forced, Unregistered}
}

// maxText bounds each text that has no tighter limit.
const maxText = 400

// FromGitHub is what an event, a poll or a notice says of a job.
func FromGitHub(j job.Job) Job {
	return Job{
		ID: j.ID, Run: j.RunID, Repository: redact.Name(j.Repository, maxText), Workflow: j.Workflow,
		Name: j.Name, URL: redact.Name(j.URL, maxText), Runner: redact.Name(j.RunnerName, maxText),
		QueuedAt: Second(j.CreatedAt), StartedAt: Second(j.StartedAt), EndedAt: Second(j.EndedAt),
		Result: redact.Name(j.Conclusion, job.MaxName),
	}
}

// FromPod is what a runner's pod says of its job.
func FromPod(pod *corev1.Pod, runnerName string) Job {
	j := Job{
		Runner: runnerName, Pod: pod.Name, Node: pod.Spec.NodeName, CreatedAt: Second(pod.CreationTimestamp.Time),
		UngatedAt: Second(runnerpod.UngatedAt(pod)), BoundAt: Second(runnerpod.BoundAt(pod)),
	}
	if _, exit := runnerpod.Exit(pod); exit != nil {
		j.EndedAt = Second(exit.FinishedAt.Time)
	}
	return j
}

// Second gives a time the form that it has once stored, so that jobs can be compared with ==.
func Second(at time.Time) time.Time { return at.Truncate(time.Second).UTC() }

// Or fills in what the job lacks from another witness of it.
func (j Job) Or(other Job) Job {
	j = Job{
		cmp.Or(j.ID, other.ID), cmp.Or(j.Run, other.Run), cmp.Or(j.Repository, other.Repository),
		cmp.Or(j.Workflow, other.Workflow), cmp.Or(j.Name, other.Name), cmp.Or(j.URL, other.URL),
		cmp.Or(j.Runner, other.Runner), j.IsReused || other.IsReused, j.IsRunnerSpared || other.IsRunnerSpared,
		cmp.Or(j.Pod, other.Pod), cmp.Or(j.Node, other.Node),
		cmp.Or(j.QueuedAt, other.QueuedAt), cmp.Or(j.StartedAt, other.StartedAt), cmp.Or(j.EndedAt, other.EndedAt),
		cmp.Or(j.CreatedAt, other.CreatedAt), cmp.Or(j.UngatedAt, other.UngatedAt), cmp.Or(j.BoundAt, other.BoundAt),
		cmp.Or(j.Result, other.Result), cmp.Or(j.Failure, other.Failure), cmp.Or(j.Rerun, other.Rerun),
	}
	if j.Result == ResultSuccess { // It got to its end within the grace period.
		j.Failure = Failure{}
	}
	return j
}

// Is reports whether both tell of the same job.
func (j Job) Is(other Job) bool {
	switch {
	case j.ID != 0 && other.ID != 0:
		return j.ID == other.ID
	case j.Runner == "" || j.Runner != other.Runner:
		return false
	case !j.IsReused && !other.IsReused, j.StartedAt.Equal(other.StartedAt) && j.EndedAt.Equal(other.EndedAt):
		return true
	case j.IsRunnerSpared || other.IsRunnerSpared: // A runner has one job at a time.
		return j.start().Before(other.EndedAt) && other.start().Before(j.EndedAt)
	default: // A runner is killed only once.
		return j.Cause != "" && other.Cause != ""
	}
}

func (j Job) start() time.Time { return cmp.Or(j.StartedAt, j.EndedAt) }
