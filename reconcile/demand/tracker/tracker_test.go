package tracker

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/internal/report/inventory"
)

const (
	tick    = 15 * time.Second
	trigger = "scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]"
)

var installation = runnerpod.Installation{Mark: "0123abcd"}

func autoscaled(t *testing.T, spec string) *v1alpha1.HorizontalRunnerAutoscaler {
	autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &autoscaler.Spec))
	return autoscaler
}

// rig is a tracker at the default flags, with a GitHub that answers every request alike and hangs for the token "hangs".
type rig struct {
	*testing.T
	tracker *Tracker
	hung    atomic.Int32
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.Header.Get("Authorization"), "hangs") {
		r.hung.Add(1)
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	const body = `{"id": 1, "status": "in_progress", "runner_name": "theirs", "total_count": 0, "runner_groups": [{"default": true}]}`
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

func withRig(t *testing.T, test func(*rig)) {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	require.NoError(t, appsv1.AddToScheme(scheme))
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hangs"}, Data: map[string][]byte{"github_token": []byte("hangs")}},
	).WithStatusSubresource(&v1alpha1.HorizontalRunnerAutoscaler{}).Build()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		events := &store.Store{Client: cluster, Namespace: "paddock", Mark: "m"}
		r.tracker = New(Options{
			Client: cluster, Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled", DefaultAllowedScopes: v1alpha1.AllScopes()}},
			Credentials: &credentials.Store{
				Reader: cluster, Own: github.Credential{Token: "works"}, Refresh: time.Minute,
				Options: github.Options{Transport: r, Timeout: 20 * time.Second, ReadsPerHour: 3000, RemovalsPerMinute: 170},
			},
			Store: events, View: &view.View{Events: events}, Sets: &scaleset.Keeper{}, Installation: installation,
			OverflowAfter: 2 * time.Minute, Inventory: inventory.Reader{Cluster: cluster, WithoutRunners: true, WithoutScaleSets: true},
		})
		test(r)
		time.Sleep(time.Hour) // What hangs times out.
	})
}

// add creates a pool of acme with that many idle runners, and its autoscaler.
func (r *rig) add(name string, idle int32, spec string) {
	meta := metav1.ObjectMeta{Namespace: "team", Name: name}
	set := &v1alpha1.RunnerSet{ObjectMeta: meta}
	set.Spec.Organization, set.Status.AvailableReplicas = "acme", idle
	autoscaler := autoscaled(r.T, fmt.Sprintf("scaleTargetRef: {kind: RunnerSet, name: %s}, minReplicas: 0, maxReplicas: 1, %s, %s", name, trigger, spec))
	autoscaler.ObjectMeta = meta
	require.NoError(r, r.tracker.Client.Create(r.Context(), set))
	require.NoError(r, r.tracker.Client.Create(r.Context(), autoscaler))
	r.tracker.poolsChanged()
}

func (r *rig) queue(id int64, label string) {
	require.NoError(r, r.tracker.Record(r.Context(), job.Job{ID: id, State: job.Queued, Repository: "acme/app", Labels: []string{label}}))
}

// pass lets time go by, with a round at the start, whenever an answer has come, and at the tracker's own pace.
func (r *rig) pass(d time.Duration) {
	for end := time.Now().Add(d); ; time.Sleep(min(time.Until(end), tick)) {
		for range 2 {
			_, err := r.tracker.Reconcile(r.Context(), reconcile.Request{})
			require.NoError(r, err)
			synctest.Wait()
		}
		if !time.Now().Before(end) {
			return
		}
	}
}

func inTeam(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "team", Name: name}
}

func (r *rig) queued(name string) int32 { return r.tracker.Counts(inTeam(name)).Queued }

func (r *rig) waited(name string) time.Duration {
	if since := r.tracker.QueuedSince(poolkey.Named(v1alpha1.KindRunnerSet, inTeam(name))); !since.IsZero() {
		return time.Since(since)
	}
	return 0
}

