package podlog

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// maxSearched is well above the 10 MiB at which the kubelet rotates a log by default.
const maxSearched = 64 << 20

// Testimony is what a runner's log says of it. It can show a job, but never that there
// is none: the agent prints its line a moment after it takes one, and a log may have been rotated.
type Testimony struct {
	// WasOnline is true if the agent has listened for jobs, and HasJob if it has begun one and not ended it.
	WasOnline, HasJob bool
	// CannotConnect is true if the agent has not listened yet, and its last word is that it does not reach GitHub.
	CannotConnect bool
	// Job is the name of the last job, and Result the agent's word for its end. Both are the pod's own text.
	Job, Result string
	// StartedAt is when the job that has not ended began, by the pod's own word. It may be zero.
	StartedAt time.Time
}

// Two of the agent's words for the end of a job.
const (
	ResultSucceeded = "Succeeded"
	ResultCanceled  = "Canceled"
)

// Witness searches the log of a running pod, since GitHub can call a runner idle while it has a job.
type Witness struct {
	reader Reader
	// holdFor is how long a failure to read a log holds up its pod's removal.
	holdFor      time.Duration
	failingSince *cache.Expiring
}

// NewWitness returns a Witness.
func NewWitness(reader Reader, waits pause.Waits) *Witness {
	return &Witness{reader: reader, holdFor: waits.UnreadableLog(), failingSince: cache.NewExpiring()}
}

// Ask fails if the log cannot be read.
func (w *Witness) Ask(ctx context.Context, pod *corev1.Pod) (Testimony, error) {
	testimony, err := w.search(ctx, pod)
	// A kubelet that has just restarted gives these answers for a container that runs, too.
	hasNoLog := (apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)) && runnerpod.RunningSince(pod).IsZero()
	if err == nil || testimony.HasJob || hasNoLog {
		return testimony, nil
	}
	return Testimony{}, fmt.Errorf("its log cannot be read: %w", err) // The part that was read may end before a job.
}

// Veto is Ask in the form that a removal takes. A log that stays unreadable counts as silent, as a rotated one is.
// presumesJob is the answer for those, and without it GitHub decides alone.
func (w *Witness) Veto(pod *corev1.Pod, presumesJob bool) func(context.Context) (hasJob bool, _ error) {
	return func(ctx context.Context) (bool, error) {
		testimony, err := w.Ask(ctx, pod)
		if !w.holdsUp(pod, err) {
			err = nil
		}
		return testimony.HasJob || presumesJob && !testimony.WasOnline, err
	}
}

// holdsUp notes how a read for a removal went, and reports whether it has failed and is worth another try.
func (w *Witness) holdsUp(pod *corev1.Pod, err error) bool {
	if err == nil {
		w.failingSince.Delete(pod.UID)
		return false
	}
	entry, _ := w.failingSince.Get(pod.UID)
	since, hasFailed := entry.(time.Time)
	if !hasFailed {
		since = time.Now()
	}
	w.failingSince.Set(pod.UID, since, w.holdFor+time.Minute)
	return time.Since(since) < w.holdFor
}

func (w *Witness) search(ctx context.Context, pod *corev1.Pod) (Testimony, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	log, err := w.reader.open(ctx, pod, maxSearched, corev1.PodLogOptions{})
	if err != nil {
		return Testimony{}, err
	}
	defer log.Close()
	return searchUntil(log, func(Testimony) bool { return false })
}

// searchUntil reads a log in constant memory. With an error it returns what it had found until then.
func searchUntil(log io.Reader, isEnough func(Testimony) bool) (found Testimony, _ error) {
	const linesInAName = 10 // A job's name may have line breaks, which part the end's line from its result.
	sinceEnd := linesInAName
	for line, err := range linesOf(log) {
		if err != nil {
			return found, err
		}
		sinceEnd++
		switch said := milestoneIn(line); {
		case found.HasJob && said.at.Before(found.StartedAt): // A job's name can quote only the past.
		case said.kind == lineRunning:
			found = Testimony{WasOnline: true, HasJob: true, Job: string(said.rest), StartedAt: said.at}
			sinceEnd = linesInAName
		case said.kind == lineListening:
			found = Testimony{WasOnline: true}
		case said.kind == lineCannotConnect, said.kind == lineReconnected:
			found.CannotConnect = said.kind == lineCannotConnect && !found.WasOnline
		case said.kind == lineEnded:
			sinceEnd = 0
		}
		if sinceEnd < linesInAName && bytes.Contains(line, []byte(lineResult)) && (sinceEnd == 0 || !isJobsText(line)) {
			result := bytes.TrimSpace(line[bytes.LastIndex(line, []byte(lineResult))+len(lineResult):])
			found = Testimony{WasOnline: true, Job: found.Job, Result: string(result)}
		}
		if isEnough(found) {
			break
		}
	}
	return found, nil
}

// Watch holds on to all that a runner prints from some moment on. Its log goes with its pod, too soon to be read later.
type Watch struct {
	log  io.Reader
	stop func()
}

// Watch returns nil if the log does not open at once. The result outlives ctx.
func (w *Witness) Watch(ctx context.Context, pod *corev1.Pod) *Watch {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer time.AfterFunc(readTimeout/3, cancel).Stop()
	log, err := w.reader.open(ctx, pod, maxSearched, corev1.PodLogOptions{Follow: true, TailLines: new(int64(0))})
	if err != nil {
		cancel()
		return nil
	}
	return &Watch{log: log, stop: func() { cancel(); log.Close() }}
}

// Until reads on until the testimony is enough, the runner has ended or the limit has passed.
func (w *Watch) Until(limit time.Duration, isEnough func(Testimony) bool) Testimony {
	defer time.AfterFunc(limit, w.stop).Stop()
	found, _ := searchUntil(w.log, isEnough) // What was read until then holds.
	return found
}

// Stop ends the watch.
func (w *Watch) Stop() { w.stop() }
