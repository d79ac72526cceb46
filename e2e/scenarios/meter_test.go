package scenarios

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// booked sums the team's totals in the operator's namespace, or without one in the team's own copy.
func (tm *team) booked(home string) (sum usage.Totals, about usage.About) {
	query := usage.Query{Home: home, Namespace: tm.namespace, To: usage.DayOf(time.Now()), Detail: usage.ByRepository}
	result, err := usage.Read(tm.ctx, tm.Client, query, func(_ usage.Day, row usage.Row) { sum.Add(row.Totals) })
	require.NoError(tm, errors.Join(err, result.Damage))
	return sum, result.About
}

func TestEachJobIsBookedOnceFromItsOwnTimes(t *testing.T) {
	const labelled, persistent = "labels: [ci]", "labels: [ci], ephemeral: false"
	t.Parallel()
	for name, c := range map[string]struct {
		pool            pool
		hasHook, isTold bool
	}{
		"a token and no events":       {pool: pool{config: labelled}},
		"persistent, with no events":  {pool: pool{config: persistent}},
		"a plain StatefulSet, events": {pool: pool{kind: statefulSet, config: labelled}, hasHook: true, isTold: true},
		"persistent, with events":     {pool: pool{kind: deployment, config: persistent}, hasHook: true, isTold: true},
		"JIT configs":                 {pool: pool{kind: deployment, config: labelled + ", " + jit}},
		"a scale set":                 {pool: pool{config: inSet}, isTold: true},
		"an AutoscalingRunnerSet":     {pool: pool{kind: autoscalingSet}, isTold: true},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				begin := start
				if c.hasHook {
					begin = startWithHook
				}
				tm := begin(t, twoReplicas(harness.ScaleSets))
				tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
				if c.pool.replicas = 1; c.pool.kind != autoscalingSet && c.pool.kind != statefulSet {
					c.pool.pod = "containers: [{name: runner, resources: {requests: {cpu: 2}}}]"
				}
				p := tm.up(c.pool)
				run := func(length time.Duration) int64 {
					tm.elapse(37 * time.Second)
					id := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: length})
					tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(id).Worked })
					return id
				}
				for range 3 { // Some of these fall between two lists.
					tm.untilSuccess(run(6 * time.Second))
				}
				tm.elapse(3 * time.Second)
				tm.restart()

				across := run(60 * time.Second)
				tm.elapse(45 * time.Second)
				labels := tm.ungated()[0].Labels
				if c.pool.kind != autoscalingSet { // Its spare may come first.
					assert.Equal(t, "acme_app", labels[v1alpha1.LabelRepository])
					assert.Equal(t, c.isTold, labels[v1alpha1.LabelWorkflow] != "")
				}
				tm.restart()
				tm.untilSuccess(across)

				last := run(40 * time.Second)
				p.delete()
				tm.untilSuccess(last)
				tm.elapse(20 * time.Minute)

				got, about := tm.booked(tm.Name)
				assert.EqualValues(t, 5, got.Jobs)
				assert.InDelta(t, 3*6+60+40, got.Busy.Seconds, 4)
				assert.Greater(t, got.Idle.Seconds, int64(100))
				assert.Equal(t, c.isTold, got.Waits.Count() == 5)
				if c.pool.pod != "" {
					assert.GreaterOrEqual(t, got.Busy.Requested.MilliCPU, 2000*got.Busy.Seconds)
				}
				assert.Zero(t, got.Use.Runs)
				assert.Equal(t, usage.MetricsAbsent, about.Unmeasured)
				assert.Equal(t, 5, strings.Count(tm.Log(), "A job has ended"))
				own, _ := tm.booked("")
				assert.Equal(t, got, own)

				var copies corev1.ConfigMapList
				tm.list(&copies, usage.KindCopy.Labels(""))
				require.NoError(t, tm.Client.Delete(tm.ctx, &copies.Items[0]))
				tm.restart()
				tm.elapse(time.Minute)
				after, _ := tm.booked(tm.Name)
				assert.Equal(t, got, after, "a team cannot change what the administrator is shown")
			})
		})
	}
}
