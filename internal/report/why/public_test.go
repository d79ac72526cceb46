package why

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

func TestAPublicAnswerNamesNoNodeAndNoOtherTeam(t *testing.T) {
	const private = "node private-7 and pool private/ci"
	adapter := kinds.Of(&v1alpha1.RunnerSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"},
		Spec:       v1alpha1.RunnerSetSpec{RunnerConfig: v1alpha1.RunnerConfig{Organization: "acme"}},
	})
	for reason, unplaced := range map[v1alpha1.Reason]string{
		v1alpha1.ReasonScopeShared: "", v1alpha1.ReasonCapped: "", v1alpha1.ReasonSlotSetAside: "", v1alpha1.ReasonPodTerminating: "",
		v1alpha1.ReasonUnschedulable: "the volume is on " + private, v1alpha1.ReasonStarting: "1 Insufficient memory on " + private,
	} {
		cluster := newCluster()
		cluster.unplaced[adapter.Key()], cluster.Pools = unplaced, []inventory.Pool{{
			Namespace: "team", Kind: v1alpha1.KindRunnerSet, Name: "ci", Adapter: adapter, Object: adapter.Object, Config: adapter.Config,
			State: condition.State{Reason: reason, Message: private}, Warning: private,
		}}
		queued := history.Entry{State: history.Queued}
		whole := Public{pools: cluster.candidates(time.Now())}.Explain(adapter.Key(), queued, 0)
		public := cluster.public(time.Now()).Explain(adapter.Key(), queued, 0)
		assert.Contains(t, fmt.Sprint(whole.Chain), private, reason)
		assert.NotContains(t, fmt.Sprint(public.Chain, public.Fix), "private", reason)
		assert.Equal(t, []any{whole.Cause, whole.Fix}, []any{public.Cause, public.Fix}, reason)
	}
}
