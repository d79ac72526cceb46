package fairshare

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

type server struct{ requests atomic.Int64 }

func (s *server) RoundTrip(*http.Request) (*http.Response, error) {
	s.requests.Add(1)
	return httptest.NewRecorder().Result(), nil
}

func TestABusyNamespaceGetsTheWholeRateAndDelaysAnotherByOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &server{}
		config := &rest.Config{Host: "cluster.test", QPS: 100, Burst: 200, Transport: cluster}
		Limit(config)
		pods := corev1client.NewForConfigOrDie(config)
		ctx, stop := context.WithCancel(t.Context())
		var busy sync.WaitGroup
		for range 48 {
			busy.Go(func() {
				for ctx.Err() == nil {
					_ = pods.Pods("busy").Delete(ctx, "pod", metav1.DeleteOptions{})
				}
			})
		}
		time.Sleep(10 * time.Second)
		assert.InDelta(t, 200+10*100, cluster.requests.Load(), 1)

		start := time.Now()
		require.NoError(t, pods.Pods("other").Delete(ctx, "pod", metav1.DeleteOptions{}))
		assert.LessOrEqual(t, time.Since(start), 21*time.Millisecond)
		stop()
		busy.Wait()
	})
}
