// Package scenarios tests the whole operator. Each test has an installation and a simulated GitHub of its own, and
// says first where it runs: in memory with a fake clock, or on a real control plane if it needs one.
package scenarios

import (
	"context"
	"flag"
	"log"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

var checksSimulation = flag.Bool("check-simulation", false,
	"run on the real control plane the scenarios that otherwise run in memory, and only those")

// atOnce is how many tests share the real control plane.
const atOnce = 5

var (
	// world is the shared real control plane, once a test has asked for it.
	world      *harness.World
	startWorld = sync.OnceValue(func() (err error) {
		world, err = harness.Start(context.Background(), cluster.Options{})
		return err
	})
	// simulated holds the world of the test that runs in memory, by its *testing.T.
	simulated sync.Map

	// alone are the tests that need the shared control plane to themselves. They go first, so that it never runs half empty.
	alone sync.WaitGroup
	// Tests of different places run side by side.
	sharedCluster, ownCluster, memory = semaphore.NewWeighted(atOnce), semaphore.NewWeighted(1), semaphore.NewWeighted(1)
)

func TestMain(m *testing.M) {
	flag.Parse()
	_ = flag.Set("test.parallel", "1000") // The places set the limits.
	debug.SetGCPercent(400)
	if err := tools.Install(context.Background(), "helm"); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if world != nil {
		world.Stop()
	}
	os.Exit(code)
}

func occupy(t *testing.T, place *semaphore.Weighted, share int64) {
	t.Helper()
	if *checksSimulation {
		t.Skip("It does not check the simulation")
	}
	if testing.Short() && place != memory {
		t.Skip("-short runs only what is in memory")
	}
	take(t, place, share)
}

func take(t *testing.T, place *semaphore.Weighted, share int64) {
	t.Helper()
	t.Parallel()
	if place == sharedCluster && share < atOnce {
		alone.Wait()
	}
	require.NoError(t, place.Acquire(t.Context(), share))
	began := time.Now()
	t.Cleanup(func() {
		t.Logf("It took %.1f s, without its wait for a turn.", time.Since(began).Seconds())
		place.Release(share)
	})
	if place == sharedCluster {
		require.NoError(t, startWorld())
	}
}

// onCluster is for a test that needs Kubernetes' own admission or controllers, or a real program such as kubectl.
func onCluster(t *testing.T) {
	t.Helper()
	occupy(t, sharedCluster, 1)
}

// aloneOnCluster is onCluster for a test that would disturb the others.
func aloneOnCluster(t *testing.T) {
	t.Helper()
	alone.Add(1)
	t.Cleanup(alone.Done)
	occupy(t, sharedCluster, atOnce)
}

// onOwnCluster is for a test that starts a control plane of its own.
func onOwnCluster(t *testing.T) {
	t.Helper()
	occupy(t, ownCluster, 1)
}

// place runs a scenario somewhere.
type place func(t *testing.T, scenario func(*testing.T))

// withCluster is onCluster as a place.
func withCluster(t *testing.T, scenario func(*testing.T)) {
	t.Helper()
	onCluster(t)
	scenario(t)
}

// inMemory runs a scenario on the simulated control plane, with the chart's own flags. It must hold on the real one too.
func inMemory(t *testing.T, scenario func(*testing.T)) {
	t.Helper()
	if *checksSimulation {
		take(t, sharedCluster, 1)
		scenario(t)
	} else {
		onFakeClock(t, scenario)
	}
}

// onFakeClock is inMemory for a scenario that waits for minutes, or asserts when things happen.
func onFakeClock(t *testing.T, scenario func(*testing.T)) {
	t.Helper()
	occupy(t, memory, 1)
	synctest.Test(t, func(t *testing.T) {
		w, err := harness.StartInMemory(t.Context())
		require.NoError(t, err)
		simulated.Store(t, w)
		t.Cleanup(func() {
			simulated.Delete(t)
			w.Stop()
			time.Sleep(time.Hour) // A goroutine that outlasts this has leaked, and fails the test.
		})
		scenario(t)
	})
}

func worldOf(t *testing.T) *harness.World {
	stored, _ := simulated.Load(t)
	if w, isInMemory := stored.(*harness.World); isInMemory {
		return w
	}
	return world
}
