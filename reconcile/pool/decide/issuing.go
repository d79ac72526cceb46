package decide

import (
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// issuing is what a pool remembers of its pods' own credentials that could not be made.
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
// What is wrong with one pod holds up no other.
func (d *Decision) learnFromRefusal(pod *Pod) {
	switch i, reason := &d.memory.issuing, pod.Refusal.Reason; {
	case reason == v1alpha1.ReasonPodRefused || reason == v1alpha1.ReasonNameConflict:
		pod.ownRefusal, pod.refusedAt = pod.Refusal, d.now
		d.wakeAfter(0)
	case !i.failedAt.Equal(d.now):
		*i = issuing{failures: i.failures + 1, failedAt: d.now, problem: pod.Refusal}
		if reason == v1alpha1.ReasonQuotaExceeded && !slices.ContainsFunc(d.pods, (*Pod).holdsConfig) {
			i.problem.Reason = v1alpha1.ReasonSecretRefused // No room is about to come.
		}
		d.wakeAfter(i.pause())
	}
}

// holdsConfig reports whether the pod has a Secret that goes once its runner starts.
func (p *Pod) holdsConfig() bool {
	return p.Result == Ungated || p.State.IsLive() && !runnerpod.HasReadConfig(p.Object)
}

// wasJustRefused reports whether a pod must wait before it tries again for a credential of its own.
func (d *Decision) wasJustRefused(pod *Pod) bool {
	return pod.ownRefusal.IsSet() && !d.hasLasted(pod.refusedAt, d.Settings.Passing())
}

// issuable lets one pod try after each pause, while credentials cannot be made.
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

// hasLapsed reports whether a pod has waited so long that GitHub may no longer honour what was issued for it.
func (d *Decision) hasLapsed(pod *Pod) bool {
	return pod.State == plan.Unstarted && !pod.IssuedAt.IsZero() && d.hasLasted(pod.IssuedAt, pod.Config.IssuedLife)
}

func (d *Decision) tellOfLapse(pod *Pod) {
	if pod.hasLapsed {
		d.outcome.Events = append(d.outcome.Events, condition.New(v1alpha1.ReasonRunnerReplaced,
			"pod %s was deleted: it had not started %s after it got its %s, which lapses",
			pod.Object.Name, pod.Config.IssuedLife, pod.Config.Issues))
	}
}
