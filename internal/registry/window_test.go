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
			if window.Reserve("team", fmt.Sprint(after, i), start.Add(after)) {
				granted++
			}
		}
		return granted
	}
	assert.Equal(t, 1000, reserve(1000, 0))
	assert.Equal(t, 500, reserve(600, time.Minute))
	assert.Zero(t, reserve(1, 5*time.Minute-time.Second))
	window.Note("team", fmt.Sprint(time.Duration(0), 0), start.Add(time.Minute)) // One of the first was slow to register.
	assert.Equal(t, 999, reserve(1100, 5*time.Minute))
}

func TestAHugePoolLeavesAnotherTeamRoomInTheWindow(t *testing.T) {
	window, now := NewWindow(1500, 5*time.Minute), time.Now()
	reserve := func(team string, count int) (granted int) {
		for i := range count {
			if window.Reserve(team, fmt.Sprint(team, now, i), now) {
				granted++
			}
		}
		return granted
	}
	assert.Equal(t, 1, window.Room("small", 1, now))
	assert.Equal(t, 1350, reserve("huge", 4000))
	assert.Equal(t, 150, reserve("small", 200))

	now = now.Add(5 * time.Minute)
	assert.Equal(t, 1500, reserve("huge", 4000), "a team that is alone gets all of it")
}
