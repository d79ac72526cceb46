package decide

import (
	"time"

	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
)

// Usage is the time that runners have spent with and without a job.
type Usage struct {
	Busy, Idle time.Duration
}

// account books the time since the last step to the state that the pod was then in.
func (d *Decision) account(pod *Pod) {
	switch elapsed := d.now.Sub(pod.accountedAt); pod.accountedAs {
	case plan.Busy:
		d.outcome.Usage.Busy += elapsed
	case plan.Idle:
		d.outcome.Usage.Idle += elapsed
	default:
	}
	pod.accountedAt, pod.accountedAs = d.now, pod.State
}

// accountUnseenJob books the whole run of a runner whose job was over before any list showed it.
func (d *Decision) accountUnseenJob(pod *Pod) {
	if _, exit := runnerpod.Exit(pod.Object); !pod.everOnline && exit != nil && !exit.StartedAt.IsZero() {
		d.outcome.Usage.Busy += max(exit.FinishedAt.Sub(exit.StartedAt.Time), 0)
	}
}
