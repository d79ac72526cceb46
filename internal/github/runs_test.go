package github

import (
	"testing"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/model/job"
)

func TestWhenAJobThatReadsAsActiveIsOver(t *testing.T) {
	fresh, old := time.Now(), time.Now().Add(-job.MaxQueueTime-time.Minute)
	runAt := func(status string, updatedAt time.Time) Run {
		return convertRun(&gogithub.WorkflowRun{Status: &status, UpdatedAt: &gogithub.Timestamp{Time: updatedAt}})
	}
	for _, c := range []struct {
		about string
		run   Run
		job   job.Job
		want  bool
	}{
		{"its run has ended", runAt("completed", fresh), job.Job{State: job.Queued, CreatedAt: fresh}, true},
		{"its run is stuck", runAt("queued", old), job.Job{State: job.Queued, CreatedAt: old}, true},
		{"it was approved late", runAt("queued", fresh), job.Job{State: job.Queued, CreatedAt: old}, false},
		{"it is new in an old run", runAt("in_progress", old), job.Job{State: job.Queued, CreatedAt: fresh}, false},
		{"it runs for days", runAt("in_progress", old), job.Job{State: job.Running, CreatedAt: old}, false},
		{"the reply has no times", runAt("queued", time.Time{}), job.Job{State: job.Queued}, false},
	} {
		assert.Equal(t, c.want, c.run.hasEnded(c.job), c.about)
	}
}
