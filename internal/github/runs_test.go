package github

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/model/job"
)

func TestWhenAJobThatReadsAsActiveIsOver(t *testing.T) {
	fresh, old := time.Now(), time.Now().Add(-job.MaxQueueTime-time.Minute)
	for _, c := range []struct {
		about string
		run   run
		job   job.Job
		want  bool
	}{
		{"its run has ended", run{status: "completed", updatedAt: fresh}, job.Job{State: job.Queued, CreatedAt: fresh}, true},
		{"its run is stuck", run{status: "queued", updatedAt: old}, job.Job{State: job.Queued, CreatedAt: old}, true},
		{"it was approved late", run{status: "queued", updatedAt: fresh}, job.Job{State: job.Queued, CreatedAt: old}, false},
		{"it is new in an old run", run{status: "in_progress", updatedAt: old}, job.Job{State: job.Queued, CreatedAt: fresh}, false},
		{"it runs for days", run{status: "in_progress", updatedAt: old}, job.Job{State: job.Running, CreatedAt: old}, false},
		{"the reply has no times", run{status: "queued"}, job.Job{State: job.Queued}, false},
	} {
		assert.Equal(t, c.want, c.run.hasEnded(c.job), c.about)
	}
}
