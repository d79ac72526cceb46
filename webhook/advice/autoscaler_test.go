package advice_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/webhook/advice"
)

func autoscaler(t *testing.T, name string, created int64, spec string) *kinds.Autoscaler {
	a := v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0))}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{maxReplicas: 5, "+spec+"}"), &a.Spec))
	return kinds.AutoscalerIn(&a)
}

func TestAnAutoscalerThatNothingCanRaiseGetsAWarning(t *testing.T) {
	const trigger = "scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]"
	for _, c := range []struct {
		spec        string
		hasReceiver bool
		want        string
	}{
		{"minReplicas: 0", false, ""},
		{trigger, true, ""},
		{trigger, false, "^spec: .*receiver is off"},
		{"minReplicas: 0, metrics: [{type: PercentageRunnersBusy}]", true, "cannot raise the pool from zero"},
	} {
		assertWarning(t, c.want, advice.NeverRises(autoscaler(t, "ci", 1, c.spec), c.hasReceiver), c.spec)
	}
}

func TestEitherOfTwoAutoscalersOfAPoolIsToldWhichOneYields(t *testing.T) {
	all := []*kinds.Autoscaler{
		autoscaler(t, "young", 2, "scaleTargetRef: {name: ci}"), autoscaler(t, "old", 1, "scaleTargetRef: {name: ci}"),
		autoscaler(t, "apart", 0, "scaleTargetRef: {name: ci, kind: RunnerSet}"),
	}
	for i, want := range []string{"autoscaler young does nothing", "autoscaler young does nothing", ""} {
		assertWarning(t, want, advice.SharedTarget(all[i], all), all[i].Name)
	}
}
