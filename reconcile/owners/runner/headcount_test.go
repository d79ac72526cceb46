package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestUnderACapAnOldRunnerGoesOnlyWhenTheLastHasASuccessorOrWillGetNone(t *testing.T) {
	const patience = 15 * time.Second
	last, now := &headcount{}, time.Unix(1, 0)
	for _, step := range []struct {
		about                      string
		after                      time.Duration
		old, ungated, online, kept int32
		wait                       time.Duration
		mustWait                   bool
	}{
		{about: "the first makes room", old: 4, kept: 3},
		{about: "its job takes a while", after: time.Hour, old: 4, kept: 3},
		{about: "it is leaving", old: 3, mustWait: true, kept: 3, wait: patience},
		{about: "slowly", after: time.Hour, old: 3, mustWait: true, kept: 3, wait: patience},
		{about: "it has gone", old: 3, kept: 3, wait: patience},
		{about: "its successor starts", after: time.Second, old: 3, ungated: 1, kept: 3},
		{about: "and takes a while", after: time.Hour, old: 3, ungated: 1, kept: 3},
		{about: "that one is online", old: 3, ungated: 1, online: 1, kept: 2},
		{about: "the next room goes to a job", old: 2, ungated: 1, online: 1, kept: 2, wait: patience},
		{about: "a new runner's turnover does not start the wait again", after: 1, old: 2, ungated: 1, kept: 2, wait: patience - 1},
		{about: "the room may yet come back", after: patience - 2, old: 2, ungated: 1, online: 1, kept: 2, wait: 1},
		{about: "it has not", after: 1, old: 2, ungated: 1, online: 1, kept: 1},
		{about: "one at a time again", old: 1, ungated: 1, online: 1, kept: 1, wait: patience},
		{about: "a successor has failed", after: time.Hour, old: 1, ungated: 1, online: 1, mustWait: true, kept: 1, wait: patience},
	} {
		sets := replicaSets{desired: 9, current: replicaSet(9, step.online, v1alpha1.ReasonCapped)}
		sets.current.Status.Replicas, now = step.ungated, now.Add(step.after)
		sets.old = append(sets.old, replicaSet(step.old, step.old, v1alpha1.ReasonRunnersOnline))
		next := sets.next(last, step.mustWait, patience, now)
		assert.Equal(t, []int{int(step.kept)}, next.Sizes, step.about)
		assert.Equal(t, step.wait, next.Wait, step.about)
	}
}
