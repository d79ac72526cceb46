package autoscale

import (
	"cmp"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
)

// remark adds to an evaluation what a person should know, although the count stands.
func (r *Reconciler) remark(result *evaluation, p *scaledPool, current *assignment, now time.Time) {
	result.problem = cmp.Or(p.moved, result.problem)
	// An autoscaler that only holds a pool at a size above zero may be meant to.
	if cause := p.Spec.WhyNeverRises(r.HasReceiver, now); cause != "" && (result.replicas == 0 || p.followsEvents()) {
		result.problem = cmp.Or(result.problem, condition.State{Reason: v1alpha1.ReasonNeverScalesUp, Message: cause})
	} else if cause != "" {
		result.why += "; " + cause
	}
	own := current.load(p.autoscaler)
	if own == nil {
		return
	}
	if own.isBarred {
		result.why += fmt.Sprintf(
			"; no job counts until the target is shown to have access to %s, within policy; see its conditions",
			p.written.Scope)
	}
	if group := current.shadowingGroup(own); group != "" {
		result.why += fmt.Sprintf(
			"; jobs count first for a pool in runner group %s that has all of this one's labels, "+
				"since GitHub does not say which group a job asks for; give this pool a label of its own", group)
	}
}

// shadowingGroup names another runner group whose pool would be the first to grow for each of this pool's jobs.
func (a *assignment) shadowingGroup(own *load) (group string) {
	for _, other := range a.loads {
		if name := cmp.Or(other.pool.Group, "default"); !other.isBarred && other.pool.Shadows(own.pool) &&
			(group == "" || name < group) {
			group = name
		}
	}
	return group
}