func TestAnIgnoredJobMovesOnAndIsStillReportedForSevenMinutes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("deaf", 1, "priority: 1")
		r.add("next", 0, "")
		r.queue(1, "linux")
		r.pass(time.Minute)
		assert.Equal(r, []time.Duration{time.Minute, 0}, []time.Duration{r.waited("deaf"), r.waited("next")})
		r.pass(5 * time.Minute)
		assert.Equal(r, []int32{0, 1}, []int32{r.queued("deaf"), r.queued("next")})
		assert.Equal(r, []time.Duration{6 * time.Minute, 6 * time.Minute}, []time.Duration{r.waited("deaf"), r.waited("next")})
		r.pass(90 * time.Second)
		assert.Zero(r, r.waited("deaf"))
	})
}

func TestALostEventIsFoundBeforeAnIdleRunnerIsBlamed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("ci", 1, "")
		r.queue(1, "linux")
		r.pass(90 * time.Second)
		healer := &Healer{Tracker: r.tracker, QuietAfter: 5 * time.Minute, DiscoveryInterval: 5 * time.Minute}
		healer.heal(r.Context())
		r.pass(time.Second)
		assert.Zero(r, r.waited("ci"))
		assert.Zero(r, r.queued("ci"))
	})
}

func TestAJobCountsOnceAPoolCanRunItAndIsThenNotDisplaced(t *testing.T) {
	withRig(t, func(r *rig) {
		r.queue(16, "linux")
		r.pass(0)
		r.add("ci", 0, "")
		r.pass(time.Second)
		assert.EqualValues(r, 1, r.queued("ci"))
		for id := range int64(260) { // More than its shard of unmatched jobs holds.
			r.queue(32+16*id, "ubuntu-latest")
		}
		r.pass(0)
		assert.EqualValues(r, 1, r.queued("ci"))
	})
}

func TestAHangingCredentialHoldsNoWorkerAndNoOtherPoolsJob(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add("hung", 0, "priority: 1, githubAPICredentialsFrom: {secretRef: {name: hangs}}, metrics: [{type: "+v1alpha1.MetricQueuedJobs+", repositoryNames: [app]}]")
		r.add("sound", 0, "")
		r.queue(1, "linux")
		r.pass(groupPatience)
		assert.EqualValues(r, 1, r.queued("sound"))

		began, before := time.Now(), r.hung.Load()
		healer := &Healer{Tracker: r.tracker, QuietAfter: 5 * time.Minute, DiscoveryInterval: 5 * time.Minute}
		for range 3 {
			healer.heal(r.Context())
			r.pass(0)
		}
		assert.Zero(r, time.Since(began), "nothing has waited")
		assert.Equal(r, before+1, r.hung.Load(), "one search is under way")
	})
}

func TestAnUnreadableAutoscalerSaysWhichField(t *testing.T) {
	withRig(t, func(r *rig) {
		autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{}
		require.NoError(r, autoscaler.UnmarshalJSON([]byte(
			`{"metadata": {"namespace": "team", "name": "ci"}, "spec": {"scheduledOverrides": [{"minReplicas": 3000000000}]}}`)))
		p, err := r.tracker.read(r.Context(), kinds.AutoscalerIn(autoscaler), nil)
		require.NoError(r, err)
		assert.Equal(r, v1alpha1.ReasonUnreadable, p.Problem.Reason)
		assert.Contains(r, p.Problem.Message, "spec.scheduledOverrides[0].minReplicas")
	})
}

func TestOnlyAScaleSetTakesThePlaceOfTriggersAndMetrics(t *testing.T) {
	inSet := &kinds.Pool{Config: &v1alpha1.RunnerConfig{Registration: v1alpha1.RegistrationScaleSet}}
	for target, want := range map[*kinds.Pool]bool{nil: true, {Config: &v1alpha1.RunnerConfig{}}: true, inSet: false} {
		p := &Scaled{Autoscaler: kinds.AutoscalerIn(autoscaled(t, trigger+", metrics: [{type: "+v1alpha1.MetricQueuedJobs+"}]")), Target: target}
		assert.Equal(t, []bool{want, want}, []bool{p.FollowsEvents(), p.PollsQueue()}, target)
	}
}
