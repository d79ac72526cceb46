package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

func TestOnlyAJobThatHasLongHadNoPoolCountsAsUnmatched(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	job := func(state history.State, age time.Duration, labels ...string) history.Entry {
		return history.Entry{Job: history.Job{QueuedAt: now.Add(-age)}, State: state, Labels: labels}
	}
	pool := poolkey.Pool{Namespace: "team", Kind: "RunnerSet", Name: "ci"}
	oldest, unmatched := measure(map[poolkey.Pool]*history.Queue{
		pool: {Jobs: []history.Entry{job(history.Running, time.Hour), job(history.Queued, 9*time.Minute), job(history.Queued, time.Minute)}},
		{Kind: history.KindNone}: {Jobs: []history.Entry{
			job(history.Queued, 5*time.Minute, "gpus"), job(history.Queued, time.Hour, "self-hosted", "ubuntu-24.04"),
			job(history.Queued, 4*time.Minute, "gpus"), job(history.Queued, time.Hour, "ubuntu-latest"),
		}},
	}, now)
	assert.Equal(t, map[poolkey.Pool]time.Duration{pool: 9 * time.Minute}, oldest)
	assert.Equal(t, 2, unmatched)
}
