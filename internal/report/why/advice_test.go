package why

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

func askAbout(t *testing.T, label string, objects ...client.Object) Answer {
	return readOf(t, objects...).Ask(Question{Repository: "acme/app", Labels: []string{label}}, time.Now())
}

func TestThePatchThatResumesAPoolDoesSoForEveryKind(t *testing.T) {
	const inTemplate, scope = "template: {spec: {suspend: true, organization: acme, labels: [ci]}}", "organization: acme, labels: [ci]"
	for _, c := range [][2]string{
		{"RunnerSet", "suspend: true, " + scope}, {"Runner", "suspend: true, " + scope},
		{"RunnerDeployment", "suspend: true, template: {spec: {" + scope + "}}"}, {"RunnerDeployment", inTemplate},
		{"RunnerReplicaSet", "suspend: true, " + inTemplate},
		{"AutoscalingRunnerSet", "suspend: true, githubConfigUrl: 'https://github.com/acme'"},
	} {
		before, after := kinds.Named(c[0]).New(), kinds.Named(c[0]).New()
		require.NoError(t, yaml.Unmarshal([]byte("{metadata: {namespace: team, name: ci, uid: u}, spec: {"+c[1]+"}}"), before))
		patch := regexp.MustCompile(`-p '(.*)'`).FindStringSubmatch(askAbout(t, "ci", before).Fix)
		require.NotNil(t, patch, c)
		stored, _ := json.Marshal(before)
		patched, err := jsonpatch.MergePatch(stored, []byte(patch[1]))
		require.NoError(t, err)
		unknown, err := v1alpha1.UnmarshalStrict(patched, after)
		require.NoError(t, err)
		assert.Empty(t, unknown, c)
		assert.False(t, kinds.Of(after).IsSuspended, c)
	}
}

func autoscalerWith(t *testing.T, spec string, reason v1alpha1.Reason) *v1alpha1.HorizontalRunnerAutoscaler {
	autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "more"}}
	require.NoError(t, yaml.Unmarshal([]byte("{scaleTargetRef: {kind: RunnerSet, name: ci}, "+spec+"}"), &autoscaler.Spec))
	condition.Set(&autoscaler.Status.Conditions, 0, condition.State{Reason: reason})
	return autoscaler
}

func TestTheFixForAQueuedJobAddressesWhatHoldsIt(t *testing.T) {
	const scaled, online = v1alpha1.ReasonScaled, v1alpha1.ReasonRunnersOnline
	full, starting, largest := newSet(2, online), newSet(0, v1alpha1.ReasonStarting), newSet(v1alpha1.MaxReplicas, online)
	starting.Status.AvailableReplicas, largest.Spec.Replicas = 0, new(int32(v1alpha1.MaxReplicas))
	unplaced := func(message string) client.Object {
		child := podtemplate.StatefulSet(full, podtemplate.Defaults{})
		child.UID = "child"
		pod := podtemplate.StatefulSetPod(child, 0)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}
		return pod
	}
	for fix, objects := range map[string][]client.Object{
		`"minReplicas": 4, "maxReplicas": 9`: {full, autoscalerWith(t, "minReplicas: 2, maxReplicas: 9", scaled)},
		`^paddock doctor -n team$`:           {full, autoscalerWith(t, "minReplicas: 2, maxReplicas: 9", v1alpha1.ReasonScopeNotAllowed)},
		`^$`:                                 {starting, autoscalerWith(t, "minReplicas: 2, maxReplicas: 9, metrics: [{type: PercentageRunnersBusy}]", scaled)},
		`add a second pool`:                  {largest},
		`^add a node that fits`:              {full, unplaced("0/2 nodes are available: 2 Insufficient cpu")},
		`describe persistentvolumeclaims$`:   {full, unplaced("0/2 nodes are available: 2 node(s) had volume node affinity conflict")},
	} {
		assert.Regexp(t, fix, askAbout(t, "gpu", objects...).Fix)
	}
}
