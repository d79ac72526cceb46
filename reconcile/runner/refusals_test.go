package runner

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
)

// quota is a namespace whose Runners ask for their pods as the reconciler does. A request takes 20 ms.
type quota struct {
	*refusals
	poolOf func(runner string) runnerpod.Pool

	mu          sync.Mutex
	room, tries int
}

var oneSet = runnerpod.Pool{Namespace: "team", Kind: v1alpha1.KindRunnerReplicaSet, Name: "ci"}

func newQuota(t *testing.T, runners int, poolOf func(string) runnerpod.Pool) *quota {
	q := &quota{poolOf: poolOf}
	q.refusals = newRefusals(5*time.Second, func(runner types.NamespacedName) {
		if t.Context().Err() == nil {
			go q.reconcile(runner)
		}
	})
	for i := range runners {
		q.reconcile(runnerNamed(i))
	}
	t.Cleanup(func() { time.Sleep(time.Second) })
	return q
}

func runnerNamed(i int) types.NamespacedName {
	return types.NamespacedName{Namespace: "team", Name: fmt.Sprint("ci-", i)}
}

func (q *quota) reconcile(runner types.NamespacedName) {
	pool := q.poolOf(runner.Name)
	if q.await(pool, runner).IsSet() {
		return
	}
	time.Sleep(20 * time.Millisecond)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.tries++; q.room == 0 {
		q.refused(pool, runner, condition.State{Reason: v1alpha1.ReasonQuotaExceeded})
		return
	}
	q.room--
	q.created(pool)
}

// after adds room, waits, and returns how much of it is left and how many requests were made meanwhile.
func (q *quota) after(room int, wait time.Duration) (left, tries int) {
	q.mu.Lock()
	q.room, q.tries = q.room+room, 0
	q.mu.Unlock()
	time.Sleep(wait)
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.room, q.tries
}

func TestARefusedPoolTriesOnePodAtATimeAndRefillsPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(t, 4000, func(string) runnerpod.Pool { return oneSet })
		_, tries := q.after(0, time.Minute)
		assert.Less(t, tries, 20)

		q.freed(oneSet)
		q.after(0, 100*time.Millisecond) // The quota lags.
		left, tries := q.after(1, 200*time.Millisecond)
		assert.Zero(t, left, "a job has ended")
		assert.LessOrEqual(t, tries, 3)

		q.after(0, time.Minute)
		left, tries = q.after(1000, 6*time.Second)
		assert.Zero(t, left, "the quota was raised")
		assert.Less(t, tries, 2100)

		for i := range 3990 {
			q.leave(runnerNamed(i))
		}
		left, _ = q.after(5, 6*time.Second)
		assert.Zero(t, left, "deleted Runners hold no place in the line")

		_, _ = q.after(100, time.Minute)
		q.refusals.mu.Lock()
		defer q.refusals.mu.Unlock()
		assert.Empty(t, q.lines)
		assert.Empty(t, q.lineOf)
		assert.Empty(t, q.linesIn)
	})
}

func TestRefusedRunnersOutsideASetShareTheirNamespacesPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(t, 4000, func(runner string) runnerpod.Pool {
			return runnerpod.Pool{Namespace: "team", Kind: v1alpha1.KindRunner, Name: runner}
		})
		_, tries := q.after(0, 1000*time.Second)
		assert.LessOrEqual(t, tries, 20*1000)
		left, _ := q.after(2, 5*time.Second)
		assert.Zero(t, left)
	})
}
