package github

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenAJobThatReadsAsActiveIsOver(t *testing.T) {
	fresh, old := time.Now(), time.Now().Add(-MaxQueueTime-time.Minute)
	for _, c := range []struct {
		about string
		run   run
		job   Job
		want  bool
	}{
		{"its run has ended", run{status: "completed", updatedAt: fresh}, Job{State: JobQueued, CreatedAt: fresh}, true},
		{"its run is stuck", run{status: "queued", updatedAt: old}, Job{State: JobQueued, CreatedAt: old}, true},
		{"it was approved late", run{status: "queued", updatedAt: fresh}, Job{State: JobQueued, CreatedAt: old}, false},
		{"it is new in an old run", run{status: "in_progress", updatedAt: old}, Job{State: JobQueued, CreatedAt: fresh}, false},
		{"it runs for days", run{status: "in_progress", updatedAt: old}, Job{State: JobRunning, CreatedAt: old}, false},
		{"the reply has no times", run{status: "queued"}, Job{State: JobQueued}, false},
	} {
		assert.Equal(t, c.want, c.run.hasEnded(c.job), c.about)
	}
}
