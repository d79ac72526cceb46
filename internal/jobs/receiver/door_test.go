package receiver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/internal/model/job"
)

// served is a receiver on the loopback address.
type served struct {
	*testing.T
	address string
	room    *semaphore.Weighted
	open    atomic.Int64
}

func serve(t *testing.T, record func(context.Context, job.Job) error) *served {
	t.Helper()
	receiver := New((&SigningSecret{Given: secret}).Current, record, func() {})
	server, listener, err := Listen("127.0.0.1:0", receiver)
	require.NoError(t, err)
	s, follow := &served{T: t, room: receiver.room, address: listener.Addr().String()}, server.ConnState
	server.ConnState = func(c net.Conn, state http.ConnState) {
		s.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		follow(c, state)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		s.until(func() bool { return s.open.Load() == 0 })
	})
	return s
}

func discard(context.Context, job.Job) error { return nil }

func (s *served) until(holds func() bool) {
	s.Helper()
	require.Eventually(s, holds, 8*time.Second, 5*time.Millisecond)
}

func (s *served) send(text string) net.Conn {
	conn, err := net.Dial("tcp", s.address)
	require.NoError(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, text) // A refusal may cut it short.
	return conn
}

func head(signature string, length int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: h\r\nX-Github-Event: workflow_job\r\nX-Hub-Signature-256: %s\r\nContent-Length: %d\r\n\r\n", signature, length)
}

func signed(size int) string {
	body := event("queued", "queued")
	body += strings.Repeat("\n", size-len(body))
	return head(sign(body), len(body)) + body
}

// answer is the status of the next response, or zero if the connection ends without one.
func answer(conn net.Conn) int {
	_ = conn.SetReadDeadline(time.Now().Add(8 * time.Second)) // The server's own limit is later.
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestLargeBodiesShareABudget(t *testing.T) {
	s, unfinished := serve(t, discard), head("sha256=00", MaxBody)+strings.Repeat(" ", 2*usualBody)
	assert.Equal(t, http.StatusOK, answer(s.send(signed(MaxBody))))
	var holders []net.Conn
	for range 4 {
		holders = append(holders, s.send(unfinished))
	}
	isSpent := func() bool {
		if !s.room.TryAcquire(1) {
			return true
		}
		s.room.Release(1)
		return false
	}
	s.until(isSpent)
	assert.Equal(t, http.StatusServiceUnavailable, answer(s.send(unfinished)), "without a wait for the rest")
	assert.Equal(t, http.StatusUnauthorized, answer(s.send(head("", MaxBody))), "before any of the body")
	assert.Equal(t, http.StatusOK, answer(s.send(signed(usualBody))))
	require.NoError(t, holders[0].Close())
	s.until(func() bool { return !isSpent() })
	assert.Equal(t, http.StatusOK, answer(s.send(signed(MaxBody))))
}

func TestBodiesOfUnknownLength(t *testing.T) {
	for size, want := range map[int]error{0: nil, usualBody: nil, usualBody + 1: nil, MaxBody: nil, MaxBody + 1: errTooLarge} {
		body, free, err := readBody(&http.Request{ContentLength: -1, Body: io.NopCloser(strings.NewReader(strings.Repeat("x", size)))}, semaphore.NewWeighted(largeBodies))
		free()
		assert.Equal(t, want, err, size)
		assert.Len(t, body, size)
	}
}

func TestHeadersAreLimited(t *testing.T) {
	s := serve(t, discard)
	const start = "POST / HTTP/1.1\r\nHost: h\r\n"
	assert.Equal(t, http.StatusBadRequest, answer(s.send(start+strings.Repeat("a:\n", 2*maxHeaderLines))))
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, answer(s.send(start+"a: "+strings.Repeat("x", 2*maxHeaderBytes))))
	proxy := s.send("")
	for range maxHeaderLines {
		_, _ = io.WriteString(proxy, signed(1000))
		require.Equal(t, http.StatusOK, answer(proxy), "each request on a connection is counted by itself")
	}
}

func TestStrangersMakeWayForADelivery(t *testing.T) {
	s := serve(t, discard)
	for i := range maxStrangers + 200 {
		s.send([]string{"", "POST / HTTP/1.1\r\nHo", head("sha256=00", usualBody) + "{"}[i%3])
	}
	assert.Equal(t, http.StatusOK, answer(s.send(signed(10<<10))))
	s.until(func() bool { return s.open.Load() <= maxStrangers })
}

func TestOnlyASignedDeliveryKeepsItsConnection(t *testing.T) {
	s := serve(t, discard)
	for _, request := range []string{"GET / HTTP/1.1\r\nHost: h\r\n\r\n", "OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n", head("sha256=00", 0)} {
		assert.NotZero(t, answer(s.send(request)))
	}
	s.until(func() bool { return s.open.Load() == 0 })
}

func TestDeliveriesThatWaitForTheStoreAreNotStrangers(t *testing.T) {
	var waiting sync.WaitGroup
	waiting.Add(maxStrangers + 200)
	s := serve(t, func(context.Context, job.Job) error {
		waiting.Done()
		waiting.Wait()
		return nil
	})
	var deliveries []net.Conn
	for range maxStrangers + 200 {
		deliveries = append(deliveries, s.send(signed(1000)))
	}
	for _, conn := range deliveries {
		require.Equal(t, http.StatusOK, answer(conn))
	}
}

func TestABurstLengthensTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &door{}
		for range maxStrangers {
			d.add(&caller{door: d})
		}
		wait := func() time.Duration {
			_, wait := d.inTheWay()
			return wait
		}
		assert.Equal(t, time.Second, wait())
		for _, want := range []time.Duration{time.Second, time.Second, time.Second, time.Second, 0} {
			time.Sleep(time.Second)
			assert.Zero(t, wait())
			trust((&http.Request{}).WithContext(context.WithValue(t.Context(), callerKey{}, &caller{door: d})))
			assert.Equal(t, want, wait())
		}
	})
}
