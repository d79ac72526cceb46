package pool

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/model/poolkey"
)

func TestOnlyALargePoolRestsBetweenPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, key := &Engine{memories: map[poolkey.Group]*memory{}}, poolkey.Group{Name: "ci"}
		m := e.memory(key)
		assert.Zero(t, e.Last(key).Rest(), "a pod's event comes before the first pass")
		for size, want := range map[int]time.Duration{200: 0, 700: 400 * time.Millisecond, 10000: 1900 * time.Millisecond} {
			m.last = Summary{pods: size, at: time.Now().Add(-100 * time.Millisecond)}
			assert.Equal(t, want, e.Last(key).Rest(), size)
		}
	})
}
