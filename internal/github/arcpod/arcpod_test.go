package arcpod

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/policy"
)

func podWith(env ...corev1.EnvVar) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci-abcde", UID: "uid", CreationTimestamp: metav1.Now()},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "runner", Env: env}}},
	}
}

func TestWhosePodItIs(t *testing.T) {
	const arc = "actions.summerwind.dev/v1alpha1"
	labelled := map[string]string{v1alpha1.LabelActionsRunner: ""}
	for about, c := range map[string]struct {
		labels                 map[string]string
		version, kind          string
		finalizers             []string
		isLegacy, isOfScaleSet bool
	}{
		"a Runner's":                {labels: labelled, version: arc, kind: "Runner", isLegacy: true},
		"a RunnerSet's":             {labels: map[string]string{v1alpha1.LabelActionsRunner: "", v1alpha1.LabelRunnerSetName: "ci"}, version: "apps/v1", kind: "StatefulSet", isLegacy: true},
		"an orphan that ARC holds":  {labels: labelled, finalizers: []string{FinalizerLinkedResources}, isLegacy: true},
		"a team's own StatefulSet":  {labels: labelled, version: "apps/v1", kind: "StatefulSet"},
		"a Runner's of another API": {labels: labelled, version: "example.com/v1", kind: "Runner"},
		"one without the label":     {version: arc, kind: "Runner"},
		"Paddock's":                 {labels: map[string]string{v1alpha1.LabelActionsRunner: "", v1alpha1.LabelRunner: "true"}, version: arc, kind: "Runner"},
		"a scale set's":             {version: "actions.github.com/v1alpha1", kind: "EphemeralRunner", isOfScaleSet: true},
	} {
		pod := podWith()
		if pod.Labels, pod.Finalizers = c.labels, c.finalizers; c.kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.version, Kind: c.kind, Controller: new(true)}}
		}
		assert.Equal(t, []bool{c.isLegacy, c.isOfScaleSet}, []bool{IsLegacy(pod), IsOfScaleSet(pod)}, about)
	}
}

func TestALegacyRunnerIsUnregisteredOnlyIfItsNameAndScopeCanBeTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		acme, other := corev1.EnvVar{Name: "RUNNER_ORG", Value: "acme"}, corev1.EnvVar{Name: "RUNNER_ORG", Value: "other"}
		for about, c := range map[string]struct {
			env                    []corev1.EnvVar
			secret                 string
			installedAt, stoppedAt time.Time
			wantScope              string
		}{
			"older than the installation":    {env: []corev1.EnvVar{acme}, installedAt: after, wantScope: "acme"},
			"older than ARC's stop":          {env: []corev1.EnvVar{acme}, installedAt: before, stoppedAt: after, wantScope: "acme"},
			"newer than both":                {env: []corev1.EnvVar{acme}, installedAt: before, stoppedAt: before},
			"the last variable wins":         {env: []corev1.EnvVar{other, acme}, installedAt: after, wantScope: "acme"},
			"a scope that is not allowed":    {env: []corev1.EnvVar{other}, installedAt: after},
			"the same, with its own Secret":  {env: []corev1.EnvVar{other}, secret: "own", installedAt: after, wantScope: "other"},
			"a name that is not its pod's":   {env: []corev1.EnvVar{acme, {Name: "RUNNER_NAME", Value: "theirs"}}, installedAt: after},
			"a name that comes from outside": {env: []corev1.EnvVar{acme, {Name: "RUNNER_NAME", ValueFrom: &corev1.EnvVarSource{}}}, installedAt: after},
			"no scope":                       {installedAt: after},
		} {
			pod := podWith(c.env...)
			pod.Annotations = map[string]string{annotationCredential: c.secret}
			namespace := policy.Namespace{ARCStoppedAt: c.stoppedAt}
			namespace.AllowedScopes = v1alpha1.ParseAllowedScopes("acme")
			var want *Runner
			if c.wantScope != "" {
				key := registry.Key{Credential: credentials.Ref{Namespace: "team", Name: c.secret}, Scope: v1alpha1.ParseScope(c.wantScope)}
				want = &Runner{key, registry.Retirement{Name: pod.Name}}
			}
			assert.Equal(t, want, Legacy(pod, namespace, c.installedAt, time.Minute), about)
		}
	})
}

func TestALegacyRunnerIsOverdueWithoutANodeOrAfterItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod, namespace := podWith(corev1.EnvVar{Name: "RUNNER_ORG", Value: "acme"}), policy.Namespace{}
		namespace.AllowedScopes = v1alpha1.ParseAllowedScopes("acme")
		isOverdue := func() bool { return Legacy(pod, namespace, time.Now().Add(time.Hour), time.Minute).IsOverdue }
		assert.False(t, isOverdue())
		pod.Spec.NodeName = ""
		assert.True(t, isOverdue())
		pod.Spec.NodeName = "node"
		time.Sleep(time.Minute + time.Second)
		assert.True(t, isOverdue())
	})
}

func TestAScaleSetsRunnerIsUnregisteredOnlyWithTheTeamsOwnCredential(t *testing.T) {
	set := &githubv1alpha1.AutoscalingRunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
	set.Spec.GitHubConfigURL = "https://github.com/acme"
	assert.Nil(t, InScaleSet(set, "runner"))

	set.Spec.GitHubConfigSecret = "own"
	own := credentials.Ref{Namespace: "team", Name: "own", Route: set.Config().Route}
	assert.Equal(t, &Runner{
		registry.Key{Credential: own, Scope: v1alpha1.ParseScope("acme"), InSets: true},
		registry.Retirement{Name: "runner", IsOverdue: true},
	}, InScaleSet(set, "runner"))

	set.Spec.GitHubConfigURL = "acme"
	assert.Nil(t, InScaleSet(set, "runner"))
}

func TestATokenIsMissingOnlyIfNothingCouldSupplyIt(t *testing.T) {
	assert.True(t, HasNoToken(podWith()))
	assert.False(t, HasNoToken(podWith(corev1.EnvVar{Name: "RUNNER_TOKEN", Value: "token"})))
	assert.False(t, HasNoToken(podWith(corev1.EnvVar{Name: "RUNNER_TOKEN", ValueFrom: &corev1.EnvVarSource{}})))
	pod := podWith()
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{}}
	assert.False(t, HasNoToken(pod))
}

func TestLetGoMarksAPodThatHasNotEnded(t *testing.T) {
	for phase, want := range map[corev1.PodPhase]string{corev1.PodRunning: "true", corev1.PodFailed: ""} {
		pod := podWith()
		pod.Status.Phase, pod.Annotations = phase, map[string]string{annotationCredential: "own"}
		cluster := fake.NewClientBuilder().WithObjects(pod).Build()
		require.NoError(t, LetGo(t.Context(), cluster, pod))
		require.NoError(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		assert.Equal(t, want, pod.Annotations[v1alpha1.AnnotationUnregistered], phase)
	}
}
