package autoscaler

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

const (
	// companionWait is for an autoscaler that follows its pool in one file.
	// It counts from the pool's creation time, which is cut to whole seconds.
	companionWait = 3 * time.Second
	// firstCountLimit ends the wait for an autoscaler whose count does not arrive.
	firstCountLimit = time.Minute
	firstCountPoll  = 200 * time.Millisecond
)

// FirstCount keeps a pool from starting runners that its autoscaler would remove a moment later.
type FirstCount struct {
	client client.Reader
	// began holds when each version of a pool began to wait.
	began *cache.Expiring
}

// NewFirstCount takes a reader that has the autoscalers cached.
func NewFirstCount(reader client.Reader) *FirstCount {
	return &FirstCount{client: reader, began: cache.NewExpiring()}
}

// Wait is how long a RunnerSet or RunnerDeployment should be left alone before asking again, or zero if it may go on.
func (f *FirstCount) Wait(ctx context.Context, namespace policy.Namespace, target client.Object) time.Duration {
	p := kinds.Of(target)
	mayStart := namespace.OptedIn && !p.IsSuspended && target.GetDeletionTimestamp() == nil
	if !mayStart || !f.isCountAwaited(ctx, p) {
		return 0
	}
	of := fmt.Sprint(target.GetUID(), "/", target.GetGeneration())
	entry, _ := f.began.Get(of)
	if began, isWaiting := entry.(time.Time); !isWaiting {
		f.began.Set(of, time.Now(), time.Hour)
	} else if time.Since(began) >= firstCountLimit {
		return 0
	}
	return firstCountPoll
}

func (f *FirstCount) isCountAwaited(ctx context.Context, p *kinds.Pool) bool {
	if own := p.Autoscaler; own != nil { // At zero too, or the pool would be called ready without its spare runners.
		return (own.Status.DesiredReplicas == nil || p.Status.Replicas == 0) && !hasSpoken(own, p.Desired)
	}
	if p.Desired == 0 || !isUnsized(p) {
		return false
	}
	autoscaler, err := tracker.AutoscalerOf(ctx, f.client, p)
	if autoscaler != nil {
		return !hasSpoken(autoscaler, p.Desired)
	}
	return err != nil || p.Desired == 1 && time.Since(p.Object.GetCreationTimestamp().Time).Abs() < companionWait
}

// isUnsized is true of a pool that has no runner, and is new or has the size that the API server fills in.
func isUnsized(p *kinds.Pool) bool {
	return p.Status.Replicas == 0 && (p.Status.ObservedGeneration == 0 || p.Desired == 1)
}

// hasSpoken reports whether the autoscaler has seen its target as it is, and has either given it this size or has none.
func hasSpoken(autoscaler *kinds.Autoscaler, replicas int32) bool {
	state := autoscaler.State()
	return state.IsSet() && !state.Reason.Is(v1alpha1.Dormant) &&
		ptr.Deref(autoscaler.Status.DesiredReplicas, replicas) == replicas
}
