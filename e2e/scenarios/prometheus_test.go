package scenarios

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cache"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/monitoring"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/report/spend"
)

// notOfPools matches the metrics that no pool with a scale set has a share in: the installation's, and the tokens'.
var notOfPools = regexp.MustCompile(`^paddock_(cache|certificate|github|admission|webhook|jobs|registration_token)_`)

// fakeUse has the API server say, in a metrics server's place, that a pod uses half a core and 1 GiB.
func (tm *team) fakeUse(pod string) {
	tm.create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
metadata: {name: pods.metrics.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
spec: {group: metrics.k8s.io, scope: Namespaced, names: {kind: PodMetrics, plural: pods, singular: podmetrics},
versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	tm.Cleanup(func() { _, _ = tm.tryKubectl("delete", "crd", "pods.metrics.k8s.io", "--wait=false") })
	tm.until(func() error {
		return tm.tryCreate(fmt.Sprintf(`{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: %s, namespace: %s, labels: {%s: "true"}},
timestamp: %q, window: 15s, containers: [{usage: {cpu: 500m, memory: 1Gi}}]}`, pod, tm.namespace, v1alpha1.LabelHasJob, time.Now().Add(time.Hour).Format(time.RFC3339)))
	})
}

func TestPrometheusAndATeamSeeWhatTheRecommendedPoolUses(t *testing.T) {
	onCluster(t)
	tm := install(t, withReceiver(values("prices.cpu=3600", "prices.memory=0.0")))
	tm.Args = slices.DeleteFunc(tm.Args, func(arg string) bool { return strings.HasPrefix(arg, "--metrics-secure") })
	tm.startReplica()
	tm.namespace = tm.addNamespace("acme/app")
	tm.kubectl("create", "serviceaccount", "prometheus")
	tm.kubectl("create", "clusterrolebinding", tm.namespace, "--clusterrole="+tm.Name+"-metrics-reader", "--serviceaccount="+tm.namespace+":prometheus")
	issuer, dir := httptest.NewServer(githubsim.Issuer{}), t.TempDir()
	t.Cleanup(issuer.Close)
	cacheServer, err := cache.StartServer(t.Context(), dir, nil, "--storage=file://"+dir, "--issuer="+issuer.URL)
	require.NoError(t, err)
	t.Cleanup(cacheServer.Kill)
	prometheus, err := monitoring.Start(t.Context(), t.TempDir(), monitoring.Target{
		CacheAddress: cacheServer.MetricsAddr,
		Address:      tm.Replicas[0].Metrics, Token: strings.TrimSpace(tm.kubectl("create", "token", "prometheus")),
		CAFile: filepath.Join(tm.CertDir(), corev1.TLSCertKey), ServerName: tm.Name + "." + tm.Namespace + ".svc",
	})
	require.NoError(t, err)
	t.Cleanup(prometheus.Kill)
	untilData := func(queries ...string) {
		t.Helper()
		tm.until(func() (err error) {
			queries = slices.DeleteFunc(queries, func(query string) bool {
				lack := prometheus.HasData(t.Context(), query)
				err = errors.Join(err, lack)
				return lack == nil
			})
			return err
		})
	}

	t.Log("The namespace has only pools of the recommended kind. Two of them are in trouble, for the alerts' sake")
	for name, fields := range map[string]string{
		"ci":     "autoscaling: {maxReplicas: 1}, size: large",
		"crash":  "autoscaling: {minReplicas: 1, maxReplicas: 1}, image: " + nodesim.ImageCrash,
		"pinned": "autoscaling: {maxReplicas: 1}, image: 'ghcr.io/actions/actions-runner:2.499.0'",
	} {
		tm.create("{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: " + name + "}, spec: {repository: acme/app, " + fields + "}}")
	}
	tm.other("acme/other").add(pool{name: "token", scope: "repository: acme/other", replicas: 1})
	forged := tm.Hook
	forged.Secret = "wrong"
	tm.GitHub.SetHook(forged)

	t.Log("A pool's very first job shows in a rate")
	untilData(`paddock_job_wait_duration_seconds_count{name="ci"} == 0`)
	tm.fakeUse("ci-0")
	const longerThanASample = 7 * time.Second
	tm.untilSuccess(tm.queueFor("ci", longerThanASample))
	untilData(`rate(paddock_job_wait_duration_seconds_count{name="ci"}[5m]) > 0`, `rate(paddock_job_run_duration_seconds_count{name="ci"}[5m]) > 0`)
	tm.until(func() error {
		err := prometheus.HasData(t.Context(), `paddock_resource_used_seconds_total{name="ci"} > 0`)
		if err != nil { // On a slow machine, a job can fall between two samples.
			tm.untilSuccess(tm.queueFor("ci", longerThanASample))
		}
		return err
	})

	held := tm.queueFor("ci", githubsim.Held)
	queries, err := monitoring.Queries(func(metric string) string {
		if notOfPools.MatchString(metric) {
			return ""
		}
		return tm.namespace
	})
	require.NoError(t, err)
	untilData(queries...)
	tm.untilWorking(held)

	t.Log("With only the role view in its namespace, the team learns its cost and the right size")
	tm.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--user=developer")
	for _, as := range []string{"", "developer"} {
		output, _ := tm.untilPrints(`"size": "small"`, "usage", "--by=job", "-o=json", "--as="+as)
		var report spend.Report
		require.NoError(t, json.Unmarshal([]byte(output), &report))
		assert.Equal(t, as != "", report.IsTeamsCopy)
		job := report.Items[0]
		assert.Equal(t, []string{"acme/app", "ci", "large"}, []string{job.Repository, job.Pool, job.Fit.Size})
		assert.InDelta(t, job.Fit.CPURequest*float64(job.BusySeconds), *job.Cost, 0.001, "a core costs 1 a second")
		assert.InDelta(t, 3*job.BusySeconds, *job.Fit.Advice.Saving, 0.001, "small has three cores less")
		assert.Equal(t, new(1.0), job.Fit.MemoryPeakGiB)
	}
	tm.finish(held)
}
