package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/harness"
)

func twoReplicas(more ...string) harness.Options {
	return values(append(more, "replicaCount=2", "enableLeaderElection=true")...)
}

func (tm *team) lease() coordinationv1.LeaseSpec {
	lease := &coordinationv1.Lease{}
	tm.until(func() error { return tm.Client.Get(tm.ctx, client.ObjectKey{Namespace: tm.Name, Name: tm.Name}, lease) })
	return lease.Spec
}

func isToTheCluster(request *http.Request) bool {
	return !strings.HasPrefix(request.URL.Host, "github.")
}

// stallCluster leaves the replicas' requests to the API server unanswered for a while.
func (tm *team) stallCluster(duration time.Duration) {
	end := time.Now().Add(duration)
	for _, replica := range tm.Replicas {
		replica.Intercept(func(request *http.Request) error {
			if isToTheCluster(request) && time.Now().Before(end) {
				select {
				case <-time.After(time.Until(end)):
				case <-request.Context().Done():
				}
			}
			return request.Context().Err()
		})
	}
}

func TestAdmissionOutlivesTheLease(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, withReceiver(twoReplicas(harness.ScaleSets)))
		p := tm.up(pool{replicas: 10})
		set := tm.up(pool{name: "set", replicas: 1, config: inSet + ", labels: [self-hosted]"})
		tm.startReplica()
		var jobs []int64
		for i := range 10 {
			jobs = append(jobs, tm.hold(fmt.Sprint("ci-", i)))
		}

		for range 7 {
			tm.stallCluster(12 * time.Second)
			require.Error(t, tm.evict("ci-0"))
			tm.elapse(17 * time.Second)
			require.NoError(t, tm.TryAdmission(tm.ctx, tm.namespace))
			for i := range 10 {
				tm.requireRefusal(tm.evict(fmt.Sprint("ci-", i)), "running a job")
			}
		}

		assert.Equal(t, 7, strings.Count(tm.Log(), "leads no longer"))
		tm.finish(jobs...)
		tm.run(12)
		tm.run(2, "set")
		p.delete()
		set.delete()
		tm.untilNoSet()
	})
}

func TestALeaderWithoutItsLeaseMakesNoWriteAndStandsAgain(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, twoReplicas(harness.ScaleSets))
		tm.up(pool{replicas: 2})
		tm.up(pool{name: "set", replicas: 2, config: inSet + ", labels: [self-hosted]"})
		first, second := tm.Replicas[0], tm.startReplica()
		stop := tm.keepQueueFull(time.Second)
		var (
			isCut     atomic.Bool
			mu        sync.Mutex
			lastWrite time.Time
		)
		isCut.Store(true)
		cutAt := time.Now()
		first.Intercept(func(request *http.Request) error {
			if strings.Contains(request.URL.Path, "/leases") && isCut.Load() {
				<-request.Context().Done()
				return errors.New("no answer")
			}
			// Any replica writes the jobs that it has seen end, and the election tells of itself.
			text, _ := httputil.DumpRequest(request, true)
			isAnyReplicas := strings.Contains(string(text), "paddock-history-") || strings.Contains(request.URL.Path, tm.Name+"/events")
			if request.Method != http.MethodGet && !isAnyReplicas {
				mu.Lock()
				defer mu.Unlock()
				lastWrite = time.Now()
			}
			return nil
		})

		tm.elapse(time.Minute)
		mu.Lock()
		assert.WithinRange(t, lastWrite, cutAt.Add(5*time.Second), cutAt.Add(10*time.Second))
		mu.Unlock()
		assert.EqualValues(t, 1, *tm.lease().LeaseTransitions)
		stop()
		tm.run(4)

		isCut.Store(false)
		second.Terminate()
		tm.run(4, "set")
		assert.EqualValues(t, 2, *tm.lease().LeaseTransitions)
	})
}
