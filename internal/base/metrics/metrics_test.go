package metrics

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// seriesWith has the name and the counter's value of each series that has a label of that value.
func seriesWith(t *testing.T, value string) (names []string, sum float64) {
	families, err := ctrlmetrics.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if label.GetValue() == value {
					names, sum = append(names, family.GetName()), sum+series.GetCounter().GetValue()
				}
			}
		}
	}
	return names, sum
}

func TestAnObjectsSeriesGoWithItAndNoOthers(t *testing.T) {
	for _, name := range []string{"goes", "stays"} {
		Runners.WithLabelValues("team", "RunnerSet", name, "idle").Set(1)
		RunnerStart.WithLabelValues("team", "RunnerSet", name).Observe(1)
		GitHubRemaining.WithLabelValues(name, "core").Set(1)
		AutoscalerMin.WithLabelValues(name, "team").Set(1)
		TargetBusy.WithLabelValues(name, "team", "", "acme", "", "RunnerSet", "ci").Set(1)
		JobResults.WithLabelValues(name, "team", "success").Inc()
	}
	ForgetPool("team", "RunnerSet", "goes")
	ForgetPool("team", "StatefulSet", "stays")
	ForgetCredential("goes")
	ForgetAutoscaler("team", "goes")
	ForgetJobs("team", "goes")
	ForgetJobs("other", "stays")
	gone, _ := seriesWith(t, "goes")
	kept, _ := seriesWith(t, "stays")
	assert.Empty(t, gone)
	assert.Len(t, kept, 6)
}

func TestTotalsStartAtZeroAndOutliveTheLastGroupOfTheirPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var usage Usage
		pool := Pool{"RunnerDeployment", "held", "ci"}
		for _, group := range []string{"old", "new", "new"} {
			usage.Hold(group, pool, Pool{"RunnerReplicaSet", "held", group})
		}
		names, sum := seriesWith(t, "held")
		assert.Subset(t, names, []string{"paddock_job_wait_duration_seconds", "paddock_pool_jobs_killed_total", "paddock_resource_requested_seconds_total"})
		assert.NotContains(t, names, "paddock_resource_used_seconds_total", "what was not measured is not zero")
		assert.Zero(t, sum)

		usage.Killed(pool)
		usage.Drop("old")
		time.Sleep(time.Hour)
		names, _ = seriesWith(t, "old")
		assert.Empty(t, names)

		usage.Drop("new")
		time.Sleep(usageLinger - time.Second)
		_, sum = seriesWith(t, "held")
		assert.EqualValues(t, 1, sum)

		time.Sleep(time.Second)
		synctest.Wait()
		names, _ = seriesWith(t, "held")
		assert.Empty(t, names)
	})
}

func TestTotalsThatNobodyHoldsGoAfterTheirLastChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var usage Usage
		pool := Pool{"RunnerSet", "deleted", "ci"}
		for _, book := range []func(){
			func() { usage.Online(pool, 2*time.Second, time.Second) }, func() { usage.Waited(pool, time.Second) },
			func() { usage.Ran(pool, time.Second) }, func() { usage.Killed(pool) },
			func() { usage.Requested(pool, Busy, "nvidia.com/gpu", 10) }, func() { usage.Used(pool, 100, 1000) },
		} {
			book()
			time.Sleep(usageLinger - time.Second)
		}
		_, sum := seriesWith(t, "deleted")
		assert.EqualValues(t, 1114, sum)

		time.Sleep(time.Second)
		synctest.Wait()
		names, _ := seriesWith(t, "deleted")
		assert.Empty(t, names)
	})
}

func TestAFormerLeaderKeepsOnlyItsOwnSeries(t *testing.T) {
	PoolProblem.WithLabelValues("former", "RunnerSet", "ci", "Capped", "false").Set(1)
	JobsQueued.WithLabelValues("ci", "former").Inc()
	Admissions.WithLabelValues("former", "allowed").Inc()
	ForgetTerm()
	names, _ := seriesWith(t, "former")
	assert.Equal(t, []string{"paddock_admission_requests_total"}, names)
}
