package view

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
)

var ci = poolkey.Pool{Kind: v1alpha1.KindRunnerSet, Namespace: "team", Name: "ci"}

// notices is what the scale sets have been told.
type notices map[poolkey.Pool][]job.Job

func (n notices) Jobs() map[poolkey.Pool][]job.Job { return n }

func (n notices) JobOn(pool poolkey.Pool, runnerName string) job.Job {
	if i := slices.IndexFunc(n[pool], func(j job.Job) bool { return j.RunnerName == runnerName }); i >= 0 {
		return n[pool][i]
	}
	return job.Job{}
}

func newView(t *testing.T, sets notices, events ...job.Job) *View {
	v := &View{Events: &store.Store{Client: fake.NewClientBuilder().Build(), Namespace: "paddock"}, HasReceiver: true, Sets: sets}
	for _, event := range events {
		require.NoError(t, v.Events.Record(t.Context(), event))
	}
	return v
}

func TestARunnersJobIsInTheLaterStateAndKeepsItsEventsLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		event := job.Job{ID: 7, State: job.Running, RunnerName: "ci-0", URL: "job", HeardAt: time.Now().UTC()}
		started := job.Job{State: job.Running, RunnerName: "ci-0", URL: "run"}
		ended := job.Job{State: job.Ended, RunnerName: "ci-0", URL: "run", Conclusion: "failure"}
		assert.Equal(t, event, newView(t, notices{ci: {started}}, event).JobOn(t.Context(), ci, "ci-0"))
		assert.Equal(t, ended, newView(t, notices{ci: {ended}}).JobOn(t.Context(), ci, "ci-0"))

		v := newView(t, notices{ci: {ended}}, event)
		assert.Equal(t, job.Job{ID: 7, State: job.Ended, RunnerName: "ci-0", URL: "job", Conclusion: "failure"},
			v.JobOn(t.Context(), ci, "ci-0"))
		assert.Zero(t, v.JobOn(t.Context(), ci, "ci-1"))
		v.HasReceiver = false
		assert.Equal(t, ended, v.JobOn(t.Context(), ci, "ci-0"))
	})
}

func TestAScaleSetsJobGoesByItsRunAndName(t *testing.T) {
	build, lint := job.Job{RunID: 1, Name: "build"}, job.Job{RunID: 1, Name: "lint"}
	assigned := Assigned{ci: {build, lint}}
	assert.True(t, assigned.Has(ci, job.Job{ID: 7, RunID: 1, Name: "build"}))
	assert.False(t, assigned.Has(ci, job.Job{RunID: 2, Name: "build"}))
	assert.False(t, assigned.Has(poolkey.Pool{Name: "other"}, build))
	assert.Equal(t, []job.Job{lint}, assigned.Beyond(ci, []history.Entry{{Job: history.Job{ID: 7, Run: 1, Name: "build"}}}))
	assert.True(t, assigned.Has(ci, build), "it is left as it was")
}

func TestEventsAndPollsMakeOneJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(id int64, state job.State) job.Job { return job.Job{ID: id, State: state, Repository: "acme/app"} }
		ofEnterprise, start := in(1, job.Queued), time.Now().UTC()
		ofEnterprise.Enterprise = "big"
		v := newView(t, nil, ofEnterprise, in(2, job.Ended), in(3, job.Queued))
		type seen struct {
			state                job.State
			host, enterprise     string
			after                time.Duration
			isUnlisted, isUnsure bool
		}
		look := func() (all []seen) {
			heard, err := v.Heard(t.Context(), func(string) string { return "" }, time.Now().Add(-2*time.Minute))
			require.NoError(t, err)
			assert.Equal(t, []job.State{job.Queued, job.Ended, job.Queued},
				[]job.State{heard.Stored[0].State, heard.Stored[1].State, heard.Stored[2].State})
			for _, j := range heard.All {
				all = append(all, seen{j.State, j.Host, j.Enterprise, j.HeardAt.Sub(start), j.IsUnlisted, j.IsUnsure})
			}
			return all
		}
		app, active := Repository{Name: "acme/app"}, []job.Job{in(1, job.Running), in(2, job.Running)}

		time.Sleep(listLag)
		v.NotePoll(app, active, time.Now(), time.Hour)
		assert.Equal(t, []seen{{state: job.Running, enterprise: "big", after: listLag}, {state: job.Ended}, {state: job.Queued}},
			look(), "the highest state holds, and a list may lag behind an event")

		time.Sleep(time.Minute)
		v.NotePoll(app, active, time.Now(), time.Hour)
		v.NotePoll(app, nil, time.Now().Add(-time.Second), time.Hour) // It was overtaken.
		v.NotePoll(Repository{"other.test", "acme/app"}, []job.Job{in(3, job.Running)}, time.Now(), time.Hour)
		time.Sleep(3 * time.Minute)
		assert.Equal(t, []seen{
			{state: job.Running, enterprise: "big", after: listLag, isUnsure: true}, {state: job.Ended},
			{state: job.Queued, isUnlisted: true},
			{state: job.Running, host: "other.test", after: listLag + time.Minute, isUnsure: true},
		}, look())

		time.Sleep(time.Hour)
		assert.Equal(t, []seen{{state: job.Queued, enterprise: "big"}, {state: job.Ended}, {state: job.Queued}}, look(),
			"the polls have expired")
	})
}

func TestAQueueAddsToAHistoryOnlyWhatThatLacks(t *testing.T) {
	killed := history.Job{Runner: "ci-0", Failure: history.Failure{Cause: history.Evicted}}
	cancelled := history.Job{ID: 2, Repository: "acme/app", Result: "cancelled"}
	waiting := history.Entry{Job: history.Job{ID: 3, Repository: "acme/app"}, State: history.Queued}
	queue := history.Queue{Pool: ci, Jobs: []history.Entry{
		{Job: history.Job{ID: 1, Runner: "ci-0"}, State: history.Running},
		{Job: history.Job{ID: 2, Repository: "acme/app"}, State: history.Queued}, waiting,
	}}
	merger := NewMerger()
	for _, entry := range queue.Jobs {
		merger.AddQueued(Listed{entry, ci})
	}
	ended := []Listed{merger.Ended(ci, killed, time.Now()), merger.Ended(ci, cancelled, time.Now())}
	killed.ID = 1
	assert.Equal(t, []Listed{
		{history.Entry{Job: killed, State: history.Ended}, ci}, {history.Entry{Job: cancelled, State: history.Ended}, ci},
		{waiting, ci},
	}, append(ended, merger.Rest()...))
}
