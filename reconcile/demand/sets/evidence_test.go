package sets

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
)

func TestOnlyEvidenceStopsTheAskingForJobs(t *testing.T) {
	closes := func(reason v1alpha1.Reason, desired, replicas int32) bool {
		status := &v1alpha1.PoolStatus{DesiredReplicas: desired, Replicas: replicas}
		condition.Set(&status.Conditions, 1, condition.New(reason, "for a day"))
		return CannotStart(status, 2*time.Minute, time.Now().Add(24*time.Hour))
	}
	for _, reason := range []v1alpha1.Reason{
		v1alpha1.ReasonStarting, v1alpha1.ReasonRunnerLost, v1alpha1.ReasonSlotSetAside, v1alpha1.ReasonClusterUnavailable,
		v1alpha1.ReasonLogUnreadable, v1alpha1.ReasonPodTerminating, v1alpha1.ReasonCapped, v1alpha1.ReasonGitHubUnavailable,
	} {
		assert.False(t, closes(reason, 1, 0), reason)
	}
	for _, reason := range []v1alpha1.Reason{
		v1alpha1.ReasonCrashLoop, v1alpha1.ReasonSecretRefused, v1alpha1.ReasonPodRefused, v1alpha1.ReasonUnschedulable,
	} {
		assert.True(t, closes(reason, 1, 1), reason)
	}
	for _, reason := range []v1alpha1.Reason{v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonUnreadable, v1alpha1.ReasonTooManyReplicas} {
		assert.Equal(t, []bool{false, false, true}, []bool{closes(reason, 0, 0), closes(reason, 2, 1), closes(reason, 2, 0)}, reason)
	}
}
