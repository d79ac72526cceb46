package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/pool"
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
		sizes   []int32
		reason  v1alpha1.Reason
	}{
		"no new set yet":                        {nil, []int32{3, 1}, rolling},
		"one for one, oldest last":              {replicaSet(4, 2, starting), []int32{2, 0}, rolling},
		"ready, though its runners come and go": {replicaSet(4, 1, online), []int32{0, 0}, rolling},
		"ready at another size":                 {replicaSet(1, 1, online), []int32{3, 0}, rolling},
		"broken": {
			replicaSet(4, 0, v1alpha1.ReasonCrashLoop), []int32{3, 1}, v1alpha1.ReasonCrashLoop,
		},
	} {
		sets := rollout{desired: 4, current: c.current}
		sets.old = append(sets.old, replicaSet(3, 3, online), replicaSet(3, 3, online))
		assert.Equal(t, c.sizes, sets.oldSizes(4), about)

		var report pool.Report
		sets.summarize(&v1alpha1.RunnerDeployment{}, &report)
		assert.Equal(t, c.reason, report.State.Reason, about)
		assert.EqualValues(t, 6, report.Status.OutdatedReplicas, about)
	}
}

func TestUnderACapAnOldRunnerGoesOnlyWhenTheLastHasASuccessorOrWillGetNone(t *testing.T) {
	const patience = 15 * time.Second
	last, now := &headcount{}, time.Unix(1, 0)
	for _, step := range []struct {
		about                       string
		after                       time.Duration
		old, released, online, kept int32
		wait                        time.Duration
	}{
		{about: "the first makes room", old: 4, kept: 3},
		{about: "its job takes a while", after: time.Hour, old: 4, kept: 3},
		{about: "it is leaving", old: 3, kept: 9, wait: patience},
		{about: "its successor starts", after: time.Second, old: 3, released: 1, kept: 9},
		{about: "and takes a while", after: time.Hour, old: 3, released: 1, kept: 9},
		{about: "that one is online", old: 3, released: 1, online: 1, kept: 2},
		{about: "the next room goes to a job", old: 2, released: 1, online: 1, kept: 9, wait: patience},
		{about: "a new runner's turnover does not start the wait again", after: 1, old: 2, released: 1, kept: 9, wait: patience - 1},
		{about: "the room may yet come back", after: patience - 2, old: 2, released: 1, online: 1, kept: 9, wait: 1},
		{about: "it has not", after: 1, old: 2, released: 1, online: 1, kept: 1},
		{about: "one at a time again", old: 1, released: 1, online: 1, kept: 9, wait: patience},
	} {
		sets := rollout{desired: 9, current: replicaSet(9, step.online, v1alpha1.ReasonCapped)}
		sets.current.Status.Replicas, now = step.released, now.Add(step.after)
		sets.old = append(sets.old, replicaSet(step.old, step.old, v1alpha1.ReasonRunnersOnline))
		kept, wait := sets.keptUnderCap(last, now, patience)
		assert.Equal(t, step.kept, kept, step.about)
		assert.Equal(t, step.wait, wait, step.about)
	}
}

func TestOnlyASetThatHasSeenItsSizeIsEmpty(t *testing.T) {
	set := replicaSet(0, 0, v1alpha1.ReasonRunnersOnline)
	assert.True(t, isEmpty(set))
	set.Generation++
	assert.False(t, isEmpty(set))
}
