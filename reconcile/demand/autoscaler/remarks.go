package autoscaler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// remark adds to an evaluation what a person should know, although the count stands.
func (r *Reconciler) remark(result *evaluation, p *tracker.Scaled, jobs *tracker.Counts, now time.Time) {
	result.problem = cmp.Or(p.Moved, result.problem)
	// An autoscaler that only holds a pool at a size above zero may be meant to.
	cause := p.WhyNeverRises(r.Tracker.View.HasReceiver, now)
	if cause != "" && (result.replicas == 0 || p.FollowsEvents()) {
		result.problem = cmp.Or(result.problem, condition.State{Reason: v1alpha1.ReasonNeverScalesUp, Message: cause})
	} else if cause != "" {
		result.why += "; " + cause
	}
	if jobs != nil && jobs.IsBarred {
		result.why += fmt.Sprintf(
			"; no job counts until the target is shown to have access to %s, within policy; see its conditions",
			p.Target.Config.Scope())
	}
	if group := r.Tracker.ShadowingGroup(p.Key()); group != "" {
		result.why += fmt.Sprintf(
			"; jobs count first for a pool in runner group %s that has all of this one's labels, "+
				"since GitHub does not say which group a job asks for; give this pool a label of its own", group)
	}
}
