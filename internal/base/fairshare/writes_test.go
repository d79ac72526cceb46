package fairshare

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// slowServer answers 50 requests a second, in order, and none for the namespace "hangs".
type slowServer struct{ processor chan struct{} }

func (s slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.URL.Path, "/hangs/") {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	s.processor <- struct{}{}
	time.Sleep(20 * time.Millisecond)
	<-s.processor
	return httptest.NewRecorder().Result(), nil
}

// timeBeside times a request while 500 callers write to the given namespaces, through a limited client.
func timeBeside(t *testing.T, namespaces []string, request func(limited, other corev1client.CoreV1Interface) error) time.Duration {
	t.Helper()
	config := &rest.Config{Host: "cluster.test", QPS: 100, Burst: 200, Transport: slowServer{make(chan struct{}, 1)}}
	other := corev1client.NewForConfigOrDie(config)
	Limit(config)
	limited := corev1client.NewForConfigOrDie(config)
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for i := range 500 {
		callers.Go(func() {
			for ctx.Err() == nil {
				_ = limited.Pods(namespaces[i%len(namespaces)]).Delete(ctx, "pod", metav1.DeleteOptions{})
			}
		})
	}
	time.Sleep(11 * time.Second)
	began := time.Now()
	require.NoError(t, request(limited, other))
	return time.Since(began)
}

func TestAFloodOfWritesLeavesASlowServerAShortLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var teams []string
		for i := range 100 {
			teams = append(teams, fmt.Sprint("team-", i))
		}
		assert.Less(t, timeBeside(t, teams, func(_, other corev1client.CoreV1Interface) error {
			return other.Pods("lease").Delete(t.Context(), "pod", metav1.DeleteOptions{})
		}), time.Second)
	})
}

func TestWritesThatHangInOneNamespaceHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Less(t, timeBeside(t, []string{"hangs"}, func(limited, _ corev1client.CoreV1Interface) error {
			return limited.Pods("other").Delete(t.Context(), "pod", metav1.DeleteOptions{})
		}), 50*time.Millisecond)
	})
}
