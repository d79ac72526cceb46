package tracker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/schedule"
)

// description is what follows from the two specs and the namespace's runner group.
// A large spec takes a while, so it is worked out once for each.
type description struct {
	of      [2]version
	group   string
	invalid condition.State
	written placement.Runners
	// named are the repositories that the target or the metrics name, sorted.
	named []string
	// bounds hold until a schedule changes them.
	bounds schedule.Bounds
}

type version struct {
	uid        types.UID
	generation int64
}

func (t *Tracker) describe(p *Scaled) description {
	d, now := description{of: [2]version{{p.Object.GetUID(), p.Generation}}, group: p.Team.OnlyGroup}, time.Now()
	if p.Target != nil {
		d.of[1] = version{p.Target.Object.GetUID(), p.Target.Object.GetGeneration()}
	}
	entry, _ := t.descriptions.Get(p.Key())
	known, ok := entry.(description)
	if ok && known.of == d.of && known.group == d.group && !known.bounds.HaveLapsed(now) {
		return known
	}
	if d.invalid, d.bounds = condition.FromFindings(p.Validate()), p.Autoscaler.Bounds(now); p.Target != nil {
		d.written = p.Target.Under(p.Team.Policy).Describe(t.CommonLabels, t.PodDefaults, t.Sizes.Of(p.Target.Config))
		d.named = namedRepositories(d.written.Scope, &p.Spec)
	}
	t.descriptions.Add(p.Key(), d)
	return d
}

func namedRepositories(scope v1alpha1.Scope, spec *v1alpha1.HorizontalRunnerAutoscalerSpec) []string {
	switch scope.Kind {
	case v1alpha1.ScopeRepository:
		return []string{scope.Name}
	case v1alpha1.ScopeOrganization:
		return spec.Repositories(scope.Name)
	default:
		return nil
	}
}
