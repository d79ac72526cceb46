package atdefaults

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1fake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/postmortem"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/disruption"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/guard"
)

// guarded is a runner pod that has just got its node, and a request to delete it.
type guarded struct {
	*rig
	pod     *corev1.Pod
	node    *corev1.Node
	request metav1.DeleteOptions
	user    string
	// change, if set, alters the guard.
	change func(*guard.Guard)
}

func newGuarded(r *rig) *guarded {
	return &guarded{rig: r, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "ci-0", UID: "uid", CreationTimestamp: metav1.Now(),
			Labels:      map[string]string{v1alpha1.LabelInstallation: installation.Mark},
			Annotations: map[string]string{v1alpha1.AnnotationConfig: "organization: acme"},
		},
		Spec: corev1.PodSpec{NodeName: "node"},
	}}
}

func (g *guarded) register(isBusy bool) { g.add(installation.RunnerName(g.pod), isBusy) }

// hearOfAJob has an event put a job on the runner, and lets time pass.
func (g *guarded) hearOfAJob(ago time.Duration) {
	store := &store.Store{Client: fake.NewClientBuilder().Build(), Namespace: "paddock-system"}
	j := job.Job{ID: 1, State: job.Running, RunnerName: installation.RunnerName(g.pod)}
	if err := store.Record(context.Background(), j); err != nil {
		panic(err)
	}
	time.Sleep(ago)
	g.change = func(busy *guard.Guard) { busy.Jobs = &view.View{Events: store, HasReceiver: true} }
}

func (g *guarded) deleteNode() {
	g.node.DeletionTimestamp, g.node.Finalizers = new(metav1.Now()), []string{"karpenter.sh/termination"}
}

// delete returns why the guard refuses, or nothing. The pod keeps what the guard writes to it.
func (g *guarded) delete(t *testing.T) string {
	cluster := fake.NewClientBuilder().WithObjects(g.pod, g.node).Build()
	busy := guard.Guard{
		Jobs:   &view.View{},
		Client: cluster, Live: cluster, Registry: g.hub, Installation: installation,
		Policy:    namespaces.Reader{Settings: policy.Settings{OptIn: g.options.OptIn}},
		WaitLimit: g.options.Pool.BusyWaitLimit, StartDeadline: g.options.Pool.StartDeadline,
		Interruptions: g.options.Interruptions, Budgets: &disruption.Budgets{Live: cluster},
		Witness: podlog.NewWitness(podlog.Reader{Pods: &corev1fake.FakeCoreV1{Fake: &clienttesting.Fake{}}}, pause.Waits{}),
	}
	if g.change != nil {
		g.change(&busy)
	}
	busy.Examiner = &postmortem.Examiner{Killed: func(context.Context, postmortem.Kill) {}, Live: cluster, Witness: busy.Witness, Registry: g.hub, Journal: &history.Journal{
		Store: &history.Store{Live: cluster}, Events: &events.FakeRecorder{}, Installation: installation,
		JobOn: (&view.View{Sets: &scaleset.Keeper{}}).JobOn,
	}}
	t.Cleanup(func() { time.Sleep(time.Minute) }) // It goes on watching a runner that it has removed.
	pod, _ := json.Marshal(g.pod)
	options, _ := json.Marshal(g.request)
	response := busy.Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Delete, OldObject: runtime.RawExtension{Raw: pod},
		Options: runtime.RawExtension{Raw: options}, UserInfo: authenticationv1.UserInfo{Username: g.user},
	}})
	require.NoError(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(g.pod), g.pod))
	if response.Allowed {
		return ""
	}
	assert.EqualValues(t, http.StatusTooManyRequests, response.Result.Code, "only this makes a drain try again")
	return response.Result.Message
}

