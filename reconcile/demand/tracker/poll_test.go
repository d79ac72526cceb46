package tracker

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/controller"
)

const twoRepositories = "{type: " + v1alpha1.MetricQueuedJobs + ", repositoryNames: [app, web]}"

// addPolled creates a pool of acme whose runners are all busy, and an autoscaler that has only these metrics.
func (r *rig) addPolled(name string, busy int32, metrics string) {
	meta := metav1.ObjectMeta{Namespace: "team", Name: name}
	set := &v1alpha1.RunnerSet{ObjectMeta: meta}
	set.Status.AvailableReplicas, set.Status.BusyReplicas = busy, busy
	set.Spec.Organization, set.Spec.Replicas = "acme", &busy
	autoscaler := autoscaled(r.T, fmt.Sprintf(
		"scaleTargetRef: {kind: RunnerSet, name: %s}, minReplicas: 0, maxReplicas: 50, priority: 1, metrics: [%s]", name, metrics))
	autoscaler.ObjectMeta = meta
	require.NoError(r, r.tracker.Client.Create(r.Context(), set))
	require.NoError(r, r.tracker.Client.Create(r.Context(), autoscaler))
	r.tracker.poolsChanged()
}

// poll makes the next poll of a pool's repositories.
func (r *rig) poll(name string, last Poll) Poll {
	p, err := r.tracker.Read(r.Context(), inTeam(name))
	require.NoError(r, err)
	task := controller.Start(func() Poll { return r.tracker.Poll(r.Context(), p, last, 4*time.Minute) }, func() {})
	r.pass(time.Second)
	result, hasEnded := task.Take()
	require.True(r, hasEnded)
	return result
}

// oneJobInWeb is a GitHub where acme/web has a queued job, and every request for acme/app gets that status.
type oneJobInWeb struct {
	*rig
	appStatus int
}

func (g oneJobInWeb) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.Contains(request.URL.Path, "/actions/runs") {
		return g.rig.RoundTrip(request)
	}
	status, body := http.StatusOK, `{"total_count": 1, "workflow_runs": [{"id": 1}], "jobs": [{"id": 7, "status": "queued", "labels": ["linux"]}]}`
	if strings.Contains(request.URL.Path, "/app/") {
		status, body = g.appStatus, `{"total_count": 0}`
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

func TestARepositoryThatCannotBeReadHidesNoOthersJobs(t *testing.T) {
	for status, want := range map[int]v1alpha1.Reason{
		http.StatusNotFound: v1alpha1.ReasonGitHubRefused, http.StatusBadGateway: v1alpha1.ReasonGitHubUnavailable,
	} {
		withRig(t, func(r *rig) {
			r.tracker.Credentials.Options.Transport = oneJobInWeb{r, status}
			r.addPolled("ci", 0, twoRepositories)
			assert.Equal(r, want, r.poll("ci", Poll{}).Problem.Reason)
			assert.EqualValues(r, 1, r.queued("ci"))
		})
	}
}

func TestAPollThatRanOutOfBudgetGoesOnWhereItStopped(t *testing.T) {
	withRig(t, func(r *rig) {
		// After each pause, this is enough for one repository.
		r.tracker.Credentials.Options.Transport, r.tracker.Credentials.Options.ReadsPerHour = oneJobInWeb{r, http.StatusOK}, 12
		r.addPolled("ci", 0, twoRepositories)
		first := r.poll("ci", Poll{})
		require.Equal(r, v1alpha1.ReasonRateLimited, first.Problem.Reason)
		require.Zero(r, r.queued("ci"))
		time.Sleep(time.Hour)
		r.poll("ci", first)
		assert.EqualValues(r, 1, r.queued("ci"))
	})
}

func TestAPoolThatTheBusyMetricSizesTakesOnlyJobsThatItHasRunnersFor(t *testing.T) {
	for busy, want := range map[int32][]int32{0: {3, 0}, 2: {2, 1}} {
		withRig(t, func(r *rig) {
			r.addPolled("stepwise", busy, "{type: "+v1alpha1.MetricPercentageBusy+"}, "+twoRepositories)
			r.add("next", 0, "")
			for id := range int64(3) {
				r.queue(id+1, "linux")
			}
			r.pass(time.Second)
			assert.Equal(r, want, []int32{r.queued("stepwise"), r.queued("next")})
		})
	}
}
