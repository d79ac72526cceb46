package autoscaler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

var now = time.Unix(1000, 0)

func TestSourcesAreSummedAndBounded(t *testing.T) {
	const held = "4 runners: minimum 0, held above 0 by the scale-down delay until 1970-01-01T00:16:41Z"
	from := func(count int32, why string) reading { return reading{count: count, why: why} }
	none, four := from(0, "minimum 0"), int32(4)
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
		{"9 runners: metric, raised to the minimum, capped at the maximum", demand{min: 10, readings: []reading{from(1, "metric")}}},
		{"0 runners: minimum 0", demand{readings: []reading{none}, previous: four, holdUntil: now}},
		{held, demand{readings: []reading{none}, previous: four, holdUntil: now.Add(time.Second)}},
		{"4 runners: minimum 0, held above 0 until GitHub has answered", demand{readings: []reading{none, {mayBeLow: true}}, previous: four}},
		{"9" + held[1:], demand{readings: []reading{none}, previous: 20, holdUntil: now.Add(time.Second)}},
		{"9 runners: metric, capped at the maximum", demand{readings: []reading{from(20, "metric")}, previous: 20, holdUntil: now.Add(time.Second)}},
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
	result.why = ""
	assert.Equal(t,
		evaluation{reading: reading{queued: 3, running: 4, problem: limited, isUnknown: true, next: now.Add(time.Minute)}}, result)
}

func TestReservationsCountUntilTheyExpire(t *testing.T) {
	at := func(seconds int64) *metav1.Time { return new(metav1.Unix(seconds, 0)) }
	p := autoscaled(t, "")
	p.Spec.CapacityReservations = []v1alpha1.CapacityReservation{
		{Replicas: 1, ExpirationTime: at(1000)}, {Replicas: 2, ExpirationTime: at(1002)},
		{Replicas: 4, ExpirationTime: at(1001)},
	}
	assert.Equal(t, reading{count: 6, why: "6 reserved", next: at(1001).Time}, reserved(p, now))
}

const (
	trigger     = "scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]"
	busyMetric  = "metrics: [{type: PercentageRunnersBusy}]"
	queueMetric = "metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}]"
)

func withSpec(t *testing.T, spec string) *v1alpha1.HorizontalRunnerAutoscaler {
	autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &autoscaler.Spec))
	return autoscaler
}

// autoscaled is a pool whose runners are online.
func autoscaled(t *testing.T, spec string) *tracker.Scaled {
	p := &tracker.Scaled{Autoscaler: kinds.AutoscalerIn(withSpec(t, spec)), Target: kinds.Of(newSet())}
	p.Bounds = p.Autoscaler.Bounds(now)
	condition.Set(&p.Target.Status.Conditions, 0, condition.State{Reason: v1alpha1.ReasonRunnersOnline})
	return p
}

func TestJobsAreUnknownUntilARoundHasSeenTheSpec(t *testing.T) {
	isUnknown := func(p *tracker.Scaled, jobs *tracker.Counts) bool {
		return sum(demand{readings: sources(p, reading{}, jobs, now)}, now).isUnknown
	}
	assert.False(t, isUnknown(autoscaled(t, busyMetric), nil), "it counts no jobs")
	for _, p := range []*tracker.Scaled{autoscaled(t, trigger), autoscaled(t, queueMetric)} {
		assert.True(t, isUnknown(p, nil))
		assert.False(t, isUnknown(p, &tracker.Counts{}))
		p.Generation++
		assert.True(t, isUnknown(p, &tracker.Counts{}))
	}
}

func TestAJobIsDemandOnce(t *testing.T) {
	const reservation = "capacityReservations: [{replicas: 2, expirationTime: '2100-01-01T00:00:00Z'}]"
	for spec, want := range map[string]int32{
		trigger: 6, queueMetric: 5, busyMetric: 8, trigger + "," + queueMetric: 6, trigger + "," + busyMetric: 7,
		busyMetric + "," + reservation: 10,
	} {
		// Five long jobs run on whatever runners there are, for an hour of readings.
		p, busy := autoscaled(t, spec), reading{}
		p.Bounds.Min, p.Target.Desired = 1, 1
		for range 60 {
			running := min(p.Target.Desired, 5)
			p.Target.Status.AvailableReplicas, p.Target.Status.BusyReplicas = p.Target.Desired, running
			busy = readBusy(p, busy.count, now)
			jobs := &tracker.Counts{Running: running, Queued: 5 - running}
			p.Target.Desired = sum(demand{min: 1, max: 40, readings: sources(p, busy, jobs, now)}, now).replicas
		}
		assert.Equal(t, want, p.Target.Desired, spec)
	}
}

