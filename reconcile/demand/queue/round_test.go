package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

func TestATeamLearnsOfAQueuedJobOnlyWhatGitHubLetsItsPoolSee(t *testing.T) {
	pool, queuedAt := poolkey.Pool{Namespace: "team", Kind: "RunnerSet", Name: "ci"}, time.Unix(1e9, 0).UTC()
	j := job.Job{
		ID: 2, RunID: 1, State: job.Queued, Repository: "acme/secret", Enterprise: "big", Labels: []string{"linux"},
		Workflow: "Merger", Name: "announce", URL: "https://github.com/acme/secret/actions/runs/1/job/2", CreatedAt: queuedAt,
	}
	whole := history.NewEntry(j, placement.Preferred)
	for name, c := range map[string]struct {
		isVisible bool
		assigned  []job.Job
		want      history.Entry
	}{
		"its group admits the repository": {isVisible: true, want: whole},
		"its scale set has been told":     {assigned: []job.Job{j}, want: whole},
		"neither is known": {want: history.Entry{
			Job: history.Job{ID: 2, QueuedAt: queuedAt}, State: history.Queued, Labels: []string{"linux"}, Reason: whole.Reason,
		}},
	} {
		r := &round{
			queues: map[poolkey.Pool]*history.Queue{}, waitedIn: map[int64]poolkey.Pool{},
			assigned: view.Assigned{pool: c.assigned},
		}
		r.add(tracker.Placed{Job: j, Pool: pool, Reason: placement.Preferred, IsVisible: c.isVisible})
		r.addSets()
		assert.Equal(t, []history.Entry{c.want}, r.queues[pool].Jobs, name)
		assert.Equal(t, c.want.Repository != "", r.waitedIn[2] == pool, "%s: whether its cancellation goes into the history", name)
	}
}
