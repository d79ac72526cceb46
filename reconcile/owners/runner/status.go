package runner

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func (o *runnerOwner) Publish(ctx context.Context, report *decide.Report) error {
	state := report.State
	// A name that is still taken is part of every replacement, and no news.
	if o.isInLine() && !state.Reason.NeedsAction() {
		state = o.refusal
	}
	next := runnerStatus(o.runner, o.pod, state, o.Defaults.StatusUpdateHook)
	if equality.Semantic.DeepEqual(next, o.runner.Status) {
		return nil
	}
	o.runner.Status = next
	return controller.IgnoreStale(o.Client.Status().Update(ctx, o.runner))
}

func runnerStatus(
	runner *v1alpha1.Runner, pod *corev1.Pod, state condition.State, statusHook bool,
) v1alpha1.RunnerStatus {
	status := v1alpha1.RunnerStatus{
		ObservedGeneration: runner.Generation, Phase: string(corev1.PodPending),
		Conditions: slices.Clone(runner.Status.Conditions),
	}
	condition.Set(&status.Conditions, runner.Generation, state)
	if !state.IsReady() {
		state = condition.Get(status.Conditions, runner.Generation)
		status.Reason, status.Message = string(state.Reason), state.Message
	}
	if pod == nil {
		return status
	}
	status.Phase, status.Ready = cmp.Or(string(pod.Status.Phase), "Created"), runnerpod.IsReady(pod)
	if statusHook && pod.Status.Phase == corev1.PodRunning && !runnerpod.HasEnded(pod) {
		// From here on the image writes these.
		status.Phase, status.Workflow = cmp.Or(runner.Status.Phase, status.Phase), runner.Status.Workflow
		if runner.Status.Reason == "" && state.IsReady() {
			status.Message = runner.Status.Message
		}
		if status.Phase == string(corev1.PodPending) {
			status.Phase = "Registering"
		}
	}
	return status
}
