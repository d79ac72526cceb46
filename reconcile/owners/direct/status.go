package direct

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/github/setmetrics"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func (o *setOwner) Publish(ctx context.Context, report *decide.Report) error {
	set := o.Sets.Status(o.holder())
	if o.arc.WaitsFor != "" && (report.State.IsReady() || report.State.Reason == v1alpha1.ReasonDraining) {
		report.State = condition.State{Reason: v1alpha1.ReasonRollingOut, Message: o.arc.WaitsFor}
	}
	report.Status.DesiredReplicas = o.desired
	summary := summarize(o.pods, o.arc.Runners, set, report.State)
	if o.metrics != nil {
		spare, most := o.set.Spec.Bounds()
		o.metrics.Resize(setmetrics.Sizes{
			Summary: summary, Min: spare, Max: most, Desired: o.desired, IsListening: set.IsCounted,
		})
	}

	report.HasOtherChanges, o.set.Status.Summary = summary != o.set.Status.Summary, summary
	err := o.WriteStatus(ctx, o.set, &o.set.Status.PoolStatus, report)
	o.memory.status = o.set.Status.PoolStatus
	return err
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
