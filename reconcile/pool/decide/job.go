package decide

import (
	"slices"
	"time"

	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

const (
	// markAfter is how long a job runs before its pod is marked, so that a short one costs no write.
	markAfter = 10 * time.Second
	// maxMarks bounds the writes of one pass, since an upgrade finds every pod unmarked.
	maxMarks = 64
	// silentJobLimit is how long a one-job runner counts as busy after the last sign of its job. Then its log decides.
	silentJobLimit = 6 * time.Hour
	// longestJob is GitHub's limit.
	longestJob = 5 * 24 * time.Hour
)

// hasJob adds up the signs of a job, of which any one is enough. GitHub's own flag can lag by a minute, or go back.
// unsigned is the state that the pod would have without them.
func (d *Decision) hasJob(pod *Pod, unsigned plan.State) bool {
	isOneJob := pod.Config.IsEphemeral()
	switch {
	// An event outlives an assignment that GitHub has lost, and the registration does not.
	case pod.Sighting.Busy, pod.HasJobByEvent && pod.Sighting.Listed:
		pod.lastBusy = d.now
		return true
	case !d.hasLasted(pod.vetoedAt, d.Settings.GitHubLag()):
		return true
	case isOneJob && pod.lastBusy.IsZero() && runnerpod.IsMarkedBusy(pod.Object): // An earlier operator saw the job.
		pod.lastBusy = d.now
	}
	// A one-job runner is never idle again, unless its job did not reach it. That is rare, and so waited out.
	limit := silentJobLimit
	if !pod.mutedSince.IsZero() { // No other job would come to end it.
		limit = d.Settings.StartDeadline
	}
	return isOneJob && !pod.lastBusy.IsZero() && !d.hasLasted(pod.lastBusy, limit) &&
		(pod.Sighting.Listed || unsigned != plan.Dead)
}

// hadJob reports whether an ended runner is known to have had one.
func (p *Pod) hadJob() bool {
	return !p.lastBusy.IsZero() || p.Sighting.Busy || p.HasJobByEvent || runnerpod.IsMarkedBusy(p.Object) ||
		p.exit.words.HadJob
}

// checked is the marks that one version of a pod was compared with. Comparing every pod in every pass would be slow.
type checked struct {
	marks   runnerpod.Marks
	version string
}

// chooseMarks keeps node autoscalers away from the busy pods, and only from those.
func (d *Decision) chooseMarks() {
	isRetired := make(map[*Pod]bool, len(d.Retire))
	for _, pod := range slices.Concat(d.Mute, d.Retire) {
		isRetired[pod] = true
	}
	for _, pod := range d.pods {
		if pod.State < plan.Starting || pod.State > plan.Busy || pod.Sighting.At.IsZero() || isRetired[pod] {
			continue
		}
		// A write is repeated only if the cache does not come to show it.
		wanted := checked{d.marksOf(pod), pod.Object.ResourceVersion}
		if pod.checked == wanted && (pod.markedAt.IsZero() || !d.hasLasted(pod.markedAt, d.Settings.CacheLag())) {
			continue
		}
		switch pod.Changes = wanted.marks.Changes(pod.Object); {
		case len(pod.Changes) == 0:
			pod.checked, pod.markedAt = wanted, time.Time{}
		case len(d.Mark) < maxMarks:
			d.Mark, pod.checked, pod.markedAt = append(d.Mark, pod), wanted, d.now
		default:
			d.wakeAfter(time.Second)
		}
	}
}

func (d *Decision) marksOf(pod *Pod) (marks runnerpod.Marks) {
	if pod.Sighting.Listed {
		marks.Host = pod.Sighting.Host
	}
	switch {
	case pod.State != plan.Busy:
	case runnerpod.IsMarkedBusy(pod.Object):
		marks.IsBusy = true
	case pod.Config.IsEphemeral():
		marks.IsBusy = d.hasLasted(pod.busySince, markAfter)
	default: // Only a later list can tell that a persistent runner's job has lasted.
		marks.IsBusy = pod.Sighting.At.Sub(pod.busySince) >= markAfter
	}
	marks.JobStartedAt = pod.jobStartedAt
	marks.HoldsNode = marks.IsBusy && !runnerpod.AllowsDisruption(pod.Object)
	return marks
}
