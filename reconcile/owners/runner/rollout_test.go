package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func replicaSet(replicas, available int32, reason v1alpha1.Reason) *v1alpha1.RunnerReplicaSet {
	set := &v1alpha1.RunnerReplicaSet{}
	set.Spec.Replicas = &replicas
	set.Status = v1alpha1.PoolStatus{Replicas: replicas, UpdatedReplicas: replicas, AvailableReplicas: available}
	condition.Set(&set.Status.Conditions, 0, condition.State{Reason: reason})
	return set
}

func TestOldSetsShrinkAsTheNewOneComesOnline(t *testing.T) {
	const online, starting, rolling = v1alpha1.ReasonRunnersOnline, v1alpha1.ReasonStarting, v1alpha1.ReasonRollingOut
	for about, c := range map[string]struct {
		current *v1alpha1.RunnerReplicaSet
		sizes   []int
		reason  v1alpha1.Reason
	}{
		"no new set yet":                        {nil, []int{3, 1}, rolling},
		"one for one, oldest last":              {replicaSet(4, 2, starting), []int{2, 0}, rolling},
		"ready, though its runners come and go": {replicaSet(4, 1, online), []int{0, 0}, rolling},
		"ready at another size":                 {replicaSet(1, 1, online), []int{3, 0}, rolling},
		"broken": {
			replicaSet(4, 0, v1alpha1.ReasonCrashLoop), []int{3, 1}, v1alpha1.ReasonCrashLoop,
		},
	} {
		sets := replicaSets{desired: 4, current: c.current}
		sets.old = append(sets.old, replicaSet(3, 3, online), replicaSet(3, 3, online))
		assert.Equal(t, c.sizes, sets.next(&headcount{}, false, time.Second, time.Now()).Sizes, about)

		var report decide.Report
		sets.summarize(&v1alpha1.RunnerDeployment{}, &report)
		assert.Equal(t, c.reason, report.State.Reason, about)
		assert.EqualValues(t, 6, report.Status.OutdatedReplicas, about)
	}
}

func TestOnlyASetThatHasSeenItsSizeIsEmpty(t *testing.T) {
	set := replicaSet(0, 0, v1alpha1.ReasonRunnersOnline)
	assert.True(t, isEmpty(set))
	set.Generation++
	assert.False(t, isEmpty(set))
}
