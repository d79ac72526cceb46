package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/fairshare"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// maxPending bounds what is held for a pool whose history cannot be written. More would not fit into it anyway.
const maxPending = 1000

// Journal gathers the ends of jobs, and writes each pool's together, so that a job costs no write of its own.
type Journal struct {
	Store        *Store
	Events       events.EventRecorder
	Installation runnerpod.Installation
	// Interval is the time between two writes for a pool.
	Interval time.Duration
	// JobOn is what GitHub has told of a runner's latest job, or zero.
	JobOn func(ctx context.Context, pool poolkey.Pool, runnerName string) job.Job
	// Namespaces are those that the installation serves.
	Namespaces func(context.Context) []string

	mu      sync.Mutex
	pending map[poolkey.Pool][]*note
	// turns has the writers of one pool go one by one, as when a node with many of its jobs is lost.
	turns *fairshare.Lanes[poolkey.Pool]
}

// note is a job that is not written yet, or not with all that GitHub is about to tell.
type note struct {
	job Job
	// written is guarded by the pool's turn.
	written   Job
	at        time.Time
	suspicion Failure
	// isGuess is true while nothing says that the runner had a job at all.
	isGuess bool
}

// Note takes a job that has ended on a pod. It returns at once.
func (j *Journal) Note(pod *corev1.Pod, ended Job) { j.noteOn(pod, note{job: ended}) }

// Write is Note for a job that the platform has killed. It returns once that is stored, or is left for the next try.
func (j *Journal) Write(ctx context.Context, pod *corev1.Pod, killed Job) error {
	j.Note(pod, killed)
	return j.flushPool(ctx, poolkey.PoolOf(pod))
}

// NoteGone takes a runner that has gone. Its last job is recorded if GitHub tells of one, or a one-job runner's mark.
func (j *Journal) NoteGone(pod *corev1.Pod, isReused bool) {
	j.noteOn(pod, note{job: Job{IsReused: isReused}, isGuess: isReused || !runnerpod.IsMarkedBusy(pod)})
}

// Suspect takes harm that a one-job runner's job may have survived. It counts if GitHub says that the job did not.
func (j *Journal) Suspect(pod *corev1.Pod, harm Failure) {
	j.noteOn(pod, note{suspicion: harm, isGuess: true})
}

func (j *Journal) noteOn(pod *corev1.Pod, n note) {
	n.job = n.job.Or(FromPod(pod, j.Installation.RunnerName(pod)))
	j.add(poolkey.PoolOf(pod), n)
}

// NoteIn is Note for a job whose pod is gone, or that never had one.
func (j *Journal) NoteIn(pool poolkey.Pool, ended Job) { j.add(pool, note{job: ended}) }

func (j *Journal) add(pool poolkey.Pool, next note) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.pending == nil {
		j.pending, j.turns = map[poolkey.Pool][]*note{}, fairshare.NewLanes[poolkey.Pool](1)
	}
	notes := j.pending[pool]
	if i := slices.IndexFunc(notes, func(n *note) bool { return n.job.Is(next.job) }); i >= 0 {
		n := notes[i]
		n.job, n.isGuess = n.job.Or(next.job), n.isGuess && next.isGuess
		n.suspicion = cmp.Or(n.suspicion, next.suspicion)
	} else if len(notes) < maxPending || next.job.Cause != "" && len(notes) < 2*maxPending {
		next.at = time.Now()
		j.pending[pool] = append(notes, &next)
	}
}

// Start implements manager.Runnable. It writes once more as the operator stops.
func (j *Journal) Start(ctx context.Context) error {
	for _, cause := range Causes() { // An alert on an increase would miss the first of a series.
		metrics.JobsKilled.WithLabelValues(string(cause))
	}
	flushes, expiries := time.Tick(j.Interval), time.Tick(time.Hour)
	for {
		select {
		case <-flushes:
			j.flush(ctx, j.Interval)
		case <-expiries:
			j.expire(ctx)
		case <-ctx.Done():
			j.flush(context.WithoutCancel(ctx), 3*time.Second)
			return nil
		}
	}
}

// NeedLeaderElection is false, since any replica's busy guard may have a failure that it could not write.
func (*Journal) NeedLeaderElection() bool { return false }

// expire removes the old jobs of bare pods, whose log has no owner to go with.
func (j *Journal) expire(ctx context.Context) {
	for _, namespace := range j.Namespaces(ctx) {
		bare := poolkey.Pool{Namespace: namespace, Kind: v1alpha1.KindPod}
		if _, err := j.Store.Add(ctx, bare); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Old jobs could not be removed")
		}
	}
}

func (j *Journal) flush(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	j.mu.Lock()
	pools := slices.Collect(maps.Keys(j.pending))
	j.mu.Unlock()
	var writing errgroup.Group
	writing.SetLimit(4) // Each holds a whole log in memory.
	for _, pool := range pools {
		writing.Go(func() error { return j.flushPool(ctx, pool) })
	}
	if err := writing.Wait(); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A pool's history could not be written; trying again")
	}
}

func (j *Journal) flushPool(ctx context.Context, pool poolkey.Pool) error {
	done, err := j.turns.Enter(ctx, pool)
	if err != nil {
		return err
	}
	defer done()
	defer j.forgetDone(pool)
	notes, jobs := j.due(ctx, pool)
	if len(jobs) == 0 {
		return nil
	}
	killed, err := j.Store.Add(ctx, pool, jobs...)
	if err != nil {
		return err
	}
	for _, one := range killed {
		// The log of a pool that is being deleted remembers nothing, so each write finds the failure new.
		if !slices.ContainsFunc(notes, func(n *note) bool { return n.written.Cause != "" && n.written.Is(one) }) {
			j.announce(ctx, pool, one)
		}
	}
	for i, n := range notes {
		n.written = jobs[i]
	}
	return nil
}

// forgetDone keeps a failure's note for a while even with its result, since its pod may be examined again.
func (j *Journal) forgetDone(pool poolkey.Pool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending[pool] = slices.DeleteFunc(j.pending[pool], func(n *note) bool {
		age, isDone := time.Since(n.at), n.isGuess || n.written == n.job
		return isDone && (n.written.Result != "" && n.written.Cause == "" || age > 2*j.Interval) || age > time.Hour
	})
	if len(j.pending[pool]) == 0 {
		delete(j.pending, pool)
	}
}

// due completes a pool's notes with GitHub's word, and returns those that hold news, and a copy of their jobs.
func (j *Journal) due(ctx context.Context, pool poolkey.Pool) (notes []*note, jobs []Job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, n := range j.pending[pool] {
		// A persistent runner has many jobs. GitHub's latest is the right one only for the guess that NoteGone makes.
		told := j.JobOn(ctx, pool, n.job.Runner)
		if told.RunnerName != "" && (!n.job.IsReused || n.isGuess && told.State == job.Ended) {
			n.job, n.isGuess = FromGitHub(told).Or(n.job), false
		}
		if n.job.Result != "" && n.job.Result != ResultSuccess {
			n.job.Failure = cmp.Or(n.job.Failure, n.suspicion)
		}
		if n.job.EndedAt = cmp.Or(n.job.EndedAt, Second(n.at)); !n.isGuess && n.written != n.job {
			notes, jobs = append(notes, n), append(jobs, n.job)
		}
	}
	return notes, jobs
}
