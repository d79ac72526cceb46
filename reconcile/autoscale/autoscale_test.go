package autoscale

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

func TestBusyMetric(t *testing.T) {
	for _, c := range []struct {
		metric               v1alpha1.MetricSpec
		replicas, busy, want int32
	}{
		{v1alpha1.MetricSpec{}, 10, 8, 13}, {v1alpha1.MetricSpec{}, 10, 3, 10}, {v1alpha1.MetricSpec{}, 10, 2, 7},
		{v1alpha1.MetricSpec{}, 1, 1, 2}, {v1alpha1.MetricSpec{}, 1, 0, 0}, {v1alpha1.MetricSpec{}, 0, 0, 0},
		{v1alpha1.MetricSpec{ScaleUpFactor: "1.1"}, 50, 50, 55}, {v1alpha1.MetricSpec{}, 90, 0, 63},
		{v1alpha1.MetricSpec{ScaleUpAdjustment: 2, ScaleUpThreshold: "0.5"}, 4, 2, 6}, {v1alpha1.MetricSpec{ScaleDownAdjustment: 5}, 4, 0, 0},
	} {
		assert.Equal(t, c.want, busyReading(c.metric.BusyRule(), c.replicas, c.busy).count, c)
	}
}

func TestSchedules(t *testing.T) {
	const (
		office  = "{startTime: '2030-03-01T08:00:00+01:00', endTime: '2030-03-01T18:00:00+01:00', minReplicas: 5, timeZone: Europe/Berlin, recurrenceRule: {frequency: Daily}}"
		weekend = "{startTime: '2030-03-02T00:00:00+01:00', endTime: '2030-03-04T00:00:00+01:00', minReplicas: 0, timeZone: Europe/Berlin, recurrenceRule: {frequency: Weekly}}"
		monthly = "{startTime: '2030-01-31T00:00:00Z', endTime: '2030-02-01T00:00:00Z', minReplicas: 7, timeZone: UTC, recurrenceRule: {frequency: Monthly, untilTime: '2030-03-31T00:00:00Z'}}"
		holiday = "{startTime: '2030-03-05T00:00:00Z', endTime: '2030-03-06T00:00:00Z'}"
	)
	for _, c := range []struct {
		about, overrides, at string
		min                  int32
		summary              string
	}{
		{"before the first", office, "2030-01-01T00:00:00Z", 1, "min=5 time=2030-03-01 07:00:00 +0000 UTC"},
		{"the start is inside", office, "2030-03-05T07:00:00Z", 5, "min=1 time=2030-03-05 17:00:00 +0000 UTC"},
		{"the end is outside", office, "2030-03-05T17:00:00Z", 1, "min=5 time=2030-03-06 07:00:00 +0000 UTC"},
		{"08:00 stays 08:00 in summer", office, "2030-04-01T06:00:00Z", 5, "min=1 time=2030-04-01 16:00:00 +0000 UTC"},
		{"a window over the change keeps its end", weekend, "2030-03-30T12:00:00Z", 0, "min=1 time=2030-03-31 22:00:00 +0000 UTC"},
		{"the first wins", weekend + "," + office, "2030-03-02T12:00:00Z", 0, "min=1 time=2030-03-03 23:00:00 +0000 UTC"},
		{"even without a minimum", holiday + "," + office, "2030-03-05T12:00:00Z", 1, "min=1 time=2030-03-06 00:00:00 +0000 UTC"},
		{"the 31st skips February, and untilTime is inclusive", monthly, "2030-02-28T12:00:00Z", 1, "min=7 time=2030-03-31 00:00:00 +0000 UTC"},
		{"after the last", monthly + "," + holiday, "2030-04-01T00:00:00Z", 1, ""},
	} {
		var spec v1alpha1.HorizontalRunnerAutoscalerSpec
		require.NoError(t, yaml.UnmarshalStrict([]byte("{minReplicas: 1, scheduledOverrides: ["+c.overrides+"]}"), &spec))
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		got, err := evaluateSchedule(&spec, at)
		require.NoError(t, err)
		assert.Equal(t, c.min, got.min, c.about)
		assert.Equal(t, c.summary, got.summary, c.about)
	}
}

func TestMatchingKnowsTheImplicitLabels(t *testing.T) {
	runs := func(nodeSelector map[string]string, own []string, job github.Job) bool {
		job.Repository = "acme/app"
		return newCandidate(types.NamespacedName{}, &v1alpha1.RunnerConfig{Organization: "Acme", Labels: own}, nodeSelector, []string{"Common"}).couldRun(&job)
	}
	wants := func(labels ...string) github.Job { return github.Job{Labels: labels} }
	assert.True(t, runs(nil, []string{"GPU"}, wants("Self-Hosted", "linux", "X64", "gpu", "common")))
	assert.True(t, runs(map[string]string{"kubernetes.io/arch": "arm64", "kubernetes.io/os": "windows"}, nil, wants("ARM64", "Windows")))
	assert.False(t, runs(nil, []string{"arm64"}, wants("x64")))
	assert.False(t, runs(nil, nil, wants("ubuntu-latest")))
	assert.False(t, runs(nil, nil, wants()), "it names a group")
	assert.False(t, runs(nil, nil, github.Job{Labels: []string{"linux"}, Personal: true}))
}
