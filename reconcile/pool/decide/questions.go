package decide

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// chooseQuestions asks pods' logs whether their runner has been online, where GitHub does not say.
func (d *Decision) chooseQuestions() {
	maxQuestions := max(16, len(d.pods)/16) // A large pool has fewer steps.
	for _, pod := range d.pods {
		since := runnerpod.RunningSince(pod.Object)
		pause, isDue := d.questionPause(pod, since)
		switch {
		case !isDue || since.IsZero() || !d.hasLasted(cmp.Or(pod.questionedAt, since), pause):
		case len(d.Question) < maxQuestions:
			d.Question, pod.questionedAt = append(d.Question, pod), d.now
			d.wakeAfter(pause)
		case pod.Config.HasNotices:
			d.wakeAfter(0)
		}
	}
}

func (d *Decision) questionPause(pod *Pod, runningSince time.Time) (pause time.Duration, isDue bool) {
	waited := cmp.Or(pod.questionedAt, runningSince).Sub(runningSince)
	switch {
	case pod.Config == nil || pod.everOnline && !pod.isPresumed || pod.isHeardOnline || !pod.isJudgeable():
		return 0, false
	case pod.isPresumed && pod.State == plan.Idle:
		// Behind a firewall that drops its packets, an agent says nothing until its first request has timed out.
		return max(waited/2, d.Settings.Look()), !pod.hasUnreadableLog
	case pod.State == plan.Starting && !pod.isPresumed:
		// If no list has shown one that was online, GitHub has dropped it, and it need not be waited for.
		return d.Settings.Look(), true
	case pod.State == plan.Offline && pod.Config.HasNotices:
		// A runner that gets its job within the first second costs no read.
		return min(max(waited/2, time.Second), d.Settings.Look()), true
	default:
		return 0, false
	}
}

func (d *Decision) learnFromAnswer(pod *Pod) {
	switch {
	case pod.State == plan.Offline, pod.isPresumed:
		pod.isHeardOnline, pod.hasUnreadableLog = pod.Result == WasOnline, pod.Result == Unanswered
		d.wakeAfter(0)
	case pod.Result == WasOnline:
		pod.everOnline, pod.unlistedSince = true, d.now
	}
}
