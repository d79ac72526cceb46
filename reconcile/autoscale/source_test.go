package autoscale

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/reconcile/condition"
)

var now = time.Unix(1000, 0)

func TestSourcesAreSummedAndBounded(t *testing.T) {
	const held = "4 runners: minimum 0, held above 0 by the scale-down delay until 1970-01-01T00:16:41Z"
	from := func(count int32, why string) reading { return reading{count: count, why: why} }
	none, four := from(0, "minimum 0"), new(int32(4))
	for _, c := range []struct {
		want string
		demand
	}{
		{"5 runners: minimum 1 + 3 jobs + 1 reserved", demand{
			min: 1, readings: []reading{
				from(1, "minimum 1"), from(3, "3 jobs"), from(0, "0 others"), from(1, "1 reserved"),
			},
		}},
		{"2 runners: metric, raised to the minimum", demand{min: 2, readings: []reading{from(1, "metric")}}},
		{"9 runners: metric, capped at the maximum", demand{readings: []reading{from(20, "metric")}, previous: four}},
		{"0 runners: minimum 0", demand{readings: []reading{none}, previous: four, holdUntil: now}},
		{held, demand{readings: []reading{none}, previous: four, holdUntil: now.Add(time.Second)}},
		{held, demand{readings: []reading{none, {mayBeLow: true}}, previous: four}},
	} {
		c.max = 9
		assert.Equal(t, c.want, sum(c.demand, now).why)
	}
}

func TestOneSourceSpeaksForAll(t *testing.T) {
	limited := condition.New(v1alpha1.ReasonRateLimited, "spent")
	result := sum(demand{readings: []reading{
		{queued: 1, problem: limited, next: now.Add(time.Hour)}, {queued: 2, running: 4, isUnknown: true},
		{next: now.Add(time.Minute)},
	}}, now)
	result.decision = decision{}
	assert.Equal(t,
		evaluation{queued: 3, running: 4, problem: limited, isUnknown: true, next: now.Add(time.Minute)}, result)
}

func TestReservationsCountUntilTheyExpire(t *testing.T) {
	at := func(seconds int64) *metav1.Time { return new(metav1.Unix(seconds, 0)) }
	p := autoscaled("ci", v1alpha1.RunnerConfig{})
	p.Spec.CapacityReservations = []v1alpha1.CapacityReservation{
		{Replicas: 1, ExpirationTime: at(1000)}, {Replicas: 2, ExpirationTime: at(1002)},
		{Replicas: 4, ExpirationTime: at(1001)},
	}
	assert.Equal(t, reading{count: 6, why: "6 reserved", next: at(1001).Time}, reserved(t.Context(), p, now))
}

func TestTrackedJobsAreUnknownUntilARoundHasSeenTheSpec(t *testing.T) {
	tracker, p := &Tracker{}, autoscaled("ci", v1alpha1.RunnerConfig{})
	assert.Equal(t, reading{}, tracker.tracked(t.Context(), p, now), "it follows no events")
	p.Spec.ScaleUpTriggers = []v1alpha1.ScaleUpTrigger{
		{GitHubEvent: &v1alpha1.GitHubEventTrigger{WorkflowJob: &v1alpha1.AnyEvent{}}},
	}
	assert.True(t, tracker.tracked(t.Context(), p, now).isUnknown)

	tracker.current.Store(&assignment{
		loads: map[types.NamespacedName]*load{p.autoscaler: {active: make([]jobs.Tracked, 3), running: 1}},
	})
	assert.Equal(t, reading{count: 3, why: "3 queued or running jobs", queued: 2, running: 1},
		tracker.tracked(t.Context(), p, now))
	p.Generation++
	assert.True(t, tracker.tracked(t.Context(), p, now).isUnknown)
}
