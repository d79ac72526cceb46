package decide

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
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
		case pod.Config.InScaleSet():
			d.wakeAfter(0)
		}
	}
}

func (d *Decision) questionPause(pod *Pod, runningSince time.Time) (pause time.Duration, isDue bool) {
	switch {
	case pod.Config == nil || pod.everOnline || pod.isHeardOnline || !pod.isJudgeable():
		return 0, false
	case pod.State == plan.Starting:
		// If no list has shown one that was online, GitHub has dropped it, and it need not be waited for.
		return d.Settings.Patience, true
	case pod.State == plan.Offline && pod.Config.InScaleSet():
		// A runner that gets its job within the first second costs no read.
		waited := cmp.Or(pod.questionedAt, runningSince).Sub(runningSince)
		return min(max(waited/2, time.Second), d.Settings.Patience), true
	default:
		return 0, false
	}
}

func (d *Decision) learnFromAnswer(pod *Pod) {
	switch {
	case pod.State == plan.Offline:
		// Where logs cannot be read, a runner that stays up is believed, or each would be replaced at its deadline.
		pod.isHeardOnline = pod.Result == WasOnline ||
			d.now.Sub(runnerpod.RunningSince(pod.Object)) >= d.Settings.Patience
		d.wakeAfter(0)
	case pod.Result == WasOnline:
		pod.everOnline, pod.unlistedSince = true, d.now
	}
}