func TestTheBusyMetricWaitsForCountsThatAreKnown(t *testing.T) {
	size := func(change func(*v1alpha1.PoolStatus)) int32 {
		p := autoscaled(t, busyMetric)
		p.Target.Desired, p.Target.Status.ReadyReplicas, p.Target.Status.AvailableReplicas = 10, 10, 10
		change(p.Target.Status)
		return sum(demand{max: 40, previous: 10, readings: sources(p, readBusy(p, 0, now), nil, now)}, now).replicas
	}
	assert.EqualValues(t, 7, size(func(*v1alpha1.PoolStatus) {}), "all are known to be idle")
	assert.EqualValues(t, 10, size(func(s *v1alpha1.PoolStatus) { s.AvailableReplicas = 0 }), "no list has come")
	assert.EqualValues(t, 10, size(func(s *v1alpha1.PoolStatus) { *s = v1alpha1.PoolStatus{} }), "no status has come")
	assert.EqualValues(t, 10, size(func(s *v1alpha1.PoolStatus) {
		condition.Set(&s.Conditions, 0, condition.State{Reason: v1alpha1.ReasonRateLimited})
	}))
}

func TestAnAutoscalerThatNothingCanRaise(t *testing.T) {
	window := func(rest string) string {
		return "scheduledOverrides: [{startTime: '1970-01-01T00:00:00Z', endTime: '1970-01-01T00:01:00Z', minReplicas: 2" + rest + "}]"
	}
	for _, c := range []struct {
		spec        string
		hasReceiver bool
		want        string
	}{
		{trigger, true, ""}, {trigger, false, "receiver is off"}, {trigger + "," + queueMetric, false, ""}, {queueMetric, false, ""},
		{busyMetric, true, "from zero"}, {busyMetric + ", minReplicas: 1", true, ""},
		{"minReplicas: 1, metrics: [{type: PercentageRunnersBusy, scaleUpThreshold: '80'}]", true, "scaleUpThreshold"},
		{"minReplicas: 5", true, ""}, {"minReplicas: 3", true, "nothing can raise"},
		{"scaleUpTriggers: [{githubEvent: {push: {}}}]", true, "nothing can raise"},
		{window(""), true, "nothing can raise"}, {window(", recurrenceRule: {frequency: Daily}"), true, ""},
		{window(", recurrenceRule: {frequency: Daily, untilTime: '1970-01-01T00:02:00Z'}"), true, "nothing can raise"},
		{"capacityReservations: [{replicas: 2, expirationTime: '2100-01-01T00:00:00Z'}]", true, ""},
	} {
		got := autoscaled(t, "maxReplicas: 5, "+c.spec).Spec.WhyNeverRises(c.hasReceiver, now)
		assert.Equal(t, c.want == "", got == "", c.spec)
		assert.Contains(t, got, c.want, c.spec)
	}
}

func TestARunnerThatIsBusyFromBeforeTheScaleSetHoldsUpNoJob(t *testing.T) {
	for name, c := range map[string]struct{ busy, outdated, jobs, running, want int32 }{
		"a job waits beside two from before":   {busy: 2, outdated: 2, jobs: 1, want: 3},
		"one of the set's runs, and one waits": {busy: 3, outdated: 2, jobs: 2, running: 1, want: 4},
		"never above the maximum":              {busy: 4, outdated: 4, jobs: 3, want: 5},
		"no job waits":                         {busy: 2, outdated: 2, want: 0},
		"a rollout within the set":             {busy: 2, outdated: 2, jobs: 3, running: 2, want: 3},
		"the status lags behind a job's end":   {busy: 2, jobs: 2, running: 1, want: 2},
	} {
		set := &v1alpha1.RunnerSet{Spec: v1alpha1.RunnerSetSpec{Autoscaling: &v1alpha1.Autoscaling{}}}
		set.Status.BusyReplicas, set.Status.OutdatedReplicas = c.busy, c.outdated
		p := &tracker.Scaled{Autoscaler: kinds.AutoscalerIn(set), Target: kinds.Of(set)}
		readings := setSources(p, scaleset.Status{IsCounted: true, Jobs: c.jobs, Running: c.running}, time.Minute, now)
		assert.Equal(t, c.want, sum(demand{max: 5, readings: readings}, now).replicas, name)
	}
}
