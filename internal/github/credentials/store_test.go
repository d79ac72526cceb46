package credentials

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// apiServer has one Secret, named github, in each namespace. It keeps to the operator's default rate of requests.
type apiServer struct {
	client.Reader
	limit *rate.Limiter
	hangs atomic.Bool
	token atomic.Int64
}

func (a *apiServer) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if a.hangs.Load() {
		<-ctx.Done()
	}
	if err := a.limit.Wait(ctx); err != nil {
		return err
	}
	if key.Name != "github" {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	object.(*corev1.Secret).Data = map[string][]byte{"github_token": fmt.Append(nil, a.token.Load())}
	return nil
}

func withStore(t *testing.T, test func(*testing.T, *apiServer, *Store)) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Hour) // Reads outlive those who asked for them.
		server := &apiServer{limit: rate.NewLimiter(100, 200)}
		test(t, server, &Store{Reader: server, Refresh: 30 * time.Second})
	})
}

var teams = Ref{Namespace: "team", Name: "github"}

func TestAReadThatHangsHoldsNoCallerPastItsContext(t *testing.T) {
	withStore(t, func(t *testing.T, server *apiServer, store *Store) {
		server.hangs.Store(true)
		go func() { _, _ = store.Client(t.Context(), teams) }()
		synctest.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		began := time.Now()
		_, err := store.Client(ctx, teams)
		assert.Equal(t, 5*time.Second, time.Since(began))
		require.ErrorContains(t, err, "team/github")
		assert.Equal(t, v1alpha1.ReasonWaitingForToken, github.AsError(err).Reason)
	})
}

func TestTheLastCredentialServesWhileTheAPIServerHangs(t *testing.T) {
	withStore(t, func(t *testing.T, server *apiServer, store *Store) {
		first, err := store.Client(t.Context(), teams)
		require.NoError(t, err)
		server.hangs.Store(true)
		for range 3 {
			time.Sleep(time.Minute)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			again, err := store.Client(ctx, teams)
			require.NoError(t, ctx.Err(), "the caller has time left to ask GitHub")
			cancel()
			require.NoError(t, err)
			assert.Same(t, first, again)
		}

		server.hangs.Store(false)
		server.token.Add(1)
		time.Sleep(time.Minute)
		rotated, err := store.Client(t.Context(), teams)
		require.NoError(t, err)
		assert.NotSame(t, first, rotated)
	})
}

func TestOneTeamsManySecretsDelayNoOthers(t *testing.T) {
	withStore(t, func(t *testing.T, _ *apiServer, store *Store) {
		for n := range 2000 {
			go func() { _, _ = store.Client(t.Context(), Ref{Namespace: "big", Name: fmt.Sprint("missing-", n)}) }()
		}
		time.Sleep(time.Second)
		began := time.Now()
		_, err := store.Client(t.Context(), teams)
		require.NoError(t, err)
		assert.Zero(t, time.Since(began))
	})
}
