package record

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBackoffGrowsToItsCapAndNeverGivesUp(t *testing.T) {
	policy, now := BackoffPolicy{Threshold: 3, Base: 10 * time.Second, Cap: 5 * time.Minute}, time.Unix(0, 0)
	var backoff Backoff
	for range policy.Threshold {
		assert.False(t, backoff.Active(policy))
		backoff = backoff.Failed(policy, now, "", "")
	}
	var pauses []float64
	for range 100 {
		next := backoff.NextStart(policy)
		pauses, now = append(pauses, next.Sub(now).Seconds()), next
		backoff = backoff.Retried(now).Failed(policy, now.Add(time.Second), "", "")
	}
	assert.Equal(t, []float64{10, 20, 40, 80, 160, 300, 300}, pauses[:7])
	assert.InDelta(t, 300, pauses[99], 0)
	assert.False(t, backoff.Cleared().Active(policy))
}
