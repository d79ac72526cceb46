package scenarios

import (
	"crypto/tls"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func (tm *team) fetch(url, token string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(tm, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}).Do(request)
	require.NoError(tm, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(tm, err)
	return response.StatusCode, string(data)
}

func (tm *team) scrape() string {
	text, err := tm.Replicas[0].Scrape()
	require.NoError(tm, err)
	return text
}

// metric is the sum of the series that start with name and contain each label.
func (tm *team) metric(name string, labels ...string) (sum float64) {
	for line := range strings.Lines(tm.scrape()) {
		series, value, isSeries := harness.Series(line)
		matches := series == name || strings.HasPrefix(series, name+"{")
		for _, label := range labels {
			matches = matches && strings.Contains(series, label)
		}
		if matches && isSeries {
			sum += value
		}
	}
	return sum
}

// lingeringTotals are the series that outlive their pool by some minutes.
var lingeringTotals = regexp.MustCompile(`^paddock_(runner_seconds|job_wait|job_run|pool_jobs_killed|resource)_`)

func TestMetricsFollowAndGoWithTheirObjects(t *testing.T) {
	onCluster(t)
	tm := startWithHook(t, harness.Options{})
	tm.add(pool{name: "crash", replicas: 1, config: "image: " + nodesim.ImageCrash}).untilReason(v1alpha1.ReasonCrashLoop)
	tm.add(pool{name: "pinned", config: jit + ", image: 'ghcr.io/actions/actions-runner:2.499.0'"})
	p := tm.add(pool{kind: deployment}).autoscale(1, 2, followJobs)
	p.untilScaledTo(1)
	tm.run(2)
	p.untilScaledTo(1)
	held := tm.queue(githubsim.Held)
	for _, want := range []struct {
		value  float64
		series []string
	}{
		{1, []string{"paddock_runners", `state="busy"`}},
		{1, []string{"paddock_pool_problem", `kind="RunnerSet"`, `needs_action="true"`, `reason="CrashLoop"`}},
		{2, []string{"github_workflow_job_conclusions_total", `job_conclusion="success"`}},
		{3, []string{"github_workflow_job_queue_duration_seconds_count"}},
		{2, []string{"horizontalrunnerautoscaler_status_desired_replicas", `horizontalrunnerautoscaler="ci"`}},
		{2, []string{"runnerdeployment_spec_replicas", `runnerdeployment="ci"`}},
		{1, []string{"runnerset_spec_replicas", `runnerset="crash"`}},
		{float64(tm.GitHub.LastDay("2.499.0").Unix()), []string{versionExpiry}},
		{1000000, []string{"github_rate_limit"}},
	} {
		untilEqual(tm, strings.Join(want.series, " "), want.value, func() float64 { return tm.metric(want.series[0], want.series[1:]...) })
	}

	for _, state := range []string{`state="busy"`, `state="idle"`} {
		tm.untilTrue("time is counted as "+state, func() bool { return tm.metric("paddock_runner_seconds_total", state, tm.namespace) > 1 })
	}

	tm.untilTrue("the queue has been looked at", func() bool { return strings.Contains(tm.scrape(), "\npaddock_oldest_queued_job_age_seconds{") })

	tm.finish(held)
	tm.kubectl("delete", "hra,rdeploy,runnersets", "--all")
	untilEqual(tm, "series of the namespace", []string{}, func() (left []string) {
		for line := range strings.Lines(tm.scrape()) {
			if strings.Contains(line, `"`+tm.namespace+`"`) && !lingeringTotals.MatchString(line) {
				left = append(left, line)
			}
		}
		return left
	})
}

func TestMetricsNeedAuthorization(t *testing.T) {
	onCluster(t)
	tm := install(t, harness.Options{})
	// Without the chart's flag and the tests', this is the program's own default.
	tm.Args = slices.DeleteFunc(tm.Args, func(arg string) bool { return strings.HasPrefix(arg, "--metrics-secure") })
	tm.startReplica()
	tm.namespace = tm.addNamespace(allowedScopes)
	status := func(token string) int {
		status, _ := tm.fetch("https://"+tm.Replicas[0].Metrics+"/metrics", strings.TrimSpace(token))
		return status
	}
	tm.kubectl("create", "serviceaccount", "prometheus")
	tm.kubectl("create", "clusterrolebinding", tm.namespace, "--clusterrole="+tm.Name+"-metrics-reader", "--serviceaccount="+tm.namespace+":prometheus")
	assert.Equal(t, http.StatusUnauthorized, status(""))
	assert.Equal(t, http.StatusForbidden, status(tm.kubectl("create", "token", "default")))
	assert.Equal(t, http.StatusOK, status(tm.kubectl("create", "token", "prometheus")))
	assert.NotContains(t, tm.scrape(), "go_goroutines", "nothing is served in the clear")
}

func TestTheChartCanOpenTheMetrics(t *testing.T) {
	onCluster(t)
	installation, err := world.Install(t.Context(), values("metrics.secure=false")) // With the chart's flags alone.
	require.NoError(t, err)
	tm := newTeam(t, installation)
	tm.startReplica()
	assert.Contains(t, tm.scrape(), "go_goroutines")
}
