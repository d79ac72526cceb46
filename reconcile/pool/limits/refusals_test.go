package limits

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// quota is a namespace whose Runners ask for their pods as the reconciler does. A request takes 20 ms.
type quota struct {
	*Refusals
	poolOf func(runner string) poolkey.Group

	mu          sync.Mutex
	room, tries int
}

var oneSet = poolkey.Group{Namespace: "team", Kind: v1alpha1.KindRunnerReplicaSet, Name: "ci"}

func newQuota(t *testing.T, runners int, poolOf func(string) poolkey.Group) *quota {
	q := &quota{poolOf: poolOf}
	q.Refusals = NewRefusals(5*time.Second, func(runner poolkey.Group) {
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

func runnerNamed(i int) poolkey.Group {
	return poolkey.Group{Namespace: "team", Kind: v1alpha1.KindRunner, Name: fmt.Sprint("ci-", i)}
}

func (q *quota) reconcile(runner poolkey.Group) {
	_ = q.Try(q.poolOf(runner.Name), runner, func() error {
		time.Sleep(20 * time.Millisecond)
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.tries++; q.room == 0 {
			return errFull
		}
		q.room--
		return nil
	})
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
		q := newQuota(t, 4000, func(string) poolkey.Group { return oneSet })
		_, tries := q.after(0, time.Minute)
		assert.Less(t, tries, 20)

		q.Freed(oneSet)
		q.after(0, 100*time.Millisecond) // The quota lags.
		left, tries := q.after(1, 200*time.Millisecond)
		assert.Zero(t, left, "a job has ended")
		assert.LessOrEqual(t, tries, 3)

		q.after(0, time.Minute)
		left, tries = q.after(1000, 6*time.Second)
		assert.Zero(t, left, "the quota was raised")
		assert.Less(t, tries, 2100)

		for i := range 3990 {
			q.Leave(runnerNamed(i))
		}
		left, _ = q.after(5, 6*time.Second)
		assert.Zero(t, left, "deleted Runners hold no place in the line")

		_, _ = q.after(100, time.Minute)
		q.Refusals.mu.Lock()
		defer q.Refusals.mu.Unlock()
		assert.Empty(t, q.lines)
		assert.Empty(t, q.lineOf)
		assert.Empty(t, q.linesIn)
	})
}

func TestRefusedRunnersOutsideASetShareTheirNamespacesPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(t, 4000, func(runner string) poolkey.Group {
			return poolkey.Group{Namespace: "team", Kind: v1alpha1.KindRunner, Name: runner}
		})
		_, tries := q.after(0, 1000*time.Second)
		assert.LessOrEqual(t, tries, 20*1000)
		left, _ := q.after(2, 5*time.Second)
		assert.Zero(t, left)
	})
}

var errFull = errors.New("exceeded quota: pods")

func TestAGroupThatMakesItsOwnPodsTriesOneAfterEachPauseUntilAPodGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan poolkey.Group, 1)
		r := NewRefusals(time.Minute, func(maker poolkey.Group) { woken <- maker })
		tryThree := func() (tries int) {
			for range 3 {
				assert.Equal(t, errFull, r.Try(oneSet, oneSet, func() error { tries++; return errFull }))
			}
			return tries
		}
		nextPause := func() time.Duration {
			start := time.Now()
			<-woken
			return time.Since(start)
		}
		for i := range 20 {
			want := min(firstPause<<i, time.Minute)
			assert.Equal(t, 1, tryThree())
			assert.Equal(t, want >= time.Second, r.Lasting(oneSet) != nil, want)
			assert.Equal(t, want, nextPause())
		}
		tryThree()
		r.Freed(oneSet)
		assert.Equal(t, firstPause, nextPause())

		time.Sleep(2 * time.Second)
		assert.Equal(t, 1, tryThree(), "a large group comes late for its turn")
		r.Leave(oneSet)
		assert.NoError(t, r.Try(oneSet, oneSet, func() error { return nil }), "a later need starts afresh")
	})
}

func TestATakenNameIsNoRefusal(t *testing.T) {
	r := NewRefusals(time.Minute, nil)
	taken := apierrors.NewAlreadyExists(schema.GroupResource{Resource: "pods"}, "ci-0")
	assert.Equal(t, taken, r.Try(oneSet, oneSet, func() error { return taken }))
	assert.NoError(t, r.Try(oneSet, oneSet, func() error { return nil }))
}
