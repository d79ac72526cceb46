package pause

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAPauseDoublesUpToItsLimit(t *testing.T) {
	for times, want := range map[int]time.Duration{-1: 1, 0: 1, 1: 2, 4: 16, 5: 30, 63: 30, 1 << 30: 30} {
		assert.Equal(t, want*time.Second, Doubled(time.Second, times, 30*time.Second), times)
	}
}
