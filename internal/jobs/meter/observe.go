package meter

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/postmortem"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Sighting is what a pass, or an event of a pod, has shown of a runner.
type Sighting struct {
	Pod        *corev1.Pod
	RunnerName string
	Config     *v1alpha1.RunnerConfig
	// Series names the metrics of its group. It may be zero.
	Series metrics.Pool
	// IsOnline is true of an idle or busy runner, and ListedAt is the time of the list that says so.
	IsOnline bool
	ListedAt time.Time
	// HasJob is true while it is busy, and of a one-job runner that has ended after a job.
	HasJob bool
	// IsAnnounced says that events or notices should tell of its jobs.
	IsAnnounced bool
	IsGone      bool
	// IsHindsight marks a pass's verdict on a pod whose end has been shown before. It may come any time later.
	IsHindsight bool
}

func (s Sighting) hasEnded() bool { return s.IsGone || runnerpod.HasEnded(s.Pod) }

func (b *books) see(s Sighting, now time.Time) {
	if s.Pod.Spec.NodeName == "" { // It holds no room yet.
		return
	}
	r := b.runners[s.RunnerName]
	if r == nil && s.IsHindsight { // Its account has been booked and forgotten.
		return
	}
	if r == nil || r.Pod == "" {
		r = b.open(s, r)
	}
	before := r.facts()
	r.seenAt, r.IsGone, r.isAnnounced = now, r.IsGone || s.IsGone, r.isAnnounced || s.IsAnnounced
	r.Series = cmp.Or(s.Series, r.Series)
	if !r.hasEnded() {
		r.seePod(s, now)
	}
	isNews := r.seeJob(s, now)
	if s.IsOnline {
		r.listedAt = s.ListedAt
	}
	if isNews || r.facts() != before {
		b.touch(r)
	}
}

// facts are those of a runner's stored fields that a sighting may change.
type facts struct {
	runningAt, onlineAt, endedAt time.Time
	wasStopped, isGone           bool
}

func (r *runner) facts() facts {
	return facts{r.RunningAt, r.OnlineAt, r.EndedAt, r.WasStopped, r.IsGone}
}

// open starts the account of a pod, or completes the one that GitHub's word has started.
func (b *books) open(s Sighting, r *runner) *runner {
	if r == nil {
		r = b.add(s.RunnerName, history.Second(runnerpod.BoundAt(s.Pod)))
	}
	r.Pod, r.Key = s.Pod.Name, usage.KeyOf(poolkey.PoolOf(s.Pod), s.Config.Size)
	r.Requests, r.Mode = usage.ResourcesOf(runnerpod.Requests(s.Pod)), s.Config.Mode()
	r.IsReused, r.HasHooks = !s.Config.IsEphemeral(), runnerpod.HasHooks(s.Pod)
	if scope := s.Config.Scope(); scope.Kind == v1alpha1.ScopeRepository {
		r.Key.Repository = scope.Name
	}
	b.touch(r)
	return r
}

func (b *books) add(name string, from time.Time) *runner {
	from = later(from, b.since)
	b.runners[name] = &runner{Name: name, BookedUntil: from, countedUntil: from, Floor: b.since}
	return b.runners[name]
}

func (r *runner) seePod(s Sighting, now time.Time) {
	r.RunningAt = cmp.Or(r.RunningAt, history.Second(runnerpod.RunningSince(s.Pod)))
	r.WasStopped = r.WasStopped || runnerpod.WasStopped(s.Pod) || runnerpod.IsMuted(s.Pod)
	if s.IsOnline {
		r.OnlineAt = cmp.Or(r.OnlineAt, history.Second(now))
	}
	if !s.hasEnded() {
		return
	}
	r.EndedAt, r.closedAt = history.Second(now), now
	container, exit := runnerpod.Exit(s.Pod)
	if exit != nil && !exit.FinishedAt.IsZero() {
		r.EndedAt = earlier(r.EndedAt, history.Second(exit.FinishedAt.Time))
	}
	if exit != nil && container == v1alpha1.ContainerRunner {
		r.RunningAt = cmp.Or(r.RunningAt, history.Second(exit.StartedAt.Time))
	}
	evidence := postmortem.Evidence{Pod: s.Pod}
	if len(r.Tasks) > 0 {
		evidence.JobStart = r.Tasks[len(r.Tasks)-1].Job.StartedAt
	}
	r.Cause, r.LimitMiB = postmortem.CauseOf(evidence).Cause, limitOf(s.Pod)
	r.WasStopped = r.WasStopped || r.Cause != "" || exit == nil || exit.ExitCode != 0
}

func limitOf(pod *corev1.Pod) int64 {
	return usage.ResourcesOf(corev1.ResourceList{corev1.ResourceMemory: runnerpod.MemoryLimit(pod)}).MemoryMiB
}

