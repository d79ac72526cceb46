package autoscale

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/teambition/rrule-go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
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
		{v1alpha1.MetricSpec{ScaleUpFactor: "10000", ScaleUpThreshold: "0"}, 1 << 30, 0, v1alpha1.MaxReplicas},
	} {
		assert.Equal(t, c.want, busyReading(c.metric.BusyRule(), c.replicas, c.busy).count, c)
	}
}

func TestSchedules(t *testing.T) {
	const (
		office  = "{startTime: '2030-03-01T08:00:00+01:00', endTime: '2030-03-01T18:00:00+01:00', minReplicas: 5, timeZone: Europe/Berlin, recurrenceRule: {frequency: Daily}}"
		weekend = "{startTime: '2030-03-02T00:00:00+01:00', endTime: '2030-03-04T00:00:00+01:00', minReplicas: 0, timeZone: Europe/Berlin, recurrenceRule: {frequency: Weekly}}"
		monthly = "{startTime: '2030-01-31T00:00:00Z', endTime: '2030-02-01T00:00:00Z', minReplicas: 7, timeZone: UTC, recurrenceRule: {frequency: Monthly, untilTime: '2030-03-31T00:00:00Z'}}"
		offset  = "{startTime: '2026-03-01T00:00:00+09:00', endTime: '2026-03-02T00:00:00+09:00', minReplicas: 3, recurrenceRule: {frequency: Monthly}}"
		ancient = "{startTime: '0001-01-02T08:00:00Z', endTime: '0001-01-02T09:00:00Z', minReplicas: 4, recurrenceRule: {frequency: Daily}}"
		forever = "{startTime: '1000-01-01T00:00:00Z', endTime: '9999-01-01T00:00:00Z', minReplicas: 6}"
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
		{"without a zone, the written offset holds", offset, "2026-12-28T16:00:00Z", 1, "min=3 time=2026-12-31 15:00:00 +0000 UTC"},
		{"also on the first of January", offset, "2026-12-31T15:00:00Z", 3, "min=1 time=2027-01-01 15:00:00 +0000 UTC"},
		{"a start long ago", ancient, "2030-03-05T08:30:00Z", 4, "min=1 time=2030-03-05 09:00:00 +0000 UTC"},
		{"a window of millennia", forever, "2030-03-05T08:30:00Z", 6, "min=1 time=9999-01-01 00:00:00 +0000 UTC"},
		{"after the last", monthly + "," + holiday, "2030-04-01T00:00:00Z", 1, ""},
	} {
		var autoscaler v1alpha1.HorizontalRunnerAutoscaler
		require.NoError(t, yaml.Unmarshal([]byte("spec: {minReplicas: 1, scheduledOverrides: ["+c.overrides+"]}"), &autoscaler))
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		got, err := evaluateSchedule(&autoscaler.Spec, at)
		require.NoError(t, err)
		assert.Equal(t, c.min, got.min, c.about)
		assert.Equal(t, c.summary, got.summary, c.about)
	}
}

// The library walks through every occurrence since the first, which is too slow for the operator but plainly right.
func TestRecurrenceAgreesWithTheICalendarRules(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		frequency := []string{"Daily", "Weekly", "Monthly", "Yearly"}[random.IntN(4)]
		zone, err := time.LoadLocation([]string{"UTC", "Europe/Berlin", "America/Los_Angeles", "Australia/Lord_Howe"}[random.IntN(4)])
		require.NoError(t, err)
		first := time.Date(2024, time.Month(1+random.IntN(12)), 25+random.IntN(9), random.IntN(24), 30, 0, 0, zone)
		override := &v1alpha1.ScheduledOverride{
			StartTime: metav1.NewTime(first), EndTime: metav1.NewTime(first.Add(20 * time.Hour)), TimeZone: zone.String(),
			RecurrenceRule: &v1alpha1.RecurrenceRule{Frequency: frequency},
		}
		freq, err := rrule.StrToFreq(strings.ToUpper(frequency))
		require.NoError(t, err)
		rule, err := rrule.NewRRule(rrule.ROption{Dtstart: first, Freq: freq})
		require.NoError(t, err)
		at := first.Add(time.Duration(random.IntN(9*365*24)) * time.Hour)
		_, next, err := windows(override, at)
		require.NoError(t, err)
		require.Equal(t, rule.After(at, false).UTC(), next.UTC(), "%s from %s, at %s", frequency, first, at)
		until, _, err := windows(override, next)
		require.NoError(t, err)
		require.WithinDuration(t, next.Add(20*time.Hour), until, time.Hour)
	}
}

func BenchmarkThousandsOfAncientSchedules(b *testing.B) {
	var spec v1alpha1.HorizontalRunnerAutoscalerSpec
	const ancient = "{startTime: '0001-01-02T08:00:00Z', endTime: '0001-01-02T08:00:01Z', timeZone: Europe/Berlin, recurrenceRule: {frequency: Daily}},"
	require.NoError(b, yaml.Unmarshal([]byte("{scheduledOverrides: ["+strings.Repeat(ancient, 5000)+"]}"), &spec))
	for b.Loop() {
		_, err := evaluateSchedule(&spec, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		require.NoError(b, err)
	}
}

func TestAMisspeltFieldOfAScheduleIsFound(t *testing.T) {
	strict, err := v1alpha1.UnmarshalStrict([]byte(`{"spec": {"scheduledOverrides": [{"timezone": "UTC"}]}}`), &v1alpha1.HorizontalRunnerAutoscaler{})
	require.NoError(t, err)
	assert.ErrorContains(t, errors.Join(strict...), "spec.scheduledOverrides[0].timezone")
}
