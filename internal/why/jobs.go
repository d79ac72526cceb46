package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/history"
)

// Job is a job as the commands show it. The JSON form is their output, whose fields are only ever added to.
type Job struct {
	Namespace string `json:"namespace"`
	// Kind and Pool are empty for a job that no pool can run.
	Kind       string        `json:"kind"`
	Pool       string        `json:"pool"`
	State      history.State `json:"state"`
	Repository string        `json:"repository"`
	Workflow   string        `json:"workflow"`
	Name       string        `json:"name"`
	URL        string        `json:"url"`
	ID         int64         `json:"id,omitempty"`
	Run        int64         `json:"run,omitempty"`
	Labels     []string      `json:"labels,omitempty"`
	Runner     string        `json:"runner"`
	Pod        string        `json:"pod"`
	Node       string        `json:"node"`
	QueuedAt   time.Time     `json:"queuedAt,omitzero"`
	StartedAt  time.Time     `json:"startedAt,omitzero"`
	EndedAt    time.Time     `json:"endedAt,omitzero"`
	// Each of these is nil if it is not known.
	Queued     *Seconds `json:"queuedSeconds"`
	AtGate     *Seconds `json:"gateSeconds"`
	Scheduling *Seconds `json:"schedulingSeconds"`
	Ran        *Seconds `json:"runSeconds"`
	// Result is GitHub's conclusion. Cause and Detail are set if the platform killed the job.
	Result string        `json:"result"`
	Cause  history.Cause `json:"cause"`
	Detail string        `json:"detail"`

	entry history.Entry
	pool  history.Pool
}

// Seconds is a length of time.
type Seconds int64

// String is a dash for one that is not known.
func (s *Seconds) String() string {
	if s == nil {
		return "-"
	}
	return duration.HumanDuration(time.Duration(*s) * time.Second)
}

func between(from, to time.Time) *Seconds {
	if from.IsZero() || to.IsZero() {
		return nil
	}
	return new(Seconds(max(to.Sub(from), 0) / time.Second))
}

func newJob(pool history.Pool, e history.Entry, now time.Time) *Job {
	job := &Job{
		Namespace: pool.Namespace, Kind: pool.Kind, Pool: pool.Name, State: e.State, Repository: e.Repository,
		Workflow: e.Workflow, Name: e.Name, URL: e.URL, ID: e.ID, Run: e.Run, Labels: e.Labels, Runner: e.Runner,
		Pod: e.Pod, Node: e.Node, QueuedAt: e.QueuedAt, StartedAt: e.StartedAt, EndedAt: e.EndedAt, Result: e.Result,
		Cause: e.Cause, Detail: e.Detail, entry: e, pool: pool,
		Queued: between(e.QueuedAt, e.StartedAt), Ran: between(e.StartedAt, e.EndedAt),
	}
	// What a pod went through before the job came is none of the job's waiting.
	since := func(at time.Time) time.Time {
		if !at.IsZero() && at.Before(e.QueuedAt) {
			return e.QueuedAt
		}
		return at
	}
	job.AtGate = between(since(e.CreatedAt), since(e.ReleasedAt))
	job.Scheduling = between(since(e.ReleasedAt), since(e.BoundAt))
	switch e.State {
	case history.Queued:
		job.Queued = between(e.QueuedAt, now)
	case history.Running:
		job.Ran = between(e.StartedAt, now)
	default:
	}
	if pool.Kind == history.KindNone {
		job.Kind, job.Pool = "", ""
	}
	return job
}

// At is the time of the job's last news.
func (j *Job) At() time.Time { return cmp.Or(j.EndedAt, j.StartedAt, j.QueuedAt) }

// HasFailed is true of a job that has ended badly, by whoever's fault.
func (j *Job) HasFailed() bool {
	return j.Cause != "" || j.Result == "failure" || j.Result == "timed_out"
}

// Ending says in a few words how the job ended, or else its state.
func (j *Job) Ending() string {
	switch {
	case j.Cause != "":
		return string(j.Cause) + ": " + j.Detail
	case j.State == history.Queued && j.Kind == "":
		return "queued, and no pool can run it"
	default:
		return cmp.Or(j.Result, string(j.State))
	}
}

// ReadJobs lists the jobs of a namespace, or of all if it is empty, the latest last.
func ReadJobs(ctx context.Context, cluster client.Reader, namespace string, now time.Time) ([]*Job, error) {
	stored, err := listState(ctx, cluster, namespace, history.LabelValue, history.QueueLabelValue)
	if err != nil {
		return nil, fmt.Errorf("list the pools' history: %w", err)
	}
	view := &View{}
	view.Queues, view.Logs = decode(stored, func(*corev1.ConfigMap) bool { return true })
	return view.jobs(now), nil
}

// jobs has each job once. A queue may lag behind the history, or be the first to know a job's id.
func (v *View) jobs(now time.Time) []*Job {
	type runner struct{ namespace, name string }
	type link struct {
		repository string
		id         int64
	}
	var (
		count    int
		onRunner = map[runner][]int{}
	)
	for _, log := range v.Logs {
		count += len(log.Jobs)
	}
	all, byID := make([]*Job, 0, count), make(map[link]bool, count)
	for _, log := range v.Logs {
		for _, job := range log.Jobs {
			key := runner{log.Pool.Namespace, job.Runner}
			onRunner[key], byID[link{job.Repository, job.ID}] = append(onRunner[key], len(all)), job.ID != 0
			all = append(all, newJob(log.Pool, history.Entry{Job: job, State: history.Ended}, now))
		}
	}
	for _, queue := range v.Queues {
		for _, entry := range queue.Jobs {
			earlier := onRunner[runner{queue.Pool.Namespace, entry.Runner}]
			if i := slices.IndexFunc(earlier, func(i int) bool { return all[i].entry.Is(entry.Job) }); i >= 0 {
				ended := all[earlier[i]]
				ended.entry.Job = ended.entry.Or(entry.Job)
				all[earlier[i]] = newJob(ended.pool, ended.entry, now)
			} else if !byID[link{entry.Repository, entry.ID}] {
				all = append(all, newJob(queue.Pool, entry, now))
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *Job) int { return a.At().Compare(b.At()) })
	return all
}
