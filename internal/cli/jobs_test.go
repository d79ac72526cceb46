package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/why"
)

func TestAJobIsListedOnceWhileItsQueueLags(t *testing.T) {
	ci, other := poolkey.Pool{Kind: "RunnerSet", Namespace: "team", Name: "ci"}, poolkey.Pool{Kind: "RunnerSet", Namespace: "team", Name: "other"}
	ago := func(seconds time.Duration) time.Time { return history.Second(time.Now().Add(-seconds * time.Second)) }
	build := history.Job{Run: 1, Repository: "acme/app", Name: "build", QueuedAt: ago(200)}
	with := func(more history.Job) history.Job { return more.Or(build) }
	ran := with(history.Job{Runner: "a", StartedAt: ago(5), EndedAt: ago(2), Result: "success"})
	queued := func(job history.Job) history.Entry { return history.Entry{Job: job, State: history.Queued} }
	for about, c := range map[string]struct {
		ended          []history.Job
		queue, another []history.Entry
		want           string
	}{
		"a scale set's":      {ended: []history.Job{ran}, queue: []history.Entry{queued(build)}, want: "ended"},
		"one without names":  {ended: []history.Job{history.Job{ID: 7}.Or(ran)}, queue: []history.Entry{queued(history.Job{ID: 7})}, want: "ended"},
		"one that has moved": {queue: []history.Entry{queued(with(history.Job{ID: 7}))}, another: []history.Entry{{Job: with(history.Job{ID: 7, Runner: "a"}), State: history.Running}}, want: "running"},

		"a second attempt":         {ended: []history.Job{ran}, queue: []history.Entry{queued(with(history.Job{QueuedAt: ago(1)}))}, want: "ended queued"},
		"a twin":                   {ended: []history.Job{ran}, queue: []history.Entry{queued(build), queued(build)}, want: "queued ended"},
		"a twin in a newer queue":  {ended: []history.Job{ran}, queue: []history.Entry{queued(build), {Job: ran, State: history.Ended}}, want: "queued ended"},
		"a twin that still waits":  {ended: []history.Job{history.Job{StartedAt: ago(150), EndedAt: ago(100)}.Or(ran)}, queue: []history.Entry{queued(build)}, want: "queued ended"},
		"a twin with its own link": {ended: []history.Job{history.Job{ID: 7}.Or(ran)}, queue: []history.Entry{queued(with(history.Job{ID: 8}))}, want: "queued ended"},
	} {
		cluster := fake.NewClientBuilder().WithObjects(
			history.Queue{Pool: ci, Jobs: c.queue}.ConfigMap("mark"), history.Queue{Pool: other, Jobs: c.another}.ConfigMap("mark"),
			history.Logs.New(client.ObjectKey{Namespace: "team", Name: "log"}, "", history.Log{Pool: ci, Jobs: c.ended}),
		).Build()
		var printed strings.Builder
		require.NoError(t, jobsOptions{target: &target{cluster: cluster}}.run(t.Context(), output{Writer: &printed, isJSON: true}))
		var jobs []why.Job
		require.NoError(t, json.Unmarshal([]byte(printed.String()), &jobs))
		assert.Equal(t, toJSON(jobs), printed.String())
		var states []string
		for _, job := range jobs {
			states = append(states, string(job.State))
		}
		assert.Equal(t, c.want, strings.Join(states, " "), about)
	}
}
