package scenarios

import (
	"fmt"
	"strings"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const (
	// Only a failing test waits this long. The fake clock must outlast the longest default, the start deadline.
	timeout, fakeTimeout = 2 * time.Minute, 20 * time.Minute
	tick                 = 100 * time.Millisecond
)

// until waits for check to pass, and fails the test with its last complaint.
func (tm *team) until(check func() error) {
	tm.Helper()
	for began, limit := time.Now(), timeout; ; {
		if tm.IsInMemory() {
			synctest.Wait()
			limit = fakeTimeout
		}
		asked := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > limit {
			tm.shared.complaint = err
			tm.Fatal(err)
		}
		// A check that runs a program, or a long wait, must not take the processor from what it waits for.
		time.Sleep(max(tick, min(3*time.Since(asked), time.Second), time.Since(began)/50))
	}
}

// untilEqual waits for a value. Values are compared as they print.
func untilEqual[T any](tm *team, what string, want T, get func() T) {
	tm.Helper()
	tm.until(func() error {
		if got := get(); fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s: want %v, got %v", what, want, got)
		}
		return nil
	})
}

func (tm *team) untilTrue(what string, holds func() bool) {
	tm.Helper()
	untilEqual(tm, what, true, holds)
}

// elapse moves the fake clock on, and returns when everything is at rest.
func (tm *team) elapse(duration time.Duration) {
	tm.Helper()
	require.True(tm, tm.IsInMemory(), "this test needs onFakeClock")
	time.Sleep(duration)
	synctest.Wait()
}

// afterPasses returns once each pool has finished a pass that began later, so that a test can assert that nothing
// has happened. The fake clock also goes past every wait that derives from the patience.
func (tm *team) afterPasses() {
	tm.Helper()
	if tm.IsInMemory() {
		tm.elapse(150 * time.Second)
		return
	}
	// Each list wakes the scope's pools before the next is asked for. The first may be under way already.
	before := tm.listsByScope()
	tm.untilTrue("each scope with runners has been listed again", func() bool {
		now := tm.listsByScope()
		for _, pod := range tm.ungated() {
			config, err := v1alpha1.ParseConfig(pod.Annotations[v1alpha1.AnnotationConfig])
			if err != nil || config.Registration == v1alpha1.RegistrationScaleSet || config.HasOwnTemplate() {
				continue
			}
			if scope := strings.ToLower(config.Scope().Name); before[scope] > 0 && now[scope] < before[scope]+2 {
				return false
			}
		}
		return true
	})
	for _, replica := range tm.Replicas {
		tm.until(func() error { return tm.whyNotIdle(replica) })
	}
}

func (tm *team) listsByScope() map[string]int {
	counts := map[string]int{}
	tm.requests(func(r githubsim.Request) bool {
		scope, isList := strings.CutSuffix(strings.ToLower(r.Path), "/actions/runners?per_page=100&page=1")
		if isList {
			counts[strings.NewReplacer("/api/v3/repos/", "", "/api/v3/orgs/", "", "/api/v3/enterprises/", "").Replace(scope)]++
		}
		return isList
	})
	return counts
}

// whyNotIdle is nil at a moment when no controller has work in hand or waiting.
func (tm *team) whyNotIdle(replica *harness.Replica) error {
	text, err := replica.Scrape()
	require.NoError(tm, err)
	require.Contains(tm, text, "workqueue_depth{")
	for line := range strings.Lines(text) {
		if name, value, _ := harness.Series(line); value > 0 &&
			(strings.HasPrefix(name, "workqueue_depth{") || strings.HasPrefix(name, "controller_runtime_active_workers{")) {
			return fmt.Errorf("the operator is still at work: %s", line)
		}
	}
	return nil
}
