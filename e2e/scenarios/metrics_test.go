package scenarios

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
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
	_, body := tm.fetch("http://"+tm.Replicas[0].Metrics+"/metrics", "")
	return body
}

// metric is the sum of the series that start with name and contain each label.
func (tm *team) metric(name string, labels ...string) (sum float64) {
	for line := range strings.Lines(tm.scrape()) {
		cut := max(strings.LastIndex(line, " "), 0) // A label's value may have spaces.
		series, text := line[:cut], strings.TrimSpace(line[cut:])
		matches := series == name || strings.HasPrefix(series, name+"{")
		for _, label := range labels {
			matches = matches && strings.Contains(series, label)
		}
		if value, err := strconv.ParseFloat(text, 64); matches && err == nil {
			sum += value
		}
	}
	return sum
}

func shippedQueries(t *testing.T) (queries []string) {
	t.Helper()
	type query struct{ Expr string }
	for _, name := range []string{"alerts.yaml", "dashboard.json"} {
		var file struct {
			Groups []struct{ Rules []query }
			Panels []struct{ Targets []query }
		}
		text, err := os.ReadFile(filepath.Join(tools.Root(), "manifests/chart/monitoring", name))
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(text, &file))
		var found []query
		for _, group := range file.Groups {
			found = append(found, group.Rules...)
		}
		for _, panel := range file.Panels {
			found = append(found, panel.Targets...)
		}
		require.NotEmpty(t, found, name)
		for _, q := range found {
			queries = append(queries, strings.ReplaceAll(q.Expr, "$__rate_interval", "5m"))
		}
	}
	return queries
}

func TestMetricsServeTheShippedQueriesAndGoWithTheirObjects(t *testing.T) {
	t.Parallel()
	tm := startWithHook(t, harness.Options{})
	tm.add(pool{name: "crash", replicas: 1, config: "image: " + nodesim.ImageCrash}).untilReason(v1alpha1.ReasonCrashLoop)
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
		{1000000, []string{"github_rate_limit"}},
	} {
		untilEqual(tm, strings.Join(want.series, " "), want.value, func() float64 { return tm.metric(want.series[0], want.series[1:]...) })
	}

	for _, state := range []string{`state="busy"`, `state="idle"`} {
		tm.untilTrue("time is counted as "+state, func() bool { return tm.metric("paddock_runner_seconds_total", state, tm.namespace) > 1 })
	}

	exported := tm.scrape()
	for _, query := range shippedQueries(t) {
		expression, err := parser.NewParser(parser.Options{}).ParseExpr(query)
		require.NoError(t, err, query)
		for _, selector := range parser.ExtractSelectors(expression) {
			name := selector[len(selector)-1].Value
			assert.True(t, strings.Contains(exported, "\n"+name+"{") || strings.Contains(exported, "\n"+name+" "), "%s is not exported", name)
		}
	}

	tm.finish(held)
	tm.kubectl("delete", "hra,rdeploy,runnersets", "--all")
	untilEqual(tm, "series of the namespace", []string{}, func() (left []string) {
		for line := range strings.Lines(tm.scrape()) {
			if strings.Contains(line, `"`+tm.namespace+`"`) {
				left = append(left, line)
			}
		}
		return left
	})
}

func TestMetricsNeedAuthorization(t *testing.T) {
	t.Parallel()
	tm := start(t, args("--metrics-secure"))
	status := func(token string) int {
		status, _ := tm.fetch("https://"+tm.Replicas[0].Metrics+"/metrics", strings.TrimSpace(token))
		return status
	}
	tm.kubectl("create", "serviceaccount", "prometheus")
	tm.kubectl("create", "clusterrolebinding", tm.namespace, "--clusterrole="+tm.Name+"-metrics-reader", "--serviceaccount="+tm.namespace+":prometheus")
	assert.Equal(t, http.StatusUnauthorized, status(""))
	assert.Equal(t, http.StatusForbidden, status(tm.kubectl("create", "token", "default")))
	assert.Equal(t, http.StatusOK, status(tm.kubectl("create", "token", "prometheus")))
}
