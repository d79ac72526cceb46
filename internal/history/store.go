package history

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/redact"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;update;delete

// Store writes logs. It holds none in memory, and any replica may use it.
type Store struct {
	Live   client.Client
	Events events.EventRecorder

	// turns has the writers of one pool go one by one, as when a node with many of its jobs is lost.
	turns sync.Map
}

// Add merges jobs into their pool's log, and tells of each that it is the first to record as killed.
func (s *Store) Add(ctx context.Context, pool Pool, jobs ...Job) error {
	done, err := s.awaitTurn(ctx, pool)
	if err != nil {
		return err
	}
	defer done()
	var killed []Job
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, isRace, func() (err error) {
		killed, err = s.merge(ctx, pool, jobs)
		return err
	})
	if err != nil {
		return fmt.Errorf("write the history of %s: %w", pool, err)
	}
	for _, job := range killed {
		s.announce(ctx, pool, job)
	}
	return nil
}

func (s *Store) awaitTurn(ctx context.Context, pool Pool) (done func(), _ error) {
	for own := make(chan struct{}); ; {
		entry, isTaken := s.turns.LoadOrStore(pool, own)
		if !isTaken {
			return func() { s.turns.Delete(pool); close(own) }, nil
		}
		other, _ := entry.(chan struct{})
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Store) merge(ctx context.Context, pool Pool, jobs []Job) (killed []Job, _ error) {
	key := pool.key("paddock-history-")
	stored := &corev1.ConfigMap{}
	switch err := s.Live.Get(ctx, key, stored); {
	case apierrors.IsNotFound(err):
		stored.Namespace, stored.Name = key.Namespace, key.Name
		stored.Labels = map[string]string{v1alpha1.LabelState: LabelValue}
	case err != nil:
		return nil, err
	case stored.Labels[v1alpha1.LabelState] != LabelValue:
		return nil, fmt.Errorf("ConfigMap %s is not Paddock's; rename it", key)
	}
	log := Log{Pool: pool, Jobs: ReadLog(stored).Jobs}
	killed = log.add(jobs)
	log.trim(time.Now())
	text, before := encode(log), stored.Data[logKey]
	if stored.Data == nil {
		stored.Data = map[string]string{}
	}
	switch stored.Data[logKey] = text; {
	case len(log.Jobs) == 0 && stored.UID == "", len(log.Jobs) > 0 && text == before:
		return nil, nil
	case len(log.Jobs) == 0:
		return nil, s.Live.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion})
	case stored.UID == "":
		return killed, pool.Create(ctx, s.Live, stored)
	default:
		return killed, s.Live.Update(ctx, stored)
	}
}

func (s *Store) announce(ctx context.Context, pool Pool, job Job) {
	metrics.JobsKilled.WithLabelValues(string(job.Cause)).Inc()
	message := fmt.Sprintf("the job on pod %s was killed (%s): %s", job.Pod, job.Cause, job.Detail)
	if job.Name != "" {
		message += fmt.Sprintf("; it was %q %s", job.Name, job.URL)
	}
	ctrl.LoggerFrom(ctx).Info(message, "reason", v1alpha1.ReasonJobKilled, "pool", pool.String())
	// Events that differ only in their message are merged, so each names its pod too.
	pod := &corev1.ObjectReference{APIVersion: "v1", Kind: v1alpha1.KindPod, Namespace: pool.Namespace, Name: job.Pod}
	var regarding runtime.Object = pod
	if owner, err := pool.Read(ctx, s.Live); err == nil && owner != nil {
		regarding = owner
	}
	s.Events.Eventf(regarding, pod, corev1.EventTypeWarning, string(v1alpha1.ReasonJobKilled), string(job.Cause), "%s",
		redact.Name(strings.TrimSpace(message), 1000))
}
