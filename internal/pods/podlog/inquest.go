package podlog

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// maxReads is how many of a pool's logs are read at once. Its pods are alike, so a few tell the story.
const maxReads = 3

// Inquest reads the logs of one pool's pods in the background, while the pool is not known to work.
type Inquest struct {
	Reader Reader
	// Notify is called when a read has ended.
	Notify func()

	mu           sync.Mutex
	reads        map[types.UID]*read
	trustedUntil time.Time
}

type read struct {
	// podEnded is closed when the pod has, and done when words are final.
	podEnded, done chan struct{}
	endPod         func()
	words          Words
	doneAt         time.Time
}

// Trust spares a working pool the reads until then.
func (i *Inquest) Trust(until time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.trustedUntil = until
}

// Follow reads a runner's log from its start, for at most that long. Reading it afterwards is
// a race, since the StatefulSet controller deletes an ended pod without waiting for anyone.
func (i *Inquest) Follow(ctx context.Context, pod *corev1.Pod, limit time.Duration) {
	i.start(pod, func(r *read) Words {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		go func() {
			select {
			case <-r.podEnded:
				time.AfterFunc(readTimeout, cancel)
			case <-ctx.Done():
			}
		}()
		// There is no log until the container starts, and it may end before the pod's status has shown it running.
		for pause, isLastTry := 100*time.Millisecond, false; !isLastTry; pause = min(pause+pause/10, 2*time.Second) {
			select {
			case <-time.After(pause):
			case <-r.podEnded:
				isLastTry = true
			case <-ctx.Done():
			}
			words := i.Reader.read(ctx, pod, corev1.PodLogOptions{Follow: true})
			if ctx.Err() != nil {
				break
			}
			if words.Text != "" {
				return words
			}
		}
		return Words{}
	})
}

// Ended reads the log of a pod that has ended, unless it is being followed. The result is closed when the pod can go.
func (i *Inquest) Ended(pod *corev1.Pod) <-chan struct{} {
	r := i.start(pod, func(*read) Words { return i.Reader.Tail(context.Background(), pod) })
	r.endPod()
	return r.done
}

// Drop stops following a pod that works, or has gone.
func (i *Inquest) Drop(pod types.UID) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if r := i.reads[pod]; r != nil {
		r.endPod()
	}
}

// Words returns what was read of a pod, and whether that is still going on.
func (i *Inquest) Words(pod types.UID) (words Words, isBeingRead bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if r := i.reads[pod]; r != nil {
		return r.words, r.doneAt.IsZero()
	}
	return Words{}, false
}

func (i *Inquest) start(pod *corev1.Pod, work func(*read) Words) *read {
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.reads, func(_ types.UID, r *read) bool {
		return !r.doneAt.IsZero() && time.Since(r.doneAt) > time.Minute
	})
	if r := i.reads[pod.UID]; r != nil {
		return r
	}
	r, active := &read{podEnded: make(chan struct{}), done: make(chan struct{})}, 0
	r.endPod = sync.OnceFunc(func() { close(r.podEnded) })
	for _, other := range i.reads {
		if other.doneAt.IsZero() {
			active++
		}
	}
	if active >= maxReads || time.Now().Before(i.trustedUntil) {
		close(r.done)
		return r
	}
	if i.reads == nil {
		i.reads = map[types.UID]*read{}
	}
	i.reads[pod.UID] = r
	go func() {
		words := work(r)
		i.mu.Lock()
		r.words, r.doneAt = words, time.Now()
		i.mu.Unlock()
		close(r.done)
		i.Notify()
	}()
	return r
}
