package scenarios

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

func TestAHugePoolUnderASmallQuotaCostsWhatTheQuotaAllows(t *testing.T) {
	t.Parallel()
	tm := start(t, harness.Options{})
	tm.addQuota("2")
	p := tm.add(pool{kind: deployment, replicas: 4000})
	requireFewRunners := func() {
		var runners v1alpha1.RunnerList
		tm.list(&runners)
		// Sixteen may wait. A pod that has ended frees its part of the quota before it goes, so twice the quota can be seen.
		require.LessOrEqual(t, len(runners.Items), 16+2*13, "Runner objects")
	}
	// Kubernetes' own count can fall behind a burst of pods, and then admits one too many.
	untilFull := func(runners int) {
		tm.untilTrue("the quota is used", func() bool { return len(tm.online("")) >= runners })
	}
	untilFull(2)
	requireFewRunners()
	p.untilReason(v1alpha1.ReasonQuotaExceeded)
	assert.EqualValues(t, 4000, p.status().DesiredReplicas)

	other := tm.other(allowedScopes)
	other.up(pool{kind: deployment, name: "other", replicas: 1, scope: "repository: acme/other"})
	tm.run(6)
	untilFull(3)
	requireFewRunners()

	tm.kubectl("patch", "resourcequota", "pods", "--type=merge", "-p", `{"spec": {"hard": {"pods": "12"}}}`)
	untilFull(13)
	requireFewRunners()
}

func TestACountThatIsTooLargeIsReported(t *testing.T) {
	t.Parallel()
	tm := start(t, harness.Options{})
	tm.addQuota("1")
	p := tm.up(pool{kind: statefulSet, replicas: 1})
	// No webhook sees the scale subresource. Kubernetes' own controller could not stand much more than this.
	p.scale(v1alpha1.MaxReplicas + 1)
	assert.Contains(t, p.untilReason(v1alpha1.ReasonTooManyReplicas), fmt.Sprint(v1alpha1.MaxReplicas))
	p.scale(1)
	p.untilSettled()
}
