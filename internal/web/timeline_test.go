package web

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/report/why"
)

func TestEachBurstOfJobsHasAScaleOfItsOwn(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(1_800_000_000+int64(seconds), 0) }
	const day = 86400
	old := &why.Job{QueuedAt: at(0), SchedulingFrom: at(10), Scheduling: new(why.Seconds(15)), StartedAt: at(50), EndedAt: at(100)}
	running, queued := &why.Job{State: history.Running, StartedAt: at(day)}, &why.Job{State: history.Queued, QueuedAt: at(day + 30)}
	got := newTimeline([]*why.Job{old, running, queued}, at(day+60))

	require.Len(t, got.Bursts, 2)
	assert.Equal(t, []lane{
		{queued, []bar{{"waiting", "49.70%", "49.70%"}}, "99.40%"}, {running, []bar{{"running", "0.00%", "99.40%"}}, "99.40%"},
	}, got.Bursts[0].Lanes)
	assert.Equal(t, []bar{{"waiting", "0.00%", "49.70%"}, {"scheduling", "9.94%", "14.91%"}, {"running", "49.70%", "49.70%"}}, got.Bursts[1].Lanes[0].Bars)
}

func TestALongQueueLeavesRoomForTheJobsThatHaveRun(t *testing.T) {
	var jobs []*why.Job
	for i := range 200 {
		jobs = append(jobs, &why.Job{ID: int64(i), State: []history.State{history.Running, history.Queued}[i/100]})
	}
	lanes := newTimeline(jobs, time.Now()).Bursts[0].Lanes
	require.Len(t, lanes, mostQueued+mostStarted)
	assert.Equal(t, []int64{109, 70}, []int64{lanes[0].ID, lanes[len(lanes)-1].ID})
}
