package decide

import (
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pause"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// issuing is what a pool remembers of JIT configs that could not be made.
type issuing struct {
	failures int
	failedAt time.Time
	problem  condition.State
}

// pause doubles from a second to half a minute.
func (i issuing) pause() time.Duration {
	return pause.Doubled(time.Second, i.failures-1, 30*time.Second)
}

// learnFromRefusal counts the pods that failed in one step as one failure.
func (d *Decision) learnFromRefusal(pod *Pod) {
	if i := &d.memory.issuing; !i.failedAt.Equal(d.now) {
		*i = issuing{failures: i.failures + 1, failedAt: d.now, problem: pod.Refusal}
		d.wakeAfter(i.pause())
	}
}

// issuable lets one pod try after each pause, while configs cannot be made.
func (d *Decision) issuable(pods []*Pod) []*Pod {
	switch i := &d.memory.issuing; {
	case i.failures == 0:
		return pods
	case len(pods) == 0:
		*i = issuing{} // Nothing waits any more, so nothing would show that the trouble has passed.
		return nil
	case d.hasLasted(i.failedAt, i.pause()):
		return pods[:1]
	default:
		return nil
	}
}

// hasLapsed reports whether a pod has waited so long that GitHub may no longer honour its config.
func (d *Decision) hasLapsed(pod *Pod) bool {
	if pod.State != plan.Unstarted {
		return false
	}
	issuedAt := runnerpod.JITIssuedAt(pod.Object)
	return !issuedAt.IsZero() && d.hasLasted(issuedAt, runnerpod.JITLife)
}

func (d *Decision) tellOfLapse(pod *Pod) {
	if pod.hasLapsed {
		d.outcome.Events = append(d.outcome.Events, condition.New(v1alpha1.ReasonRunnerReplaced,
			"pod %s was deleted: it had not started %s after it got its JIT config, which lapses",
			pod.Object.Name, runnerpod.JITLife))
	}
}
