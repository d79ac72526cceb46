package legacy

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1fake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github/arcpod"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/podlog"
	cleanup "github.com/paddock/paddock/reconcile/cleanup/pod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

func ownedBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

const busyWaitLimit = 120 * time.Hour

// newReconciler has no registry, so a case in which it asked GitHub would panic.
func newReconciler(t *testing.T, optIn string, logs *clienttesting.Fake, objects ...client.Object) *Reconciler {
	t.Helper()
	kinds := runtime.NewScheme()
	require.NoError(t, errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	if optIn != "" {
		namespace.Labels = map[string]string{v1alpha1.LabelOptIn: optIn}
	}
	cluster := fake.NewClientBuilder().WithScheme(kinds).WithObjects(namespace).WithObjects(objects...).Build()
	engine := &pool.Engine{
		Client: cluster, Live: cluster,
		Witness: podlog.NewWitness(podlog.Reader{Pods: &corev1fake.FakeCoreV1{Fake: logs}}, pause.Waits{}),
	}
	engine.Settings.BusyWaitLimit = busyWaitLimit
	return &Reconciler{
		Engine: engine, Cleaner: &cleanup.Reconciler{Engine: engine}, Interval: time.Minute,
		Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled", DefaultAllowedScopes: v1alpha1.ParseAllowedScopes("acme")}},
	}
}

func TestOnlyARCsPodsThatCanHaveNoJobAreRemoved(t *testing.T) {
	arc := v1alpha1.GroupVersion.String()
	ofRunner, ofSet := ownedBy(arc, "Runner", "runner"), ownedBy("apps/v1", "StatefulSet", "set-abcde")
	from := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "key"}}
	token := corev1.EnvVar{Name: "RUNNER_TOKEN", Value: "token"}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	for about, c := range map[string]struct {
		owners                       []metav1.OwnerReference
		env                          []corev1.EnvVar
		hasEnvFrom, isOld, isDeleted bool
		state                        corev1.ContainerState
		optIn                        string
		goes                         bool
	}{
		"a team's own Deployment":        {owners: ownedBy("apps/v1", "ReplicaSet", "own")},
		"the same, ended":                {owners: ownedBy("apps/v1", "ReplicaSet", "own"), env: []corev1.EnvVar{token}, state: ended},
		"a team's own StatefulSet":       {owners: ownedBy("apps/v1", "StatefulSet", "own")},
		"a Runner of another API":        {owners: ownedBy("example.com/v1", "Runner", "runner")},
		"a RunnerSet's, without a token": {owners: ofSet, goes: true},
		"a token from a Secret":          {owners: ofSet, env: []corev1.EnvVar{{Name: "RUNNER_TOKEN", ValueFrom: from}}},
		"a token that envFrom may give":  {owners: ofSet, hasEnvFrom: true},
		"the same, but it cannot start":  {owners: ofSet, hasEnvFrom: true, state: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}, goes: true},
		"a name from elsewhere":          {owners: ofRunner, isOld: true, env: []corev1.EnvVar{token, {Name: "RUNNER_NAME", ValueFrom: from}}},
		"a scope from elsewhere":         {owners: ofRunner, isOld: true, env: []corev1.EnvVar{token, {Name: "RUNNER_REPO", ValueFrom: from}}},
		"a name from elsewhere, ended":   {owners: ofRunner, isOld: true, env: []corev1.EnvVar{token, {Name: "RUNNER_NAME", ValueFrom: from}}, state: ended, goes: true},
		"deleted, and its owner gone":    {isDeleted: true, state: ended, goes: true},
		"relabelled":                     {owners: ofSet, optIn: "disabled"},
		"relabelled and deleted":         {owners: ofRunner, optIn: "disabled", isDeleted: true, state: ended, goes: true},
	} {
		t.Run(about, func(t *testing.T) {
			installed := time.Now().Add(-time.Hour)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "pod", OwnerReferences: c.owners, CreationTimestamp: metav1.Now(),
				Labels: map[string]string{v1alpha1.LabelActionsRunner: ""},
			}}
			pod.Spec.Containers = []corev1.Container{{Name: "runner", Env: append(c.env, corev1.EnvVar{Name: "RUNNER_ORG", Value: "acme"})}}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "runner", State: c.state}}
			if c.hasEnvFrom {
				pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}}
			}
			if c.isOld {
				pod.CreationTimestamp.Time = installed.Add(-time.Hour)
			}
			if c.isDeleted {
				pod.DeletionTimestamp, pod.Finalizers = new(metav1.Now()), []string{arcpod.FinalizerPod}
			}
			r := newReconciler(t, cmp.Or(c.optIn, "enabled"), &clienttesting.Fake{}, pod,
				&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "own", UID: "own"}},
				&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "set-abcde", UID: "set-abcde", OwnerReferences: ownedBy(arc, "RunnerSet", "set")}})
			r.InstalledAt = installed

			_, err := r.Reconcile(t.Context(), controller.Request("", "team"))
			require.NoError(t, err)
			left, err := controller.Get[corev1.Pod](t.Context(), r.Client, client.ObjectKeyFromObject(pod))
			require.NoError(t, err)
			assert.Equal(t, c.goes, left == nil)
		})
	}
}

// A Runner that goes takes its pod along. Paddock may start before the namespace opts in, and no guard is there then.
func TestADeletedRunnerWaitsForItsJob(t *testing.T) {
	const listening, running = "2030-01-01 10:00:00Z: Listening for Jobs\n", "2030-01-01 10:00:01Z: Running job: build\n"
	for about, c := range map[string]struct {
		optIn, log     string
		logErr         error
		deletedFor     time.Duration
		hasEnded, goes bool
	}{
		"idle":                       {log: listening, goes: true},
		"busy":                       {log: listening + running},
		"an unreadable log":          {logErr: errors.New("the kubelet does not answer")},
		"a rotated log":              {log: "Step 5 of 9\n"},
		"killed during a job":        {log: listening + running, hasEnded: true, goes: true},
		"busy beyond the limit":      {log: listening + running, deletedFor: 2 * busyWaitLimit, goes: true},
		"opted in":                   {optIn: "enabled", log: listening},
		"opted in, beyond the limit": {optIn: "enabled", log: listening, deletedFor: 2 * busyWaitLimit, goes: true},
		"another installation's":     {optIn: "other", log: listening, deletedFor: 2 * busyWaitLimit},
	} {
		t.Run(about, func(t *testing.T) {
			runner := &v1alpha1.Runner{ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "runner", UID: "runner", Finalizers: []string{finalizerRunner},
				DeletionTimestamp: new(metav1.NewTime(time.Now().Add(-c.deletedFor))),
			}}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "runner", OwnerReferences: ownedBy(v1alpha1.GroupVersion.String(), "Runner", "runner"),
				Labels: map[string]string{v1alpha1.LabelActionsRunner: ""},
			}}
			state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
			if c.hasEnded {
				state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137}}
			}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: v1alpha1.ContainerRunner, State: state}}
			logs := &clienttesting.Fake{}
			logs.AddReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, &runtime.Unknown{Raw: []byte(c.log)}, c.logErr
			})
			r := newReconciler(t, c.optIn, logs, runner, pod)

			result, err := r.Reconcile(t.Context(), controller.Request("", "team"))
			require.NoError(t, err)
			assert.Equal(t, r.Interval, result.RequeueAfter)
			left, err := controller.Get[v1alpha1.Runner](t.Context(), r.Client, client.ObjectKeyFromObject(runner))
			require.NoError(t, err)
			assert.Equal(t, c.goes, left == nil)
		})
	}
}
