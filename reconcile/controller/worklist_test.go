package controller

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// work runs a controller's workers on its worklist, until the test ends.
func work(t *testing.T, do func(reconcile.Request)) Worklist {
	worklist := newFairWorklist("", workqueue.DefaultTypedItemBasedRateLimiter[reconcile.Request]())
	t.Cleanup(worklist.ShutDown)
	for range workers {
		go func() {
			for request, isShut := worklist.Get(); !isShut; request, isShut = worklist.Get() {
				do(request)
				worklist.Done(request)
			}
		}()
	}
	return worklist
}

func TestSlowNamespacesLeaveWorkersForTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow, quick atomic.Int64
		worklist := work(t, func(request reconcile.Request) {
			if strings.HasPrefix(request.Namespace, "slow") {
				time.Sleep(10 * time.Second)
				slow.Add(1)
			} else {
				quick.Add(1)
			}
		})
		for team := range 3 {
			for i := range 4000 {
				worklist.Add(Request(fmt.Sprint("slow-", team), fmt.Sprint(i)))
			}
		}
		for i := range int64(100) {
			worklist.Add(Request("quick", "pool"))
			synctest.Wait()
			require.Equal(t, i+1, quick.Load(), "it is served at once")
			time.Sleep(time.Second)
		}
		time.Sleep(3 * 4000 * 10 * time.Second / (workers / 2))
		assert.EqualValues(t, 3*4000, slow.Load(), "they keep at least half of the workers busy")
	})
}

func TestNamespacesTakeTurnsWhenAllWorkersAreBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var late atomic.Int64
		worklist := work(t, func(request reconcile.Request) {
			if time.Sleep(time.Second); request.Name == "late" {
				late.Add(1)
			}
		})
		for team := range workers {
			for i := range 50 {
				worklist.Add(Request(fmt.Sprint("team-", team), fmt.Sprint(i)))
			}
		}
		worklist.Add(Request("", "late")) // Some controllers' requests name a namespace.
		time.Sleep(5 * time.Second)
		assert.EqualValues(t, 1, late.Load())
		time.Sleep(time.Hour)
	})
}

func TestOnePassMakesOnlySomeOfItsWrites(t *testing.T) {
	var made atomic.Int64
	more, err := Some(slices.Repeat([]func() error{func() error { made.Add(1); return nil }}, 4000))
	require.NoError(t, err)
	assert.True(t, more)
	assert.EqualValues(t, 100, made.Load())
}
