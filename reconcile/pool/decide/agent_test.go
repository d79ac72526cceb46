package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

func TestAPoolIsStalledFromItsFixedAgentsLastDay(t *testing.T) {
	const online, outdated = v1alpha1.ReasonRunnersOnline, v1alpha1.ReasonRunnerOutdated
	for _, c := range []struct {
		about, pods string
		isFixed     bool
		want        v1alpha1.Reason
	}{
		{"without runners", "", true, outdated},
		{"the next pod may pull a newer one", "", false, online},
		{"GitHub does not enforce the day", "I", true, online},
	} {
		b := newBench(len(c.pods), c.pods)
		b.Agent = record.Agent{Version: "2.336.0", LastDay: epoch.Add(time.Hour), IsFixed: c.isFixed}
		assert.Equal(t, online, b.step().after(time.Hour-1).State.Reason, c.about)
		assert.Equal(t, c.want, b.after(1).State.Reason, c.about)
	}
}

func TestASetsRunnerIsOfflineOnceTheServiceSaysSoAfterItsLog(t *testing.T) {
	for hasStatus, want := range map[bool]plan.State{true: plan.Offline, false: plan.Idle} {
		b := newBench(1, "O")
		b.config.HasNotices, b.answer, b.at(0).Sighting.HasStatus = true, decide.WasOnline, hasStatus
		assert.Equal(t, plan.Idle, b.after(time.Second).step().after(patience).Outcome.Pods[0].State, "the list may be behind")
		assert.Equal(t, want, b.after(time.Second).Outcome.Pods[0].State)
	}
}
