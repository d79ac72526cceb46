package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/redact"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// warnAhead is how long before its last day a version of the agent is warned of.
const warnAhead = 30 * 24 * time.Hour

// warnOfLastDay says so if GitHub will soon refuse the pool's runners. A pinned image would stop without notice.
func (p *pass) warnOfLastDay(ctx context.Context, s *decide.Snapshot, outcome *decide.Outcome) {
	m, list := p.memory, p.lists[s.Template.Config]
	if version := agentVersion(s, list); version != "" {
		if at, isKnown := list.LastDay(version); isKnown {
			warning := lastDayWarning(version, at, p.now)
			if warning != "" && warning != m.warning {
				p.tell(ctx, condition.State{Reason: v1alpha1.ReasonRunnerExpiring, Message: warning})
			}
			m.warning, m.warnedOf = warning, p.spec.Hash
		}
	}
	if m.warnedOf != p.spec.Hash { // Another spec may have another image.
		m.warning = ""
	}
	if m.warning != "" && outcome.State.Reason == v1alpha1.ReasonRunnersOnline {
		outcome.State.Message += "; " + m.warning
	}
}

// agentVersion is that of an updated runner, as GitHub lists it, or else the one in the tag of the pool's image.
func agentVersion(s *decide.Snapshot, list *registry.Scope) string {
	if list == nil {
		return ""
	}
	for i := range s.Pods {
		if pod := &s.Pods[i]; !pod.Outdated && pod.Sighting.Online {
			if version := list.Sighting(pod.RunnerName).Version; version != "" {
				return version
			}
			break
		}
	}
	runner := v1alpha1.FindContainer(s.Template.Object.Spec.Containers, v1alpha1.ContainerRunner)
	if runner == nil {
		return ""
	}
	return v1alpha1.Image(runner.Image).AgentVersion()
}

func lastDayWarning(version string, at, now time.Time) string {
	if at.IsZero() || at.Sub(now) > warnAhead {
		return ""
	}
	return fmt.Sprintf("GitHub gives no job to version %s of the runner after %s; use a newer image",
		redact.Name(version, 20), at.UTC().Format(time.DateOnly))
}
