package sizes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// familyIn has the sizes small, medium and large, each with two runners of which one is busy.
func familyIn(reasons ...v1alpha1.Reason) *Family {
	f := &Family{parent: &v1alpha1.RunnerSet{}}
	f.parent.Name, f.parent.Spec.Sizes = "ci", []string{"small", "medium", "large"}
	for i, size := range f.parent.Spec.Sizes {
		set := f.parent.OfSize(size)
		set.Status.DesiredReplicas, set.Status.Replicas, set.Status.BusyReplicas = 2, 2, 1
		if reasons[i] != "" {
			condition.Set(&set.Status.Conditions, 0, condition.State{Reason: reasons[i], Message: "so it says"})
		}
		f.members = append(f.members, &member{size: size, set: set})
	}
	return f
}

func TestAPoolsStateIsThatOfItsWorstSize(t *testing.T) {
	const online, suspended = v1alpha1.ReasonRunnersOnline, v1alpha1.ReasonSuspended
	for _, c := range []struct {
		own, want v1alpha1.Reason
		sizes     []v1alpha1.Reason
		message   string
	}{
		{online, online, []v1alpha1.Reason{online, online, online}, "sizes small, medium, large: so it says"},
		{online, "Starting", []v1alpha1.Reason{online, "", online}, "size medium: waiting for its RunnerSet"},
		{online, "SparesCapped", []v1alpha1.Reason{online, "SparesCapped", online}, "size medium: so it says"},
		{online, "Unschedulable", []v1alpha1.Reason{"RollingOut", online, "Unschedulable"}, "size large: so it says"},
		{online, "CrashLoop", []v1alpha1.Reason{"Capped", "CrashLoop", "CrashLoop"}, "also in trouble: small (Capped); sizes medium, large: so it says"},
		{suspended, "Starting", []v1alpha1.Reason{suspended, suspended, ""}, "size large: waiting for its RunnerSet"},
		{"ScalingDown", "ScalingDown", []v1alpha1.Reason{online, online, online}, "its own"},
		{"NotOptedIn", "NotOptedIn", []v1alpha1.Reason{"NotOptedIn", "", "CrashLoop"}, "its own"},
	} {
		report := &decide.Report{State: condition.State{Reason: c.own, Message: "its own"}}
		familyIn(c.sizes...).AddTo(report)
		assert.Equal(t, condition.State{Reason: c.want, Message: c.message}, report.State, c.sizes)
	}
}

func TestARemovedSizeCountsForItsRunnersButAsksForNone(t *testing.T) {
	f, report := familyIn("", "", ""), &decide.Report{Status: v1alpha1.PoolStatus{Replicas: 1, BusyReplicas: 1}}
	f.members[2].isRemoved = true
	f.AddTo(report)
	assert.Equal(t, v1alpha1.PoolStatus{
		DesiredReplicas: 4, Replicas: 7, BusyReplicas: 4, Selector: v1alpha1.LabelRunnerSet + " in (ci,ci-small,ci-medium,ci-large)",
	}, report.Status)

	f.parent.Spec.Sizes, report = nil, &decide.Report{}
	f.AddTo(report)
	assert.Zero(t, *report, "a pool that has given its sizes up counts only its own runners")
}
