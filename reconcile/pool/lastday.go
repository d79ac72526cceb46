package pool

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// agentMemory is what is known of the agent in the spec with that hash. It outlasts the pool's runners.
type agentMemory struct {
	record.Agent
	hash, warning string
	// exported is the agent that the metric shows.
	exported record.Agent
	// askLogAt is when a log may next be read for the version, and logged is the last read.
	askLogAt time.Time
	logged   controller.Task[string]
}

// agent is that of the pool's newest runner, or else the one that its image's tag names.
func (p *pass) agent(s *decide.Snapshot) record.Agent {
	m, list := &p.memory.agent, p.lists[s.Template.Config]
	if m.hash != p.spec.Hash { // Another spec may have another image.
		*m = agentMemory{hash: p.spec.Hash, exported: m.exported}
	}
	if list == nil {
		return m.Agent
	}
	listed, newest := "", time.Time{}
	for i := range s.Pods {
		if pod := &s.Pods[i]; !pod.Outdated && pod.Sighting.Online && pod.Object.CreationTimestamp.After(newest) {
			if version := list.Sighting(pod.RunnerName).Version; version != "" {
				listed, newest = version, pod.Object.CreationTimestamp.Time
			}
		}
	}
	tagged, isFixed := pinnedAgent(s.Template)
	if listed != "" {
		m.askLogAt, m.logged = p.now.Add(time.Hour), nil
	}
	logged, _ := m.logged.Take()
	if version := cmp.Or(listed, logged, m.Version, tagged); version != m.Version {
		m.Agent = record.Agent{Version: version}
	}
	if m.IsFixed = isFixed; m.Version != "" {
		if at, isKnown := list.LastDay(m.Version); isKnown {
			m.LastDay = at
		}
	}
	return m.Agent
}

// pinnedAgent gives the version in a stock image's tag, unless the agent updates itself. Whether
// one with a JIT config does is not documented, so that is warned of, and does not count as fixed.
func pinnedAgent(template decide.Pod) (version string, isFixed bool) {
	runner := v1alpha1.FindContainer(template.Object.Spec.Containers, v1alpha1.ContainerRunner)
	if runner == nil {
		return "", false
	}
	switched := v1alpha1.FindEnv(runner, "DISABLE_RUNNER_UPDATE")
	config := template.Config
	isFrozen := config.InScaleSet() || config.UsesToken() && switched != nil && switched.Value == "true"
	if config.UsesToken() && !isFrozen {
		return "", false
	}
	version = v1alpha1.Image(runner.Image).AgentVersion()
	return version, isFrozen && (version != "" || strings.Contains(runner.Image, "@"))
}

// askLogForVersion is for runners whose version no list has shown, as when each lives for seconds. It does not wait.
func (p *pass) askLogForVersion(ctx context.Context, outcome *decide.Outcome) {
	m := &p.memory.agent
	for _, pod := range outcome.Pods {
		if pod.Outdated || !pod.State.IsOnline() || p.now.Before(m.askLogAt) {
			continue
		}
		if m.askLogAt = p.now.Add(time.Hour); m.Version == "" {
			m.askLogAt = p.now.Add(time.Minute)
		}
		m.logged = controller.Start(func() string { return p.engine.Logs.Version(ctx, pod.Object) }, func() {})
	}
}

// warnOfLastDay says so if GitHub will soon refuse the pool's runners. A pinned image would stop without notice.
func (p *pass) warnOfLastDay(ctx context.Context, outcome *decide.Outcome) {
	m := &p.memory.agent
	warning := m.Warning(p.now)
	if warning != "" && warning != m.warning && outcome.State.Reason != v1alpha1.ReasonRunnerOutdated {
		p.tell(ctx, condition.State{Reason: v1alpha1.ReasonRunnerExpiring, Message: warning})
	}
	if m.warning = warning; warning != "" && outcome.State.Reason == v1alpha1.ReasonRunnersOnline {
		outcome.State.Message += "; " + warning
	}
}

func (p *pass) exportLastDay(labels []string) {
	m := &p.memory.agent
	if m.exported != m.Agent {
		metrics.VersionExpiry.DeleteLabelValues(append(labels, m.exported.Version)...)
	}
	if m.exported = m.Agent; !m.LastDay.IsZero() {
		metrics.VersionExpiry.WithLabelValues(append(labels, m.Version)...).Set(float64(m.LastDay.Unix()))
	}
}
