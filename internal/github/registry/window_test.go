package registry

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowAllowsABurstAndThenSlides(t *testing.T) {
	window, start := newWindow(1500, 5*time.Minute), time.Now()
	reserve := func(count int, after time.Duration) (granted int) {
		for i := range count {
			if window.Reserve("team", fmt.Sprint(after, i), start.Add(after)) {
				granted++
			}
		}
		return granted
	}
	assert.Equal(t, 1000, reserve(1000, 0))
	assert.Equal(t, 352, reserve(600, time.Minute), "the last tenth comes at an even pace")
	for second := 62; second < 300; second += 2 {
		assert.Equal(t, 1, reserve(2, time.Duration(second)*time.Second))
	}
	assert.Zero(t, reserve(1, 5*time.Minute-time.Second))
	window.Note("team", fmt.Sprint(time.Duration(0), 0), start.Add(time.Minute)) // One of the first was slow to register.
	assert.Equal(t, 999+1, reserve(1100, 5*time.Minute))
}

func TestAHugePoolLeavesAnotherTeamRoomInTheWindow(t *testing.T) {
	window, now := newWindow(1500, 5*time.Minute), time.Now()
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
	assert.Equal(t, 1352, reserve("huge", 4000), "a team that is alone begins on the last tenth")
}

func TestANewTeamWaitsOnlySecondsForATeamThatWasAlone(t *testing.T) {
	for arrival := 0; arrival < 900; arrival += 98 {
		window, start, granted := newWindow(1500, 5*time.Minute), time.Now(), 0
		at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
		for second := 0; second <= arrival || !window.Reserve("new", "first", at(second)); second++ {
			require.Less(t, second, arrival+10, "a team that came after %d seconds", arrival)
			for window.Reserve("huge", fmt.Sprint(granted), at(second)) {
				granted++
			}
		}
		assert.GreaterOrEqual(t, granted, arrival*5, "a team that is alone sustains the whole limit")
	}
}
