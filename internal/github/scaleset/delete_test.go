package scaleset

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
)

// outage is a GitHub that never answers, and counts the tries.
type outage struct{ tries int }

func (o *outage) RoundTrip(*http.Request) (*http.Response, error) {
	o.tries++
	return nil, errors.New("no route")
}

func TestASetThatCannotBeDeletedIsTriedWithPausesAndGivenUpAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, lock := &outage{}, releasedLocks()[0]
		lock.ID = 7
		keeper := &Keeper{Locks: newLocks(), Credentials: &credentials.Store{
			Own: github.Credential{Token: "token"}, Refresh: time.Minute,
			Options: github.Options{Transport: server, Timeout: time.Minute, ReadsPerHour: 1000},
		}}
		require.NoError(t, keeper.Locks.save(t.Context(), lock))
		began := time.Now()
		for {
			isDone, err := keeper.Keep(t.Context(), Wish{Owner: lock.Owner})
			if require.NoError(t, err); isDone {
				break
			}
			time.Sleep(10 * time.Second)
			if time.Since(began) < deletionLimit {
				require.ErrorContains(t, keeper.DeletionFailure(lock.Owner), "no route")
			}
			require.Less(t, time.Since(began), deletionLimit+3*time.Minute)
		}
		assert.Greater(t, time.Since(began), deletionLimit)
		assert.InDelta(t, 64, server.tries, 2, "about one try a minute")
		assert.Empty(t, keeper.tenders)
	})
}
