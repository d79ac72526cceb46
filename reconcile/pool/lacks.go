package pool

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// warnOfLack says what keeps the pool's killed jobs from being run again or reported. Its runners work all the same.
func (p *pass) warnOfLack(ctx context.Context, outcome *decide.Outcome) {
	if p.spec.Owner == nil {
		return
	}
	var pod *corev1.Pod
	if len(outcome.Pods) > 0 {
		pod = outcome.Pods[0].Object
	}
	m := p.memory
	if lack, isKnown := p.engine.Follower.Lack(ctx, p.namespace, p.pool(), pod, p.engine.waker(p.spec.Group)); isKnown {
		if lack != "" && lack != m.lack {
			p.tell(ctx, condition.State{Reason: v1alpha1.ReasonFollowUpUnavailable, Message: lack})
		}
		m.lack = lack
	}
	if m.lack != "" && outcome.State.Reason.Is(v1alpha1.Serving) {
		outcome.State.Message += "; " + m.lack
	}
}
