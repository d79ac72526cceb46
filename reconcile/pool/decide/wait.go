package decide

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// overdue starts the clock on the pods that are waited for, and returns those for which it has run out.
// A one-job runner ends by itself, so only the end of its pool or a change of host puts a limit on it.
// Neither suspension nor policy ends the job of any runner.
func (d *Decision) overdue(awaited []*Pod) (overdue []*Pod) {
	waitingSince, isLeavingForGood := make(map[*Pod]time.Time, len(awaited)), d.isLeavingForGood()
	for _, pod := range awaited {
		since := cmp.Or(pod.awaitedSince, d.Owner.DeletedAt, d.now)
		start := runnerpod.WaitStart(pod.Object, latest(since, pod.jobStartedAt))
		switch {
		case pod.isElsewhere():
		case !pod.Config.IsEphemeral():
			d.Hurry[pod.Config] = true // Its idle moments are short.
			isBeingAsked := d.followJobs(pod, start.Add(d.Settings.BusyWaitLimit))
			if !isLeavingForGood && (d.isDraining() || pod.Config.Denial.IsSet() || pod.Config.IsStale) {
				continue
			}
			if isBeingAsked {
				waitingSince[pod] = since
				continue
			}
		case !isLeavingForGood:
			continue
		}
		if waitingSince[pod] = since; d.hasLasted(start, d.Settings.BusyWaitLimit) {
			overdue = append(overdue, pod)
		}
	}
	for _, pod := range d.pods {
		pod.awaitedSince = waitingSince[pod]
	}
	return overdue
}

// followJobs asks when a persistent runner's job began, since no list shows the gaps between those of a full queue.
// It asks before the kubelet would rotate that out of the log, and more often as the deadline comes near.
func (d *Decision) followJobs(pod *Pod, deadline time.Time) (isBeingAsked bool) {
	const longestPause = 10 * time.Minute
	pause := max(min(deadline.Sub(pod.timedAt)/2, longestPause), d.Settings.Look())
	if pod.State != plan.Busy || !d.hasLasted(pod.timedAt, pause) {
		return false
	}
	d.Time, pod.timedAt = append(d.Time, pod), d.now
	d.wakeAfter(0)
	return true
}

// learnJobStart distrusts a time that is yet to come, with which a job could put its limit off for ever.
func (d *Decision) learnJobStart(pod *Pod) {
	if pod.JobStartedAt.Before(d.now.Add(time.Minute)) {
		pod.jobStartedAt = latest(pod.jobStartedAt, pod.JobStartedAt)
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
