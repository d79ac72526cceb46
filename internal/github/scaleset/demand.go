package scaleset

import (
	"cmp"
	"maps"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// noticeLife is how long GitHub leaves a job assigned to a set that does not start it.
const noticeLife = 5 * time.Minute

// demand follows one set's messages. It has no client or clock.
type demand struct {
	setID      int64
	statistics github.Statistics
	// waiting holds the jobs that were announced as assigned, and not yet as started or over.
	// They are never the count, since a backlog of notices is cut short, but they show statistics that are stuck at 0.
	waiting map[string]time.Time
	// elsewhere holds the runners of another cluster that have one of the set's jobs.
	elsewhere map[string]bool
	// queuedSince is since when jobs have waited with none starting, and ignoredSince beside an idle runner.
	queuedSince, ignoredSince time.Time
}

// hear takes a message, or only the passing of time if that is nil.
func (d *demand) hear(message *github.Message, now time.Time) {
	if d.waiting == nil {
		d.waiting = map[string]time.Time{}
	}
	maps.DeleteFunc(d.waiting, func(_ string, at time.Time) bool { return now.Sub(at) > noticeLife })
	if message == nil {
		return
	}
	for _, notice := range message.Notices {
		switch job := notice.Key(); notice.Type {
		case github.JobAssigned:
			d.waiting[job] = now
		case github.JobStarted:
			delete(d.waiting, job)
			d.queuedSince, d.ignoredSince = time.Time{}, time.Time{}
		case github.JobCompleted:
			delete(d.waiting, job)
			delete(d.elsewhere, notice.RunnerName)
		default:
		}
	}
	if message.Statistics != nil {
		d.statistics = *message.Statistics
	}
	jobs, running := d.jobs()
	since := func(start time.Time, holds bool) time.Time {
		if !holds {
			return time.Time{}
		}
		return cmp.Or(start, now)
	}
	d.queuedSince = since(d.queuedSince, jobs > running)
	d.ignoredSince = since(d.ignoredSince, jobs > running && d.statistics.IdleRunners > 0)
}

func (d *demand) jobs() (all, running int32) {
	all = min(max(d.statistics.AssignedJobs, 0), v1alpha1.MaxReplicas)
	if all == 0 {
		all = int32(min(len(d.waiting), v1alpha1.MaxReplicas))
	}
	return all, min(max(d.statistics.RunningJobs, 0), all)
}

// jobsHere leaves out those that run in another cluster.
func (d *demand) jobsHere() (all, running int32) {
	all, running = d.jobs()
	elsewhere := min(int32(len(d.elsewhere)), running)
	return all - elsewhere, running - elsewhere
}

// doubt says why the statistics cannot be right, or is empty.
func (d *demand) doubt(now time.Time, stuckAfter time.Duration) string {
	switch {
	case d.statistics.AssignedJobs <= 0 && len(d.waiting) > 0:
		return "GitHub counts no job for the scale set, although it has assigned some; Paddock starts runners for those"
	case !d.ignoredSince.IsZero() && now.Sub(d.ignoredSince) >= stuckAfter:
		return "GitHub counts jobs for the scale set that it gives to none of its idle runners; " +
			"Paddock opens a new session from time to time, which brings fresh counts"
	default:
		return ""
	}
}

// CountLag is how long a job is taken to stay in GitHub's counts after its pod has ended.
const CountLag = 5 * time.Second

// started holds the runners whose job has begun and, as far as the session has told, not ended.
// Each has the time since which its pod has been over, or zero.
type started map[string]time.Time

func (s started) hear(notices []github.Notice) {
	for _, notice := range notices {
		if delete(s, notice.RunnerName); notice.Type == github.JobStarted && len(s) < 2*v1alpha1.MaxReplicas {
			s[notice.RunnerName] = time.Time{}
		}
	}
}

// countOver gives up on a notice after CountLag, since it may have been lost while the counts went down.
func (s started) countOver(isLive func(string) bool, now time.Time) (count int32) {
	for name, overSince := range s {
		switch overSince = cmp.Or(overSince, now); {
		case isLive(name):
		case now.Sub(overSince) >= CountLag:
			delete(s, name)
		default:
			s[name] = overSince
			count++
		}
	}
	return count
}
