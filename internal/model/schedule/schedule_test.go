package schedule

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
		got := At(&autoscaler.Spec, at)
		assert.Equal(t, c.min, got.Min, c.about)
		assert.Equal(t, c.summary, got.Summary, c.about)
	}
}

// Clocks in Berlin go forward on Sunday, 31 March 2030, and back on Sunday, 27 October.
func TestWeekdaysAndAMaximum(t *testing.T) {
	const (
		rush = "{startTime: '2030-03-02T08:45:00+01:00', endTime: '2030-03-02T11:00:00+01:00', timeZone: Europe/Berlin, minReplicas: 40, maxReplicas: 60," +
			" recurrenceRule: {weekdays: [Monday, Tuesday, Wednesday, Thursday, Friday]}}"
		tokyo  = "{startTime: '2030-03-04T08:00:00+09:00', endTime: '2030-03-04T10:00:00+09:00', minReplicas: 3, recurrenceRule: {frequency: Daily, weekdays: [Monday]}}"
		freeze = "{startTime: '2030-03-01T18:00:00+01:00', endTime: '2030-03-07T06:00:00+01:00', timeZone: Europe/Berlin, maxReplicas: 0," +
			" recurrenceRule: {frequency: Weekly, weekdays: [Friday], untilTime: '2030-12-01T00:00:00Z'}}"
	)
	for _, c := range []struct {
		about, override, at string
		min, max            int32
		summary             string
	}{
		{"a first day that is not listed is skipped", rush, "2030-01-01T00:00:00Z", 0, 20, "min=40 max=60 time=2030-03-04 07:45:00 +0000 UTC"},
		{"also while it lasts", rush, "2030-03-02T09:00:00Z", 0, 20, "min=40 max=60 time=2030-03-04 07:45:00 +0000 UTC"},
		{"a Friday", rush, "2030-03-29T07:45:00Z", 40, 60, "min=0 max=20 time=2030-03-29 10:00:00 +0000 UTC"},
		{"over the weekend into summer", rush, "2030-03-29T10:00:00Z", 0, 20, "min=40 max=60 time=2030-04-01 06:45:00 +0000 UTC"},
		{"and into winter", rush, "2030-10-25T09:00:00Z", 0, 20, "min=40 max=60 time=2030-10-28 07:45:00 +0000 UTC"},
		{"the day is that of the written offset", tokyo, "2030-03-10T23:30:00Z", 3, 20, "min=0 time=2030-03-11 01:00:00 +0000 UTC"},
		{"a long window counts by its start", freeze, "2030-04-04T03:59:00Z", 0, 0, "min=0 max=20 time=2030-04-04 04:00:00 +0000 UTC"},
		{"after untilTime", freeze, "2030-12-07T00:00:00Z", 0, 20, ""},
	} {
		var autoscaler v1alpha1.HorizontalRunnerAutoscaler
		var set v1alpha1.RunnerSet
		scaling := "{maxReplicas: 20, scheduledOverrides: [" + c.override + "]}"
		require.NoError(t, yaml.Unmarshal([]byte("spec: "+scaling), &autoscaler))
		require.NoError(t, yaml.Unmarshal([]byte("spec: {autoscaling: {perSize: {gpu: "+scaling+"}}}"), &set))
		stored, err := yaml.Marshal(set.OfSize("gpu"))
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(stored, &set))
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		for _, spec := range []v1alpha1.HorizontalRunnerAutoscalerSpec{autoscaler.Spec, set.AutoscalerSpec()} {
			got := At(&spec, at)
			assert.Equal(t, Bounds{c.min, c.max, got.Next, c.summary}, got, c.about)
		}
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
		options := rrule.ROption{Dtstart: first, Freq: freq}
		for day, same := range []rrule.Weekday{rrule.SU, rrule.MO, rrule.TU, rrule.WE, rrule.TH, rrule.FR, rrule.SA} {
			if freq >= rrule.WEEKLY && random.IntN(5) == 0 {
				options.Byweekday = append(options.Byweekday, same)
				override.RecurrenceRule.Weekdays = append(override.RecurrenceRule.Weekdays, time.Weekday(day).String())
			}
		}
		rule, err := rrule.NewRRule(options)
		require.NoError(t, err)
		at := first.Add(time.Duration(random.IntN(9*365*24)) * time.Hour)
		_, next := windows(override, zone, at)
		require.Equal(t, rule.After(at, false).UTC(), next.UTC(), "%s from %s, at %s", frequency, first, at)
		until, _ := windows(override, zone, next)
		require.WithinDuration(t, next.Add(20*time.Hour), until, time.Hour)
	}
}

func BenchmarkThousandsOfAncientSchedules(b *testing.B) {
	var spec v1alpha1.HorizontalRunnerAutoscalerSpec
	const ancient = "{startTime: '0001-01-02T08:00:00Z', endTime: '0001-01-02T08:00:01Z', timeZone: Europe/Berlin, recurrenceRule: {frequency: Daily}},"
	require.NoError(b, yaml.Unmarshal([]byte("{scheduledOverrides: ["+strings.Repeat(ancient, 5000)+"]}"), &spec))
	for b.Loop() {
		At(&spec, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	}
}

func TestAMisspeltFieldOfAScheduleIsFound(t *testing.T) {
	strict, err := v1alpha1.UnmarshalStrict([]byte(`{"spec": {"scheduledOverrides": [{"timezone": "UTC"}]}}`), &v1alpha1.HorizontalRunnerAutoscaler{})
	require.NoError(t, err)
	assert.ErrorContains(t, errors.Join(strict...), "spec.scheduledOverrides[0].timezone")
}
