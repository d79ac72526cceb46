package podlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/paddock/paddock/api/v1alpha1"
)

// maxSearched is well above the 10 MiB at which the kubelet rotates a log by default.
const maxSearched = 64 << 20

// Testimony is what a runner's log says of it. It can show a job, but never that there
// is none: the agent prints its line a moment after it takes one, and a log may have been rotated.
type Testimony struct {
	// WasOnline is true if the agent has listened for jobs, and HasJob if it has begun one and not ended it.
	WasOnline, HasJob bool
	// Job is the name of the last job, and Result the agent's word for its end. Both are the pod's own text.
	Job, Result string
}

// Witness searches the log of a running pod, since GitHub can call a runner idle while it has a job.
type Witness struct {
	reader Reader
	// patience is how long a passing failure to read a log holds up its pod's removal.
	patience     time.Duration
	failingSince *cache.Expiring
}

// NewWitness returns a Witness.
func NewWitness(reader Reader, patience time.Duration) *Witness {
	return &Witness{reader: reader, patience: patience, failingSince: cache.NewExpiring()}
}

// Ask returns an error while a read is worth another try. A log that
// stays unreadable says nothing, and so does a nil Witness. GitHub then decides alone.
func (w *Witness) Ask(ctx context.Context, pod *corev1.Pod) (Testimony, error) {
	if w == nil {
		return Testimony{}, nil
	}
	testimony, err := w.search(ctx, pod)
	// The container has not started, or the pod has gone.
	hasNoLog := apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
	if err == nil || testimony.HasJob || hasNoLog {
		w.failingSince.Delete(pod.UID)
		return testimony, nil
	}
	entry, _ := w.failingSince.Get(pod.UID)
	since, hasFailed := entry.(time.Time)
	if !hasFailed {
		since = time.Now()
	}
	if w.failingSince.Set(pod.UID, since, w.patience+time.Minute); time.Since(since) >= w.patience {
		return Testimony{}, nil // The part that was read may end just before a job.
	}
	return testimony, fmt.Errorf("its log cannot be read: %w", err)
}

// Veto is Ask in the form that a removal takes. presumesJob is the answer where the log is silent, as a rotated one is.
func (w *Witness) Veto(pod *corev1.Pod, presumesJob bool) func(context.Context) (hasJob bool, _ error) {
	return func(ctx context.Context) (bool, error) {
		testimony, err := w.Ask(ctx, pod)
		return testimony.HasJob || presumesJob && !testimony.WasOnline, err
	}
}

func (w *Witness) search(ctx context.Context, pod *corev1.Pod) (Testimony, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	log, err := w.reader.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: v1alpha1.ContainerRunner, LimitBytes: new(int64(maxSearched)),
	}).Stream(ctx)
	if err != nil {
		return Testimony{}, err
	}
	defer log.Close()
	return Search(log)
}

// Search reads a log to its end, in constant memory. With an error it returns what it had found until then.
func Search(log io.Reader) (found Testimony, _ error) {
	const linesInAName = 10 // A job's name may have line breaks, which part the end's line from its result.
	for reader, sinceEnd := bufio.NewReader(log), linesInAName; ; sinceEnd++ {
		// The agent's worker writes to the same stream, so a line can start in the middle of another.
		line, _, err := reader.ReadLine()
		if bytes.Contains(line, []byte("Z: Job ")) {
			sinceEnd = 0
		}
		switch {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return found, err
		case bytes.Contains(line, []byte("Z: "+lineRunning)):
			_, name, _ := bytes.Cut(line, []byte("Z: "+lineRunning))
			found = Testimony{WasOnline: true, HasJob: true, Job: string(name)}
		case bytes.Contains(line, []byte("Z: "+lineListening)):
			found = Testimony{WasOnline: true}
		case sinceEnd < linesInAName && bytes.Contains(line, []byte(lineResult)):
			result := line[bytes.LastIndex(line, []byte(lineResult))+len(lineResult):]
			found = Testimony{WasOnline: true, Job: found.Job, Result: string(bytes.TrimSpace(result))}
		}
	}
}
