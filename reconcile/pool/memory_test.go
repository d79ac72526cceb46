package pool

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/runnerpod"
)

func TestOnlyALargePoolRestsBetweenPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, key := &Engine{memories: map[runnerpod.Pool]*memory{}}, runnerpod.Pool{Name: "ci"}
		m := e.memory(key)
		assert.Zero(t, e.Rest(key), "a pod's event comes before the first pass")
		for size, want := range map[int64]time.Duration{200: 0, 700: 400 * time.Millisecond, 10000: 1900 * time.Millisecond} {
			m.size.Store(size)
			m.passedAt = time.Now().Add(-100 * time.Millisecond)
			assert.Equal(t, want, e.Rest(key), size)
		}
	})
}
