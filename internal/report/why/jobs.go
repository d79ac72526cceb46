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

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/inventory"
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
	// Attempt and Rerun are set for a killed job of a pool with re-runs. Attempt is also set for what ran in its place.
	Attempt int             `json:"attempt,omitempty"`
	Rerun   history.Outcome `json:"rerun,omitempty"`

	// SchedulingFrom is when the time in Scheduling began.
	SchedulingFrom time.Time `json:"-"`

	// origin is set only for a job that is to be explained.
	origin *origin
}

// origin is a job as it was published, and how many came before it in its queue.
type origin struct {
	view.Listed
	ahead int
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

func newJob(e view.Listed, now time.Time) *Job {
	job := &Job{
		Namespace: e.Pool.Namespace, Kind: e.Pool.Kind, Pool: e.Pool.Name, State: e.State, Repository: e.Repository,
		Workflow: e.Workflow, Name: e.Name, URL: e.URL, ID: e.ID, Run: e.Run, Labels: e.Labels, Runner: e.Runner,
		Pod: e.Pod, Node: e.Node, QueuedAt: e.QueuedAt, StartedAt: e.StartedAt, EndedAt: e.EndedAt, Result: e.Result,
		Cause: e.Cause, Detail: e.Detail, Attempt: e.Rerun.Attempt, Rerun: e.Rerun.Outcome,
		Queued: between(e.QueuedAt, e.StartedAt), Ran: between(e.StartedAt, e.EndedAt),
	}
	// What a pod went through before the job came is none of the job's waiting.
	since := func(at time.Time) time.Time {
		if !at.IsZero() && at.Before(e.QueuedAt) {
			return e.QueuedAt
		}
		return at
	}
	job.AtGate = between(since(e.CreatedAt), since(e.UngatedAt))
	job.SchedulingFrom, job.Scheduling = since(e.UngatedAt), between(since(e.UngatedAt), since(e.BoundAt))
	switch e.State {
	case history.Queued:
		job.Queued = between(e.QueuedAt, now)
	case history.Running:
		job.Ran = between(e.StartedAt, now)
	default:
	}
	if e.Pool.Kind == history.KindNone {
		job.Kind, job.Pool = "", ""
	}
	return job
}

// At is the time of the job's last news.
func (j *Job) At() time.Time { return cmp.Or(j.EndedAt, j.StartedAt, j.QueuedAt) }

// PoolKey has no kind for a job that no pool can run.
func (j *Job) PoolKey() poolkey.Pool {
	return poolkey.Pool{Kind: j.Kind, Namespace: j.Namespace, Name: j.Pool}
}

// Title is the job's name, after its workflow's. It is empty if neither is known.
func (j *Job) Title() string {
	if j.Workflow == "" {
		return j.Name
	}
	return j.Workflow + " / " + j.Name
}

// HasFailed is true of a job that has ended badly, by whoever's fault.
func (j *Job) HasFailed() bool {
	return j.Cause != "" || j.Result == "failure" || j.Result == "timed_out"
}

// Ending says in a few words how the job ended, or else its state.
func (j *Job) Ending() string {
	switch {
	case j.Cause != "":
		return string(j.Cause) + ": " + j.Detail + j.attemptNote()
	case j.State == history.Queued && j.Kind == "":
		return "queued, and no pool can run it"
	default:
		return cmp.Or(j.Result, string(j.State)) + j.attemptNote()
	}
}

// ReadJobs lists the wanted jobs of a namespace, or of all if it is empty, the latest last.
func ReadJobs(
	ctx context.Context, cluster client.Reader, namespace string, now time.Time, isWanted func(*Job) bool,
) (jobs []*Job, _ error) {
	in, merger := client.InNamespace(namespace), view.NewMerger()
	err := eachQueue(ctx, cluster, in, func(queue history.Queue) {
		for _, entry := range queue.Jobs {
			merger.AddQueued(view.Listed{Entry: entry, Pool: queue.Pool})
		}
	})
	if err == nil {
		everyLog := func(*corev1.ConfigMap) bool { return true }
		err = eachJob(ctx, cluster, in, merger, everyLog, now, func(listed view.Listed) {
			if j := newJob(listed, now); isWanted(j) {
				jobs = append(jobs, j)
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("list the pools' history: %w", err)
	}
	return latestLast(jobs), nil
}

// latestLast keeps the order of equals. A stable sort would take more than linear-logarithmic time for that.
func latestLast(jobs []*Job) []*Job {
	type timed struct {
		at       int64
		position int
	}
	order, sorted := make([]timed, len(jobs)), make([]*Job, len(jobs))
	for i, j := range jobs {
		order[i] = timed{j.At().Unix(), i}
	}
	slices.SortFunc(order, func(a, b timed) int { return cmp.Or(cmp.Compare(a.at, b.at), a.position-b.position) })
	for i, one := range order {
		sorted[i] = jobs[one.position]
	}
	return sorted
}

func eachQueue(ctx context.Context, cluster client.Reader, in client.InNamespace, visit func(history.Queue)) error {
	return inventory.Each(ctx, cluster, &corev1.ConfigMapList{}, func(stored *corev1.ConfigMap) {
		if queue := history.ReadQueue(stored); queue.Pool.Kind != "" {
			visit(queue)
		}
	}, in, history.Queues.Labels(""))
}

// eachJob visits the jobs of the histories that are worth decoding, and then the rest of the merger's.
// That has read the queues first, so a job that moves from one to the other meanwhile is not missed.
func eachJob(
	ctx context.Context, cluster client.Reader, in client.InNamespace, merger *view.Merger,
	isWorthIt func(*corev1.ConfigMap) bool, now time.Time, visit func(view.Listed),
) error {
	visit = numberAttempts(visit)
	err := inventory.Each(ctx, cluster, &corev1.ConfigMapList{}, func(stored *corev1.ConfigMap) {
		if !isWorthIt(stored) {
			return
		}
		if log := history.ReadLog(stored); log.Pool.Kind != "" {
			for _, ended := range log.Jobs {
				visit(merger.Ended(log.Pool, ended, now))
			}
		}
	}, in, history.Logs.Labels(""))
	for _, listed := range merger.Rest() {
		visit(listed)
	}
	return err
}
