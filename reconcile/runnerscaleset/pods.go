package runnerscaleset

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

const (
	// perPass bounds the pods that one pass of a small pool makes,
	// so that the first are released while the rest are made.
	perPass = 32
	// firstPause is short, since a quota takes only a moment to notice that a pod has gone.
	firstPause = 50 * time.Millisecond
	// cacheLag is how long a pod that has been made is waited for in the cache.
	cacheLag = 5 * time.Second
)

// maker chooses the pods to make. It has no client or clock.
type maker struct {
	// made holds the slots whose new pod the cache does not show yet.
	made map[int]time.Time
	// refusal is the cluster's answer to the last pod, if it did not take it. One is then tried after each pause.
	refusal condition.State
	pause   time.Duration
	tryAt   time.Time
	// podsAtRefusal is how many pods there were. With fewer, a quota has room again.
	podsAtRefusal int
}

// choose gives the slots to fill now, and how soon to look again if others must wait.
func (m *maker) choose(wanted []int, present map[int]bool, now time.Time) (slots []int, wait time.Duration) {
	maps.DeleteFunc(m.made, func(slot int, at time.Time) bool { return present[slot] || now.Sub(at) > cacheLag })
	slots = slices.DeleteFunc(slices.Clone(wanted), func(slot int) bool { return present[slot] })
	// The planner does not know of the pods on their way, and may have chosen other slots since.
	missing := max(len(slots)-len(m.made), 0)
	slots = slices.DeleteFunc(slots, func(slot int) bool { return !m.made[slot].IsZero() })[:missing]
	if len(m.made) > 0 {
		wait = cacheLag
	}
	if len(present) < m.podsAtRefusal {
		m.pause, m.tryAt, m.podsAtRefusal = 0, now, len(present)
	}
	switch {
	case missing == 0:
		m.refusal = condition.State{}
		return nil, wait
	case !m.refusal.IsSet():
		return slots[:min(missing, perPass+len(present)/8)], cacheLag // Each new pod brings another pass.
	case now.Before(m.tryAt):
		return nil, m.tryAt.Sub(now)
	default:
		return slots[:1], firstPause
	}
}

// learn takes the results, of which each belongs to the slot at the same index.
func (m *maker) learn(slots []int, results []error, pods int, longestPause time.Duration, now time.Time) {
	if m.made == nil {
		m.made = map[int]time.Time{}
	}
	var refusal condition.State
	for i, err := range results {
		switch {
		case err == nil:
			m.made[slots[i]] = now
			pods++
		case apierrors.IsAlreadyExists(err): // The cache is behind. If it is another's pod, the pool says so.
			m.made[slots[i]] = now
		default:
			refusal = pool.Refusal(err)
		}
	}
	if m.refusal = refusal; refusal.IsSet() {
		m.pause = min(max(2*m.pause, firstPause), longestPause)
		m.tryAt, m.podsAtRefusal = now.Add(m.pause), pods
	}
}

// resize makes the pods of the wanted slots, and deletes the gated ones of the others. The pool removes all the rest.
func (o *setOwner) resize(ctx context.Context, report *pool.Report) error {
	var surplus []func() error
	present := make(map[int]bool, len(o.pods))
	for i := range o.pods {
		pod := &o.pods[i]
		slot, _ := runnerpod.Ordinal(pod.Name)
		present[slot] = true
		_, isWanted := slices.BinarySearch(report.Wanted, slot)
		if !isWanted && runnerpod.PhaseOf(pod) == runnerpod.Gated {
			// The version shows that it has not been released since.
			surplus = append(surplus, func() error {
				return controller.IgnoreStale(o.Client.Delete(ctx, pod,
					client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}))
			})
		}
	}
	if o.isValid() {
		o.makePods(ctx, report, present)
	}
	_, err := controller.Some(surplus) // Each deletion brings another pass.
	return err
}

func (o *setOwner) makePods(ctx context.Context, report *pool.Report, present map[int]bool) {
	m := &o.memory.maker
	slots, wait := m.choose(report.Wanted, present, time.Now())
	if len(slots) > 0 {
		results := make([]error, len(slots))
		var creating sync.WaitGroup
		for i, slot := range slots {
			pod := o.newPod(slot)
			creating.Go(func() { results[i] = o.Client.Create(ctx, pod) })
		}
		creating.Wait()
		if m.learn(slots, results, len(present), o.Settings.Patience, time.Now()); m.refusal.IsSet() {
			wait = m.pause
		}
	}
	if wait > 0 {
		report.WakeWithin(wait)
	}
	// The pool finds this out by itself, but only once a pod has long been missing.
	if m.refusal.IsSet() && m.pause >= time.Second && !report.State.Reason.NeedsAction() {
		report.State = m.refusal
	}
}
