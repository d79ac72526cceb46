package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/poolkey"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestWitnessesOfOneJobMakeOneEntry(t *testing.T) {
	var log Log
	forced := Failure{Forced, "first"}
	assert.Len(t, log.add([]Job{{Runner: "a", Pod: "ci-0", Failure: forced}}), 1)
	assert.Empty(t, log.add([]Job{{Runner: "a", Failure: Failure{Evicted, "later"}}, {Runner: "a", ID: 7, Result: "failure"}}))
	assert.Equal(t, []Job{{ID: 7, Runner: "a", Pod: "ci-0", Result: "failure", Failure: forced}}, log.Jobs)

	log.add([]Job{{Runner: "b", Failure: forced}, {Runner: "b", Result: ResultSuccess}})
	assert.Zero(t, log.Jobs[1].Failure, "it ended in time")

	reused := func(id int64, failure Failure, ended time.Duration) Job {
		return Job{Runner: "c", IsReused: true, ID: id, Failure: failure, EndedAt: epoch.Add(ended)}
	}
	killed := log.add([]Job{reused(1, Failure{}, 1), reused(0, Failure{}, 2), reused(0, forced, 3), reused(2, forced, 4), reused(1, Failure{}, 1)})
	assert.Equal(t, []int{5, 1}, []int{len(log.Jobs), len(killed)})
}

func TestFailuresOutlastSuccessesWithinTheSizeLimit(t *testing.T) {
	for failures, wantAll := range map[int]bool{50: true, 2000: false} {
		var log Log
		for i := range failures + 3000 {
			job := Job{Runner: fmt.Sprint(i), Name: strings.Repeat("<", 80), EndedAt: epoch.Add(time.Duration(i) * time.Second)}
			if i < failures {
				job.Cause = OutOfMemory
			}
			log.Jobs = append(log.Jobs, job)
		}
		log.trim(epoch.Add(time.Hour))
		assert.InDelta(t, maxData, len(state.Encode(log)), 1000)
		assert.Equal(t, wantAll, log.Jobs[0].Runner == "0")
		assert.Equal(t, fmt.Sprint(failures+2999), log.Jobs[len(log.Jobs)-1].Runner)

		log.trim(epoch.Add(2 * keepFor))
		assert.Equal(t, OutOfMemory, log.Jobs[len(log.Jobs)-1].Cause)
		log.trim(epoch.Add(2 * keepFailuresFor))
		assert.Empty(t, log.Jobs)
	}
}

func TestALongQueueKeepsItsOldestQueuedJobs(t *testing.T) {
	queue := Queue{Pool: poolkey.Pool{Namespace: "team", Kind: "RunnerSet", Name: "ci"}}
	for id := range int64(20000) {
		queue.Jobs = append(queue.Jobs, Entry{Job: Job{ID: 20000 - id}, State: []State{Queued, Running}[id%2]})
	}
	stored := queue.ConfigMap("mark")
	read := ReadQueue(stored)
	assert.Less(t, stored.Size(), maxSize)
	assert.Equal(t, []any{queue.Pool, int64(2), 20000}, []any{read.Pool, read.Jobs[0].ID, len(read.Jobs) + read.Omitted})
}

// Clusters hold these, so they must open whole in every later version.
func TestStoredFormatsOpen(t *testing.T) {
	stored := golden.Read[corev1.ConfigMap](t, "formats.v1.yaml")
	log, queue := ReadLog(&stored[0]), ReadQueue(&stored[1])
	assert.Equal(t, client.ObjectKeyFromObject(&stored[0]), nameOf("paddock-history-", log.Pool))
	log.Pool.Namespace = ""
	assert.JSONEq(t, stored[0].Data["history.v1.json"], state.Encode(log))
	assert.Equal(t, stored[1].ObjectMeta, queue.ConfigMap("mark").ObjectMeta)
	assert.JSONEq(t, stored[1].Data["queue.v1.json"], queue.ConfigMap("mark").Data["queue.v1.json"])
}

func TestEachKilledJobOfARunnerThatOutlivesThemIsListedOnce(t *testing.T) {
	seen := func(from, to int64) Job {
		return Job{Runner: "a", IsReused: true, StartedAt: time.Unix(from, 0), EndedAt: time.Unix(to, 0)}
	}
	killed := func(from, to int64) Job {
		job := seen(from, to)
		job.Cause, job.IsRunnerSpared = OutOfMemory, true
		return job
	}
	var log Log
	assert.Len(t, log.add([]Job{killed(10, 20), seen(12, 25), killed(30, 40), seen(32, 45), seen(50, 60)}), 2)
	assert.Len(t, log.Jobs, 3)
}
