package webhook

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestTheJobPodsOfAnAutoscalingRunnerSetDoNotFollowTheirRunner(t *testing.T) {
	const ofSet = `{organization: acme, registration: ScaleSet, route: {url: "https://github.com"}}`
	ofRunner := []string{"selected", "tolerated", "preferred", "its-class"}
	for about, c := range map[string]struct {
		config, jobPod string
		want           []string
	}{
		"another kind's":                   {"{organization: acme}", "", ofRunner},
		"one that the scheduler places":    {ofSet, "", nil},
		"one that the hooks put on a node": {ofSet, "nodeName: a,", []string{"tolerated"}},
	} {
		cluster := teamAllowed("acme", new(0))
		require.NoError(t, cluster.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "ci", Labels: map[string]string{v1alpha1.LabelInstallation: "mark"},
				Annotations: map[string]string{v1alpha1.AnnotationConfig: c.config},
			},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{"fleet": "selected"}, Tolerations: []corev1.Toleration{{Key: "tolerated"}},
				PriorityClassName: "its-class", Containers: []corev1.Container{{Name: "runner"}},
				Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
						Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "preferred"}}},
					}},
				}},
			},
		}))
		a := admissionOver(cluster, cluster)
		a.Injector.Defaults.Pod.PriorityClassName = "administrators"
		patches, err := a.fitJobObject(t.Context(),
			creationOf(t, "Pod", "{metadata: {labels: {runner-pod: ci}}, spec: {"+c.jobPod+" containers: [{name: job}]}}"))
		require.NoError(t, err)
		var got []string
		for _, word := range ofRunner {
			if strings.Contains(string(mustJSON(patches)), word) {
				got = append(got, word)
			}
		}
		assert.Equal(t, c.want, got, about)
	}
}
