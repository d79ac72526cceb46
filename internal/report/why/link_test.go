package why

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/jobs/history"
)

func TestLinksAsPeopleCopyThem(t *testing.T) {
	for text, want := range map[string]Link{
		"https://github.com/Acme/App/actions/runs/1/job/2":                    {"acme/app", 1, 2},
		" <https://github.com/acme/app/actions/runs/1/job/2?pr=3#step:4:5>\n": {"acme/app", 1, 2},
		"github.example/acme/app/actions/runs/1/attempts/2/":                  {"acme/app", 1, 0},
		"https://github.com/acme/app/runs/2?check_suite_focus=true":           {"acme/app", 0, 2},
	} {
		link, err := ParseLink(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, link)
	}
	for _, text := range []string{"", "12", "https://github.com/acme/app/pull/1", "github.com/a/b/actions/runs/99999999999999999999"} {
		_, err := ParseLink(text)
		assert.ErrorContains(t, err, "write it as", text)
	}
}

func TestALinkFindsAJobThatWasPublishedWithoutNames(t *testing.T) {
	all := []*Job{{ID: 2, State: history.Queued}, {ID: 3, State: history.Queued}}
	found, isExact := Link{"acme/app", 1, 2}.find(all)
	assert.True(t, isExact)
	assert.Equal(t, []*Job{{ID: 2, State: history.Queued, Repository: "acme/app"}}, found)
}

// Scripts read these names, so none may change.
func TestTheJSONOfAnAnswer(t *testing.T) {
	at := func(second int) time.Time { return time.Date(2030, 1, 1, 0, 0, second, 0, time.UTC) }
	cluster := readOf(t, history.Logs.New(ci.ObjectKey(), "", history.Log{Pool: ci, Jobs: []history.Job{
		{ID: 2, Run: 1, Repository: "other/app"},
		{
			ID: 2, Run: 1, Repository: "acme/app", Workflow: "CI", Name: "build", URL: "url", Runner: "runner", Pod: "ci-0", Node: "a",
			CreatedAt: at(0), QueuedAt: at(10), UngatedAt: at(12), BoundAt: at(15), StartedAt: at(19), EndedAt: at(59),
			Result: "failure", Failure: history.Failure{Cause: history.Preempted, Detail: "why"},
		},
	}}))
	data, err := json.Marshal(cluster.Explain(Link{"acme/app", 1, 2}, at(59)))
	require.NoError(t, err)
	assert.JSONEq(t, `[{"verdict": "ran", "pool": "team/ci", "cause": "Preempted", "fix": "give the pool's pods a higher priorityClassName",
		"chain": ["it ran in pool team/ci, in pod ci-0 on node a", "the platform killed it: Preempted: why"],
		"job": {"namespace": "team", "kind": "RunnerSet", "pool": "ci", "state": "ended", "repository": "acme/app", "workflow": "CI",
			"name": "build", "url": "url", "id": 2, "run": 1, "runner": "runner", "pod": "ci-0", "node": "a",
			"queuedAt": "2030-01-01T00:00:10Z", "startedAt": "2030-01-01T00:00:19Z", "endedAt": "2030-01-01T00:00:59Z",
			"queuedSeconds": 9, "gateSeconds": 2, "schedulingSeconds": 3, "runSeconds": 40,
			"result": "failure", "cause": "Preempted", "detail": "why"}}]`, string(data))
}
