package registry

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWindowAllowsABurstAndThenSlides(t *testing.T) {
	window, start := NewWindow(1500, 5*time.Minute), time.Now()
	reserve := func(count int, after time.Duration) (granted int) {
		for i := range count {
			if window.Reserve(fmt.Sprint(after, i), start.Add(after)) {
				granted++
			}
		}
		return granted
	}
	assert.Equal(t, 1000, reserve(1000, 0))
	assert.Equal(t, 500, reserve(600, time.Minute))
	assert.Zero(t, reserve(1, 5*time.Minute-time.Second))
	window.Note(fmt.Sprint(time.Duration(0), 0), start.Add(time.Minute)) // One of the first was slow to register.
	assert.Equal(t, 999, reserve(1100, 5*time.Minute))
}