// seeJob takes a change between two lists to have come midway between them.
func (r *runner) seeJob(s Sighting, now time.Time) (isNews bool) {
	open := slices.IndexFunc(r.Tasks, func(t *task) bool { return t.By == byList && t.isOpen() && !t.IsBooked })
	switch {
	case s.HasJob && open < 0 && (r.IsReused && !r.hasEnded() || !r.IsReused && len(r.Tasks) == 0):
		return r.learn(byList, history.Job{StartedAt: r.guessStart(now)}, now)
	case s.HasJob || !s.IsOnline || open < 0 || r.hasEnded():
		return false
	case r.IsReused:
		start := r.Tasks[open].Job.StartedAt
		return r.learn(byList, history.Job{EndedAt: midway(later(r.listedAt, start), now)}, now)
	default: // The job never reached it.
		r.Tasks = nil
		return true
	}
}

// guessStart is for a job that no witness has timed. A runner that was never seen idle got it at once.
func (r *runner) guessStart(now time.Time) time.Time {
	latest := cmp.Or(r.EndedAt, history.Second(now))
	earliest := earlier(later(r.RunningAt, r.BookedUntil), latest)
	if r.listedAt.IsZero() {
		return earliest
	}
	return midway(earlier(later(earliest, r.listedAt), latest), latest)
}

// Word is what GitHub has said of a job that has had a runner.
type Word struct {
	job.Job
	// Set is the pool whose scale set was told, if one was.
	Set poolkey.Pool
	// IsPolled says that only a poll has shown it.
	IsPolled bool
}

func (b *books) hear(word Word, now time.Time) {
	r := b.runners[word.RunnerName]
	if r == nil {
		if r = b.recover(word, now); r == nil {
			return
		}
	}
	if r.IsReused && word.State == job.Ended && word.EndedAt.Before(r.Floor) { // Most words are old.
		return
	}
	j := history.FromGitHub(word.Job)
	if word.State == job.Ended {
		j.EndedAt = cmp.Or(j.EndedAt, history.Second(cmp.Or(word.HeardAt, now)))
	}
	var isNews bool
	if r.IsReused && word.IsPolled {
		isNews = r.name(j, b.waits)
	} else {
		isNews, r.isTold = r.learn(byGitHub, j, now), true
	}
	if isNews {
		b.touch(r)
	}
}

// recover opens an account for a runner whose pod came and went unseen, as in a leader's last second.
// It takes it to be like the others of its pool. Any older job may have been booked and forgotten.
// Its start tells that too, since GitHub ends the job of a runner that has vanished only after ten minutes.
func (b *books) recover(word Word, now time.Time) *runner {
	remembered := b.waits.Booked() - b.waits.LateNews()
	if word.Set == (poolkey.Pool{}) || word.State != job.Ended || word.StartedAt.IsZero() ||
		word.EndedAt.Before(b.since) || now.Sub(word.EndedAt) > remembered ||
		b.forgotAt.Sub(word.StartedAt) > remembered {
		return nil
	}
	r := b.add(word.RunnerName, history.Second(word.StartedAt))
	r.Key, r.EndedAt, r.IsGone = usage.KeyOf(word.Set, ""), history.Second(word.EndedAt), true
	r.seenAt, r.closedAt, r.isInherited = now, now, true
	for _, other := range b.runners {
		if other.Pod != "" && other.Key.PoolKey() == word.Set {
			r.Key, r.Series, r.Requests, r.Mode = other.Key, other.Series, other.Requests, other.Mode
			break
		}
	}
	return r
}

// hasWorked reports whether a runner, or another of its pool, has been online. Otherwise it may have failed to start.
func (b *books) hasWorked(r *runner) bool {
	for _, other := range b.runners {
		if other.Key == r.Key && (!other.OnlineAt.IsZero() || len(other.Tasks) > 0) {
			return true
		}
	}
	return false
}

// vanish closes the account of a pod that went between a former leader's last word, at aliveAt, and now.
// isCurrent says that this word was recent. Then nobody has removed the pod, and a one-job runner has had its job.
func (b *books) vanish(r *runner, aliveAt time.Time, isCurrent bool, now time.Time) {
	if r.IsGone = true; !r.hasEnded() {
		r.EndedAt = midway(aliveAt, earlier(now, aliveAt.Add(2*b.waits.LateNews())))
		r.IsEndGuessed = true
		if isCurrent && !r.IsReused && !r.WasStopped && len(r.Tasks) == 0 && b.hasWorked(r) {
			r.learn(byList, history.Job{StartedAt: r.guessStart(now)}, now)
		}
	}
	b.touch(r)
}
