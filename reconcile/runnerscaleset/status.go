package runnerscaleset

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/internal/setmetrics"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/pool"
)

func (o *setOwner) Publish(ctx context.Context, report *pool.Report) error {
	set := o.Sets.Status(o.claimant())
	if o.arc.waitsFor != "" && (report.State.IsReady() || report.State.Reason == v1alpha1.ReasonDraining) {
		report.State = condition.State{Reason: v1alpha1.ReasonRollingOut, Message: o.arc.waitsFor}
	}
	report.Status.DesiredReplicas = o.desired
	summary := summarize(o.pods, o.arc.runners, set, report.State)
	if o.metrics != nil {
		spare, most := o.set.Spec.Bounds()
		o.metrics.Resize(setmetrics.Sizes{
			Summary: summary, Min: spare, Max: most, Desired: o.desired, IsListening: set.IsCounted,
		})
	}

	hasChanged := summary != o.set.Status.Summary
	o.set.Status.Summary = summary
	return o.Status.WriteWith(ctx, o.set, &o.set.Status.PoolStatus, report, hasChanged, &o.memory.status)
}

// summarize is the status as ARC has it. The runners that ARC has left count as running.
func summarize(pods []corev1.Pod, ofARC int32, set scaleset.Status, state condition.State) githubv1alpha1.Summary {
	s := githubv1alpha1.Summary{Phase: githubv1alpha1.PhaseRunning, RunningEphemeralRunners: ofARC}
	if state.Reason == v1alpha1.ReasonRunnerOutdated {
		s.Phase = githubv1alpha1.PhaseOutdated
	} else if set.ID == 0 {
		s.Phase = githubv1alpha1.PhasePending
	}
	for i := range pods {
		switch pod := &pods[i]; {
		case pod.Status.Phase == corev1.PodFailed && !runnerpod.WasStopped(pod):
			s.FailedEphemeralRunners++
		case runnerpod.PhaseOf(pod) == runnerpod.Over:
		case runnerpod.RunningSince(pod).IsZero():
			s.PendingEphemeralRunners++
		default:
			s.RunningEphemeralRunners++
		}
	}
	s.CurrentRunners = s.PendingEphemeralRunners + s.RunningEphemeralRunners + s.FailedEphemeralRunners
	return s
}
