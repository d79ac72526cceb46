package lease

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// memoryLock is a Lease that nobody else wants. Each write takes delay, and fails while isDown.
type memoryLock struct {
	resourcelock.LeaseLock
	record atomic.Pointer[resourcelock.LeaderElectionRecord]
	isDown atomic.Bool
	delay  time.Duration
}

func newMemoryLock(delay time.Duration) *memoryLock {
	l := &memoryLock{delay: delay}
	l.LockConfig.Identity = "first"
	l.record.Store(&resourcelock.LeaderElectionRecord{})
	return l
}

func (l *memoryLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record := *l.record.Load()
	return &record, []byte(record.RenewTime.String()), nil
}

func (l *memoryLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.isDown.Load() {
		return errors.New("down")
	}
	time.Sleep(l.delay)
	l.record.Store(&record)
	return nil
}

type anyServer struct{}

func (anyServer) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

func send(ctx context.Context, term *Term) error {
	response, err := term.Fence(anyServer{}).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil))
	if err == nil {
		response.Body.Close()
	}
	return err
}

func TestATermEndsTenSecondsAfterItsLastRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, lock, began := NewTerm(), newMemoryLock(3*time.Second), time.Now()
		require.NoError(t, send(t.Context(), term), "a standby's guard calls GitHub")

		require.NoError(t, term.Serve(t.Context(), lock, func(ctx context.Context) error {
			synctest.Wait() // The first renewal leaves as the lease is won, and arrives three seconds later.
			lock.isDown.Store(true)
			require.NoError(t, send(t.Context(), term))
			<-ctx.Done()
			assert.Equal(t, 13*time.Second, time.Since(began))
			lock.isDown.Store(false)
			return nil
		}))

		require.ErrorIs(t, send(t.Context(), term), errOver)
		require.NoError(t, send(ForAnyReplica(t.Context()), term))
		assert.Equal(t, "first", lock.record.Load().HolderIdentity, "a lease that has run out may be another's to give up")
	})
}

func TestAWokenLeaderSendsNothingEvenBeforeItsTimerFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, lock := NewTerm(), newMemoryLock(0)
		renew := func() error {
			return termLock{lock, term}.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "first"})
		}
		require.NoError(t, renew())
		term.timer.Stop()
		time.Sleep(17 * time.Second)

		require.ErrorIs(t, send(t.Context(), term), errOver)
		require.ErrorIs(t, renew(), errOver)
	})
}

func TestAStoppingLeaderKeepsItsLeaseUntilItHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, lock := NewTerm(), newMemoryLock(0)
		stop, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		require.NoError(t, term.Serve(stop, lock, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(20 * time.Second)
			return send(context.WithoutCancel(ctx), term)
		}))

		assert.Empty(t, lock.record.Load().HolderIdentity)
		assert.True(t, term.IsOver())
	})
}
