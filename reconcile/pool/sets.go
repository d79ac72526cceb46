package pool

import (
	"context"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// dismissFromFormerSets gives up the runners of the sets that the pool has left. They get no more jobs, and each set
// waits for them, so no rollout may hold them. One whose job has lasted stays, and the set's demand counts that job.
func (s inSet) dismissFromFormerSets(config *decide.Config, pods []decide.Pod) {
	pool := s.pool()
	for i := range pods {
		pod := &pods[i]
		if pod.Config == config && !runnerpod.IsGated(&pod.Object.Spec) && !runnerpod.IsMarkedBusy(pod.Object) &&
			s.engine.Sets.HasLeft(pool, pod.Object, config.RunnerConfig) {
			pod.Outdated, pod.Unwanted = true, true
		}
	}
}

// warnOfDroppedLabels leaves the pool ready, since it serves the labels that its set has got.
func (p *pass) warnOfDroppedLabels(ctx context.Context, outcome *decide.Outcome) {
	warning := p.engine.Sets.Status(p.pool()).Warning
	if warning != "" && warning != p.memory.setWarning {
		p.tell(ctx, condition.State{Reason: v1alpha1.ReasonLabelsDropped, Message: warning})
	}
	if p.memory.setWarning = warning; warning != "" && outcome.State.Reason == v1alpha1.ReasonRunnersOnline {
		outcome.State.Message += "; " + warning
	}
}