func TestWhatTheGuardLetsGo(t *testing.T) {
	busyAnd := func(change func(*guarded)) func(*guarded) {
		return func(g *guarded) { g.register(true); change(g) }
	}
	for about, c := range map[string]struct {
		prepare func(*guarded)
		refusal string
	}{
		"idle":             {func(g *guarded) { g.register(false) }, ""},
		"busy":             {func(g *guarded) { g.register(true) }, "is running a job"},
		"starting":         {func(*guarded) { time.Sleep(10 * time.Minute) }, "is starting"},
		"never registered": {func(*guarded) { time.Sleep(10*time.Minute + time.Second) }, ""},
		"busy, and skipped by lists": {
			busyAnd(func(g *guarded) { g.hides = true; time.Sleep(time.Hour) }), "is running a job",
		},
		"in an outage":           {func(g *guarded) { g.status = http.StatusBadGateway }, "GitHub cannot be asked"},
		"without a node":         {busyAnd(func(g *guarded) { g.pod.Spec.NodeName = "" }), ""},
		"ended":                  {busyAnd(func(g *guarded) { g.pod.Status.Phase = corev1.PodFailed }), ""},
		"by force":               {busyAnd(func(g *guarded) { g.request.GracePeriodSeconds = new(int64(0)) }), ""},
		"another installation's": {busyAnd(func(g *guarded) { g.pod.Labels = nil }), ""},
		"with permission": {
			busyAnd(func(g *guarded) { g.pod.Annotations[v1alpha1.AnnotationAllowDisruption] = "true" }), "",
		},
		"by force, with no grace period of its own": {busyAnd(func(g *guarded) {
			g.request.GracePeriodSeconds, g.pod.Spec.TerminationGracePeriodSeconds = new(int64(0)), new(int64(0))
		}), "is running a job"},
		"idle by the list, and marked busy": {
			func(g *guarded) { g.register(false); g.pod.Annotations[v1alpha1.AnnotationBusy] = "true" }, "is running a job",
		},
		"idle by the list, and busy by an event": {func(g *guarded) { g.register(false); g.hearOfAJob(0) }, "is running a job"},
		"with an old event, and no log":          {func(g *guarded) { g.register(false); g.hearOfAJob(time.Hour) }, "is running a job"},
		"registered at another host": {func(g *guarded) {
			g.pod.Annotations[v1alpha1.AnnotationGitHubHost] = "https://old.example/"
			time.Sleep(time.Hour)
		}, "at https://old.example/"},
		"on an interrupted node": {busyAnd(func(g *guarded) {
			g.node.Spec.Taints = []corev1.Taint{{Key: "cloud.google.com/impending-node-termination"}}
		}), ""},
		"at its node's deadline": {busyAnd((*guarded).deleteNode), ""},
		"by its set, on a node that is being deleted": {busyAnd(func(g *guarded) {
			g.deleteNode()
			g.user = "system:serviceaccount:kube-system:statefulset-controller"
		}), "is running a job"},
		"on a lost node": {busyAnd(func(g *guarded) {
			g.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}), ""},
	} {
		t.Run(about, func(t *testing.T) {
			atDefaults(t, func(t *testing.T, r *rig) {
				g := newGuarded(r)
				c.prepare(g)
				refusal := g.delete(t)
				assert.Contains(t, refusal, c.refusal)
				assert.Equal(t, c.refusal == "", refusal == "", refusal)
			})
		})
	}
}

func TestTheGuardProtectsAJobForFiveDaysAtNoCost(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		g := newGuarded(r)
		g.register(true)
		r.scope()
		every(10*time.Minute, 6*time.Hour, func() { require.NotEmpty(t, g.delete(t)) })
		seen := r.take()
		assert.Zero(t, seen.removals+seen.lookups, "the shared list answers")
		time.Sleep(114*time.Hour - time.Minute)
		assert.NotEmpty(t, g.delete(t))
		time.Sleep(time.Minute)
		assert.Empty(t, g.delete(t))
	})
}

func TestTheGuardAnswersBeforeTheAPIServerGivesUp(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		g := newGuarded(r)
		// After this outage an App has no token, and the next list is half a minute away.
		r.status = http.StatusBadGateway
		r.scope()
		time.Sleep(61 * time.Second)
		r.set(func() { r.status, r.hangs = 0, true })
		defer time.Sleep(r.options.GitHub.Timeout)

		asked := time.Now()
		assert.Contains(t, g.delete(t), "GitHub cannot be asked")
		assert.Equal(t, 5*time.Second, time.Since(asked))
	})
}

func TestTheGuardAnswersThoughWhatItCallsIgnoresTheDeadline(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		g := newGuarded(r)
		g.change = func(busy *guard.Guard) {
			busy.Live = interceptor.NewClient(fake.NewClientBuilder().Build(), interceptor.Funcs{
				Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
					time.Sleep(20 * time.Second)
					return context.DeadlineExceeded
				},
			})
		}
		defer time.Sleep(time.Minute)
		asked := time.Now()
		assert.Contains(t, g.delete(t), "could not find out")
		assert.Equal(t, 8*time.Second, time.Since(asked))
	})
}

func TestTheGuardMarksThePodOfARunnerThatItHasUnregistered(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		g := newGuarded(r)
		g.register(false)
		require.Empty(t, g.delete(t))
		assert.True(t, runnerpod.IsUnregistered(g.pod))
	})
}
