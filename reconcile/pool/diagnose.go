package pool

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// diagnose finds out why wanted runners are missing.
func (p *pass) diagnose(ctx context.Context) {
	if p.config != nil && !p.draining {
		p.scope(p.config) // Even an empty pool should report a bad credential.
	}
	for _, scope := range p.scopes {
		p.complain(troubleAt(scope))
	}
	for _, m := range p.pods {
		if m.State == plan.Unstarted || m.State == plan.Dead {
			if problem := p.whyUnstarted(m.pod); problem.IsSet() {
				p.complain(problem)
				break
			}
		}
	}
	p.complain(p.whySlotIsHeld())
	p.complain(p.whyMissing(ctx))
}

// whySlotIsHeld names a deleted pod that has outstayed its grace period while its successor waits for the name.
func (p *pass) whySlotIsHeld() condition.State {
	for _, m := range p.pods {
		_, isWanted := slices.BinarySearch(p.plan.Wanted, m.Slot)
		if deleted := m.pod.DeletionTimestamp; deleted != nil && isWanted && p.hasLasted(deleted.Time, 2*p.Settings.Patience) {
			return condition.New(v1alpha1.ReasonPodTerminating,
				"pod %s is slow to go, and its successor needs the name; its node may be lost, or its job's objects still be there", m.pod.Name)
		}
	}
	return condition.State{}
}

// troubleAt overlooks a single failure to reach GitHub, which the next list usually mends.
func troubleAt(scope *registry.Scope) condition.State {
	failure, inARow := scope.Failure()
	if failure == nil || failure.Reason == v1alpha1.ReasonGitHubUnavailable && inARow < 2 {
		return condition.State{}
	}
	return condition.FromGitHub(scope.Key.Scope, failure)
}

func (p *pass) whyUnstarted(pod *corev1.Pod) condition.State {
	if status := runnerpod.Waiting(pod); status != nil {
		waiting := status.State.Waiting
		reason := v1alpha1.ReasonContainerConfigInvalid
		switch {
		case strings.Contains(waiting.Reason, "Image"), waiting.Reason == "RegistryUnavailable":
			reason = v1alpha1.ReasonImagePullFailed
		case waiting.Reason == "CrashLoopBackOff":
			reason = v1alpha1.ReasonCrashLoop
		}
		why := p.clean(waiting.Message)
		if exit := status.LastTerminationState.Terminated; exit != nil && exit.Message != "" {
			why += "; its last words: " + p.clean(podlog.Summarize(strings.NewReader(exit.Message)).Text)
		}
		return condition.New(reason, "container %s with image %s cannot start: %s", status.Name, status.Image, why)
	}
	scheduled := runnerpod.Condition(pod, corev1.PodScheduled)
	if scheduled == nil || scheduled.Reason != corev1.PodReasonUnschedulable {
		return condition.State{}
	}
	// The condition dates from the gate, not from the release.
	since := scheduled.LastTransitionTime.Time
	if released := p.remember(pod).releasedAt; released.After(since) {
		since = released
	}
	if !p.hasLasted(since, p.Settings.Patience) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonUnschedulable, "no node takes the pod: %s", scheduled.Message)
}

// whyMissing tries a pod that has long been missing as a dry run. That gives
// the cluster's present reason, where the owner's events may be old or dropped.
func (p *pass) whyMissing(ctx context.Context) condition.State {
	m := p.memory
	slot, missing := p.longMissingSlot()
	if !missing || p.NewPod == nil || p.draining {
		m.refusal = condition.State{}
		return m.refusal
	}
	if !p.hasLasted(m.lastDryRun, p.Settings.Patience) {
		return m.refusal
	}
	m.lastDryRun = p.now
	p.lookAgainAt(p.now.Add(p.Settings.Patience))
	switch err := p.Client.Create(ctx, p.NewPod(slot), client.DryRunAll); {
	case err == nil:
		p.report.Unblocked, m.refusal = true, condition.State{}
	case apierrors.IsAlreadyExists(err):
		m.refusal = condition.State{}
		if known, _ := p.Engine.Pods(ctx, p.Pool); !containsPod(known, p.NewPod(slot).Name) && m.nameWasTaken {
			m.refusal = condition.New(v1alpha1.ReasonNameConflict, "%v, and is not one of this pool's; it must go first", err)
		}
		m.nameWasTaken = true // Once may only mean that the cache is behind.
		return m.refusal
	default:
		m.refusal = Refusal(err)
	}
	m.nameWasTaken = false
	return m.refusal
}

// Refusal is the State for a pod that could not be created.
func Refusal(err error) condition.State {
	if strings.Contains(err.Error(), "exceeded quota") {
		return condition.New(v1alpha1.ReasonQuotaExceeded, "%v; raise the quota or lower replicas", err)
	}
	return condition.New(v1alpha1.ReasonPodRefused, "%v", err)
}

func containsPod(pods []corev1.Pod, name string) bool {
	for i := range pods {
		if pods[i].Name == name {
			return true
		}
	}
	return false
}

func (p *pass) longMissingSlot() (slot int, found bool) {
	present := make(map[int]bool, len(p.pods))
	for _, m := range p.pods {
		present[m.Slot] = true
	}
	missingSince := map[int]time.Time{}
	for _, wanted := range p.plan.Wanted {
		if present[wanted] {
			continue
		}
		since, known := p.memory.missingSince[wanted]
		if !known {
			since = p.now
		}
		missingSince[wanted] = since
		if !found && p.hasLasted(since, p.Settings.Patience) {
			slot, found = wanted, true
		}
	}
	p.memory.missingSince = missingSince
	return slot, found
}
