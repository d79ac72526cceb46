package pool

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/meter"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// meterRunners tells the meter what the pass has found of each runner.
func (p *pass) meterRunners(ctx context.Context, outcome decide.Outcome) {
	sightings := make([]meter.Sighting, 0, len(outcome.Pods))
	see := func(pod *decide.Pod, isOnline, hasJob, isHindsight bool) {
		s := meter.Sighting{
			Pod: pod.Object, RunnerName: pod.RunnerName, Config: pod.Config.RunnerConfig, IsOnline: isOnline,
			ListedAt: pod.Sighting.At, HasJob: hasJob, IsAnnounced: pod.Config.HasNotices || p.engine.Jobs.HasReceiver,
			IsHindsight: isHindsight,
		}
		if p.spec.Owner != nil || p.spec.Group.IsLoose() {
			s.Series = p.groupSeries()
		}
		sightings = append(sightings, s)
	}
	for _, pod := range outcome.Pods {
		if pod.Config != nil {
			see(pod, pod.State.IsOnline(), pod.State == plan.Busy, false)
		}
	}
	for _, work := range outcome.Work {
		if work.Pod.Config.IsEphemeral() {
			see(work.Pod, false, true, true)
		}
	}
	p.engine.Meter.See(sightings...)
	p.relabel(ctx, outcome.Pods)
}

// meterEnd tells it of a pod that has ended or gone, which no pass may get to see.
func (e *Engine) meterEnd(m *memory, pod *corev1.Pod, isGone bool) {
	if config := m.parseConfig(pod.Annotations[v1alpha1.AnnotationConfig]); config != nil {
		e.Meter.See(meter.Sighting{
			Pod: pod, RunnerName: e.Installation.RunnerName(pod), Config: config, IsGone: isGone,
			HasJob: config.IsEphemeral() && runnerpod.IsMarkedBusy(pod),
		})
	}
}

// labelsBeside are the changes to a pod's labels that go with those to its marks.
func (p *pass) labelsBeside(pod *decide.Pod) runnerpod.Changes {
	switch busy, isChanged := pod.Changes[v1alpha1.AnnotationBusy]; {
	case !isChanged:
		return nil
	case busy == "":
		return runnerpod.JobLabels{}.Changes(pod.Object)
	default:
		return p.jobLabels(pod).Changes(pod.Object)
	}
}

func (p *pass) jobLabels(pod *decide.Pod) runnerpod.JobLabels {
	running := p.engine.Meter.Running(pod.RunnerName)
	if scope := pod.Config.Scope(); scope.Kind == v1alpha1.ScopeRepository {
		running.Repository = cmp.Or(running.Repository, scope.Name)
	}
	return runnerpod.JobLabels{HasJob: true, Repository: running.Repository, Workflow: running.Workflow}
}

// relabel is for a persistent runner that has gone from one job to another's, and so has stayed marked as busy.
func (p *pass) relabel(ctx context.Context, pods []*decide.Pod) {
	var writes []func() error
	for _, pod := range pods {
		if pod.State != plan.Busy || pod.Config.IsEphemeral() || pod.Object.Labels[v1alpha1.LabelWorkflow] == "" {
			continue
		}
		if wanted := p.jobLabels(pod); wanted.Workflow != "" && len(wanted.Changes(pod.Object)) > 0 {
			writes = append(writes, func() error {
				return runnerpod.Changes{}.WriteWith(ctx, p.engine.Client, pod.Object, wanted.Changes(pod.Object))
			})
		}
	}
	if err := controller.Each(writes, func(write func() error) error { return write() }); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A pod could not be labelled with its job; trying again")
	}
}
