package setmetrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/github"
)

func add(c *Collector, name string, asked *githubv1alpha1.Metrics) *Set {
	return c.For(&githubv1alpha1.AutoscalingRunnerSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name},
		Spec:       githubv1alpha1.AutoscalingRunnerSetSpec{GitHubConfigURL: "https://github.com/acme", ListenerMetrics: asked},
	})
}

// scrape gives the series of one metric, without the labels that all of a set's have.
func scrape(t *testing.T, c *Collector, name string) (series []string) {
	t.Helper()
	registry, reply := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(c)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	for line := range strings.Lines(reply.Body.String()) {
		if rest, isIt := strings.CutPrefix(line, name+"{"); isIt {
			series = append(series, regexp.MustCompile(`actions_github_com_\w+="\w+",?|\n`).ReplaceAllString(rest, ""))
		}
	}
	return series
}

func TestEachSetChoosesItsMetrics(t *testing.T) {
	c := &Collector{}
	message := &github.Message{Statistics: &github.Statistics{IdleRunners: 4}, Notices: []github.Notice{
		{
			Type: github.JobCompleted, RunnerName: "a", WorkflowRef: "acme/app/.github/workflows/ci.yml@refs/pull/7/merge",
			StartedAt: "2030-01-01T00:00:00Z", FinishedAt: "2030-01-01T00:00:03Z",
		},
		{Type: github.JobCompleted, Result: "canceled"},
	}}
	add(c, "choosy", &githubv1alpha1.Metrics{Histograms: map[string]*githubv1alpha1.Metric{
		githubv1alpha1.MetricExecutionTime: {Labels: []string{"job_workflow_name", "job_workflow_target", "le"}, Buckets: []float64{5, 1, 5}},
	}}).Observe(message)
	const job = `job_workflow_name="ci",job_workflow_target="pull/7"`
	assert.Equal(t, []string{job + `,le="1"} 0`, job + `,le="5"} 1`, job + `,le="+Inf"} 1`},
		scrape(t, c, "gha_job_execution_duration_seconds_bucket"))
	assert.Empty(t, scrape(t, c, "gha_idle_runners"))

	add(c, "plain", nil).Observe(message)
	assert.Equal(t, []string{`enterprise="",name="plain",namespace="team",organization="acme",repository=""} 4`}, scrape(t, c, "gha_idle_runners"))
	assert.Len(t, scrape(t, c, "gha_job_execution_duration_seconds_count"), 2)
	assert.Len(t, scrape(t, c, "gha_completed_jobs_total"), 1, "a job without a runner is skipped")
}

func TestJobsBeyondTheCapAreCountedTogether(t *testing.T) {
	c := &Collector{}
	set := add(c, "ci", nil)
	for i := range MaxSeries + 50 {
		set.Observe(&github.Message{Notices: []github.Notice{{Type: github.JobStarted, JobName: fmt.Sprint("a\"\n\xff", i)}}})
	}
	series := scrape(t, c, "gha_started_jobs_total")
	assert.Len(t, series, MaxSeries+1)
	assert.Contains(t, series, `enterprise="",event_name="other",job_name="other",organization="other",repository="other"} 50`)
}

func TestAJobsTextReachesNoLabelWithControlCharacters(t *testing.T) {
	c, text := &Collector{}, "a\x1b[2J\r\x00\u202eb"
	asked := map[string]*githubv1alpha1.Metric{githubv1alpha1.MetricCompletedJobs: {Labels: githubv1alpha1.MetricLabels()}}
	add(c, "ci", &githubv1alpha1.Metrics{Counters: asked}).Observe(&github.Message{Notices: []github.Notice{{
		Type: github.JobCompleted, RunnerName: "a", JobName: text, Owner: text, Repository: text, Event: text, Result: text,
		WorkflowRef: text + "@" + text,
	}}})
	series := scrape(t, c, "gha_completed_jobs_total")
	require.Len(t, series, 1)
	assert.Contains(t, series[0], `job_name="a [2J   b"`)
	assert.NotRegexp(t, `[\x00-\x1f\x{202e}]`, series[0])
}
