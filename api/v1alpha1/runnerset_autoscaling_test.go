package v1alpha1

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestAutoscalingRules(t *testing.T) {
	window := func(end, rest string) string {
		return "autoscaling: {maxReplicas: 2, scheduledOverrides: [{startTime: '2030-01-01T00:00:00Z', endTime: '2030-01-" + end + "T00:00:00Z', " + rest + "}]}"
	}
	for spec, want := range map[string]string{
		"autoscaling: {maxReplicas: 0}":                                         "",
		"autoscaling: {}":                                                       "spec.autoscaling.maxReplicas: Required",
		"autoscaling: {maxReplicas: 10001}":                                     "spec.autoscaling.maxReplicas: Invalid",
		"autoscaling: {maxReplicas: 1, minReplicas: -1}":                        "spec.autoscaling.minReplicas: Invalid",
		"autoscaling: {maxReplicas: 1, minReplicas: 2}":                         "warning spec.autoscaling.minReplicas: is above",
		"autoscaling: {maxReplicas: 1, scaleDownDelaySecondsAfterScaleOut: -1}": "give 0 or more seconds",
		"autoscaling: {maxReplicas: 1, perSize: {gpu: {}}}":                     "spec.autoscaling.perSize: Forbidden",
		"autoscaling: {maxReplicas: 1}, replicas: 1":                            "remove replicas, or remove autoscaling",
		"autoscaling: {maxReplicas: 1}, ephemeral: false":                       "set registration: Token",
		"autoscaling: {maxReplicas: 1}, ephemeral: false, registration: Token":  "",

		window("02", "minReplicas: 5, maxReplicas: 5"):                           "",
		window("02", "minReplicas: 5"):                                           "warning spec.autoscaling.scheduledOverrides[0].minReplicas: is above",
		window("02", "maxReplicas: -1"):                                          "scheduledOverrides[0].maxReplicas: Invalid",
		window("02", "recurrenceRule: {weekdays: [Mon]}"):                        `weekdays[0]: Unsupported value: "Mon": supported values: "Sunday", "Monday"`,
		window("02", "recurrenceRule: {frequency: Hourly}"):                      "frequency: Unsupported",
		window("02", "recurrenceRule: {frequency: Monthly, weekdays: [Monday]}"): "remove this field, or weekdays",
		window("08", "recurrenceRule: {frequency: Daily, weekdays: [Monday]}"):   "",
		window("03", "recurrenceRule: {weekdays: [Monday, Saturday, Monday]}"):   "",
		window("04", "recurrenceRule: {weekdays: [Monday, Saturday]}"):           "would overlap its next start",
		window("03", "recurrenceRule: {weekdays: [Tuesday, Monday]}"):            "would overlap its next start",
	} {
		assertOnly(t, decode[RunnerSet](t, "ci", "organization: acme, "+spec).Validate(acmeOnly), want, spec)
	}
}

func TestAutoscalingGivesThePodsWhatAskingForAScaleSetDoes(t *testing.T) {
	asked := decode[RunnerSet](t, "ci", "organization: acme, registration: ScaleSet")
	implied := decode[RunnerSet](t, "ci", "organization: acme, autoscaling: {maxReplicas: 1}")
	assert.Equal(t, asked.Config(), implied.Config())
	assert.Empty(t, implied.Spec.Registration)
}

func TestTheCountOfAPoolWithAutoscaling(t *testing.T) {
	for object, want := range map[string]int32{
		"spec: {}":                1,
		"spec: {autoscaling: {}}": 0,
		"spec: {autoscaling: {}}, status: {desiredReplicas: 4}":                                    4,
		"spec: {autoscaling: {}}, status: {desiredReplicas: 4, autoscaling: {desiredReplicas: 0}}": 0,
		"spec: {autoscaling: {}}, status: {autoscaling: {desiredReplicas: 20000}}":                 MaxReplicas,
		"spec: {replicas: 2}, status: {autoscaling: {desiredReplicas: 7}}":                         2,
		"spec: {autoscaling: {}, labels: unreadable}":                                              0,
		"spec: {autoscaling: {maxReplicas: unreadable}}, status: {desiredReplicas: 4}":             4,
	} {
		var set RunnerSet
		require.NoError(t, yaml.Unmarshal([]byte("{"+object+"}"), &set))
		assert.Equal(t, want, set.DesiredReplicas(), object)
	}
}
