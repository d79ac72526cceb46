package github

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testTimeout = 20 * time.Second

// appHost mints tokens that live for an hour, and answers in memory so that the fake clock can move.
type appHost struct {
	mintingHangs, allHangs atomic.Bool
	mints                  atomic.Int64
}

func (h *appHost) RoundTrip(request *http.Request) (*http.Response, error) {
	isMint := strings.HasSuffix(request.URL.Path, "/access_tokens")
	if isMint {
		h.mints.Add(1)
	}
	if h.allHangs.Load() || isMint && h.mintingHangs.Load() {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	reply := httptest.NewRecorder()
	fmt.Fprintf(reply, `{"runners": [], "token": "t", "expires_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	return reply.Result(), nil
}

// withApp runs a test under a fake clock, with a client whose first token is new.
func withApp(t *testing.T, test func(*testing.T, *appHost, *Client)) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	synctest.Test(t, func(t *testing.T) {
		host := &appHost{}
		client, err := NewClient("test", Credential{AppID: "1", AppInstallationID: "2", AppPrivateKey: string(text)},
			Options{Transport: host, Timeout: testTimeout, ReadsPerHour: 3000, RemovalsPerMinute: 170})
		require.NoError(t, err)
		_, err = client.ListRunners(t.Context(), acme)
		require.NoError(t, err)
		defer time.Sleep(testTimeout) // Minting outlives those who asked for it.
		test(t, host, client)
	})
}

// assertEachCallEndsWithItsContext makes that many of each call at once.
func assertEachCallEndsWithItsContext(t *testing.T, client *Client, times int) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	began := time.Now()
	var calls sync.WaitGroup
	for _, call := range []func() error{
		func() error { _, err := client.ListRunners(ctx, acme); return err },
		func() error { _, _, err := client.FindRunner(ctx, acme, "runner"); return err },
		func() error { _, err := client.CreateRegistrationToken(ctx, acme); return err },
		func() error { _, err := client.ActiveJobs(ctx, "acme/app"); return err },
		func() error { return client.RemoveRunner(ctx, acme, 1) },
	} {
		for range times {
			calls.Go(func() { assert.Error(t, call()) })
		}
	}
	calls.Wait()
	assert.Equal(t, 5*time.Second, time.Since(began))
}

func TestCallsEndWithTheirContextWhileMintingHangs(t *testing.T) {
	withApp(t, func(t *testing.T, host *appHost, client *Client) {
		time.Sleep(time.Hour)
		host.allHangs.Store(true)
		assertEachCallEndsWithItsContext(t, client, 3)
		assert.EqualValues(t, 2, host.mints.Load(), "they share one request for a token")

		host.allHangs.Store(false)
		time.Sleep(testTimeout)
		_, err := client.ListRunners(t.Context(), acme)
		assert.NoError(t, err)
	})
}

func TestCallsEndWithTheirContextWhileTheyWaitForASlotOrABudget(t *testing.T) {
	withApp(t, func(t *testing.T, host *appHost, client *Client) {
		host.allHangs.Store(true)
		assertEachCallEndsWithItsContext(t, client, 400)
	})
}

func TestATokenThatIsDueServesWhileMintingHangs(t *testing.T) {
	withApp(t, func(t *testing.T, host *appHost, client *Client) {
		time.Sleep(57 * time.Minute)
		host.mintingHangs.Store(true)
		began := time.Now()
		_, err := client.ListRunners(t.Context(), acme)
		require.NoError(t, err)
		assert.Zero(t, time.Since(began))
		synctest.Wait()
		assert.EqualValues(t, 2, host.mints.Load(), "the next one has been asked for")
	})
}
