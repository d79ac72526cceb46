package decide

import (
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// dropUseless marks as unwanted the runners that are up, and yet are no capacity.
func (d *Decision) dropUseless() {
	var neglectful []*Pod
	surplus := -d.desired
	for _, pod := range d.pods {
		surplus += int(count(pod.State.IsOnline() && !pod.Unwanted))
	}
	for _, pod := range d.pods {
		switch {
		case pod.Unwanted || !pod.State.IsLive():
		case pod.isElsewhere():
			pod.Unwanted = true
		case pod.IsOnLeavingNode && pod.State == plan.Busy && !pod.Config.IsEphemeral():
			d.Hurry[pod.Config] = true // It goes at its first idle moment, and no limit ends its job for that.
		case pod.IsOnLeavingNode && pod.State != plan.Busy && pod.State != plan.Starting:
			// No budget keeps a runner that the pool would give up anyway.
			pod.Unwanted, pod.IsDisruption = true, d.desired > 0 && surplus <= 0
			surplus--
		case d.leavesAJobWaiting(pod):
			neglectful = append(neglectful, pod)
		}
	}
	if len(neglectful) == 0 || !d.hasLasted(d.memory.lastNeglect, d.neglectLimit()) {
		return
	}
	// The job may be one that no runner of this pool is offered, so a part goes at a time, the longest idle first.
	slices.SortStableFunc(neglectful, func(a, b *Pod) int { return a.freeSince.Compare(b.freeSince) })
	for _, pod := range neglectful[:min(len(neglectful), max(d.desired/4, 1))] {
		pod.Unwanted, pod.isNeglectful = true, true
	}
}

// isElsewhere reports whether the runner registered at another GitHub than the one that its credential now names.
func (p *Pod) isElsewhere() bool {
	host := runnerpod.Host(p.Object)
	return p.Config != nil && !p.Sighting.Listed && host != "" && p.Sighting.Host != "" && host != p.Sighting.Host &&
		runnerpod.PhaseOf(p.Object) == runnerpod.Started
}

func (d *Decision) whyElsewhere(pod *Pod) condition.State {
	if pod.State == plan.Leaving || !pod.isElsewhere() {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonGitHubHostChanged, "pod %s registered at %s, and the credential now names %s, "+
		"which cannot tell whether it has a job. It is replaced when it ends, or after %s. To end it now: "+
		"kubectl -n %s delete pod %[1]s --force", pod.Object.Name, runnerpod.Host(pod.Object), pod.Sighting.Host,
		d.Settings.BusyWaitLimit, d.Group.Namespace)
}

// neglectLimit is how long a job may wait beside a free runner. GitHub offers one within seconds.
func (d *Decision) neglectLimit() time.Duration { return d.Settings.StartDeadline / 2 }

func (d *Decision) leavesAJobWaiting(pod *Pod) bool {
	return !d.QueuedSince.IsZero() && !pod.freeSince.IsZero() && pod.Config.ListFailures == 0 &&
		d.hasLasted(d.QueuedSince, d.neglectLimit()) && d.hasLasted(pod.freeSince, d.neglectLimit())
}

// whyReplaced is the event for a runner that was retired because it could not work, or the zero State.
func (d *Decision) whyReplaced(pod *Pod) condition.State {
	name := pod.Object.Name
	switch {
	case pod.isNeglectful:
		return condition.New(v1alpha1.ReasonRunnerReplaced,
			"pod %s was replaced: it was free for %s while a job that it could run stayed queued", name,
			d.neglectLimit())
	case pod.State == plan.Dead && pod.everOnline && pod.Sighting.Listed:
		return condition.New(v1alpha1.ReasonRunnerReplaced,
			"pod %s was replaced: its runner had been offline for %s", name, d.Settings.StartDeadline)
	case pod.State == plan.Dead && pod.everOnline:
		return condition.New(v1alpha1.ReasonRunnerReplaced,
			"pod %s was replaced: GitHub had dropped its runner, which would never get a job", name)
	default:
		return condition.State{}
	}
}
