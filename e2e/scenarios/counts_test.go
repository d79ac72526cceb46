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
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, values(trustEachOther))
		tm.addQuota("2")
		p := tm.add(pool{kind: deployment, replicas: 4000, config: "labels: [own]"})
		// Sixteen Runners may wait for a pod, beside those that have one. A pod that has ended frees its part of the
		// quota before it goes, so twice the quota can have had one at once.
		requireFull := func(quota int) {
			tm.untilOnline("own", quota)
			tm.afterPasses()
			require.LessOrEqual(t, len(tm.all(runnerKind)), 16+2*quota, "Runner objects")
		}
		requireFull(2)
		p.untilReason(v1alpha1.ReasonQuotaExceeded)
		assert.EqualValues(t, 4000, p.status().DesiredReplicas)

		other := tm.other(allowedScopes)
		other.up(pool{kind: deployment, name: "other", replicas: 1, scope: "repository: acme/other"})
		tm.run(6)
		requireFull(2)

		tm.patch("ResourceQuota", "pods", `{"spec": {"hard": {"pods": "12"}}}`)
		requireFull(12)
	})
}

func TestACountThatIsTooLargeIsReported(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.addQuota("1")
		p := tm.up(pool{kind: statefulSet, replicas: 1})
		// No webhook sees the scale subresource. Kubernetes' own controller could not stand much more than this.
		p.scale(v1alpha1.MaxReplicas + 1)
		assert.Contains(t, p.untilReason(v1alpha1.ReasonTooManyReplicas), fmt.Sprint(v1alpha1.MaxReplicas))
		p.scale(1)
		p.untilSettled()
	})
}
