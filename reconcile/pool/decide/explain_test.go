package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func TestEveryReasonOfAPool(t *testing.T) {
	missing := func(refusal condition.State) func(*bench) {
		return func(b *bench) { b.trial.Refusal = refusal; b.step().after(patience).after(patience) }
	}
	cannotStart := func(reason string) func(*bench) {
		return func(b *bench) { setRunner(b.at(0).Object, waiting(reason)) }
	}
	crash := func(code int32) func(*bench) {
		return func(b *bench) { b.end(0, code); b.end(0, code); b.end(0, code) }
	}
	inSet := func(reason v1alpha1.Reason) func(*bench) {
		return func(b *bench) { b.config.StandingProblem = condition.New(reason, "ci") }
	}
	for _, c := range []struct {
		want   v1alpha1.Reason
		pods   string
		change func(*bench)
	}{
		{v1alpha1.ReasonRunnersOnline, "I", nil},
		{v1alpha1.ReasonRunnersOnline, "B", func(b *bench) { b.step().end(0, 0) }},
		{v1alpha1.ReasonRunnersOnline, "G", func(b *bench) { b.Owner.WasReady = true; b.loseToken() }},
		{v1alpha1.ReasonStarting, "S", nil},
		{v1alpha1.ReasonStarting, "I", func(b *bench) { b.at(0).Object.Status.Conditions = nil }},
		{v1alpha1.ReasonRollingOut, "b", nil},
		{v1alpha1.ReasonScalingDown, "BB", nil},
		{v1alpha1.ReasonDraining, "B", func(b *bench) { b.Owner.DeletedAt = epoch; b.listsFail(refused, 1) }},
		{v1alpha1.ReasonDraining, "B", func(b *bench) { b.Namespace.Terminating = true }},
		{v1alpha1.ReasonRecreating, "B", func(b *bench) { b.Owner.Problem.Reason = v1alpha1.ReasonRecreating }},
		{v1alpha1.ReasonWaitingForToken, "G", (*bench).loseToken},
		{v1alpha1.ReasonWaitingForToken, "G", func(b *bench) {
			b.Owner.WasReady = true
			b.loseToken()
			b.after(patience)
		}},
		{v1alpha1.ReasonRegistrationLimited, "G", func(b *bench) { b.config.Room = 0 }},
		{v1alpha1.ReasonGitHubUnavailable, "I", func(b *bench) { b.listsFail(outage, 2) }},
		{v1alpha1.ReasonRunnersOnline, "I", func(b *bench) { b.listsFail(outage, 1) }},
		{v1alpha1.ReasonRateLimited, "I", func(b *bench) {
			b.listsFail(condition.New(v1alpha1.ReasonRateLimited, "429"), 1)
		}},
		{v1alpha1.ReasonUnschedulable, "U", func(b *bench) {
			b.at(0).Object.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable,
				LastTransitionTime: metav1.NewTime(epoch),
			}}
			assert.Equal(t, v1alpha1.ReasonStarting, b.after(patience-1).State.Reason)
			b.after(1)
		}},
		{v1alpha1.ReasonQuotaExceeded, "", missing(condition.New(v1alpha1.ReasonQuotaExceeded, "pods"))},
		{v1alpha1.ReasonPodTerminating, "I", func(b *bench) {
			b.at(0).Object.DeletionTimestamp = new(metav1.NewTime(epoch.Add(-2 * patience)))
		}},
		{v1alpha1.ReasonNotInjected, "G", func(b *bench) {
			b.skipInjection(0)
			*b.step().at(0) = b.newPod(0, 'G')
			b.skipInjection(0)
		}},
		{v1alpha1.ReasonRunnerLost, "S", func(b *bench) { b.refuse(0).refuse(0).refuse(0) }},
		{v1alpha1.ReasonRunnerLost, "S", func(b *bench) { cannotStart("ContainerCreating")(b); b.after(time.Hour) }},
		{v1alpha1.ReasonGitHubHostChanged, "S", func(b *bench) { b.moveHost(0) }},
		{v1alpha1.ReasonDisruptionBudget, "I", func(b *bench) {
			b.at(0).IsOnLeavingNode = true
			b.retirement, b.refusal = decide.Unchanged, condition.New(v1alpha1.ReasonDisruptionBudget, "keep")
		}},
		{v1alpha1.ReasonLogUnreadable, "II", func(b *bench) {
			b.retirement, b.refusal = decide.Failed, condition.New(v1alpha1.ReasonLogUnreadable, "timeout")
		}},
		{v1alpha1.ReasonDraining, "B", func(b *bench) { b.Owner.IsSuspended = true }},
		{v1alpha1.ReasonSuspended, "G", func(b *bench) { b.Owner.IsSuspended = true }},
		{v1alpha1.ReasonCapped, "G", func(b *bench) { b.limit(&limits{turns: 1}).step().after(time.Second) }},
		{v1alpha1.ReasonPaced, "G", func(b *bench) { b.limit(&limits{start: 1}).step().after(time.Second) }},
		{v1alpha1.ReasonStarting, "G", func(b *bench) { b.limit(&limits{start: 1}).step().after(time.Second - 1) }},
		{v1alpha1.ReasonHeldByGate, "G", func(b *bench) { b.addOtherGate(0) }},
		{v1alpha1.ReasonSessionConflict, "I", inSet(v1alpha1.ReasonSessionConflict)},
		{v1alpha1.ReasonScaleSetLost, "I", inSet(v1alpha1.ReasonScaleSetLost)},
		{v1alpha1.ReasonStatisticsStuck, "I", inSet(v1alpha1.ReasonStatisticsStuck)},

		{v1alpha1.ReasonScaleSetTaken, "G", inSet(v1alpha1.ReasonScaleSetTaken)},
		{v1alpha1.ReasonNotOptedIn, "B", func(b *bench) { b.Namespace.OptedIn = false }},
		{v1alpha1.ReasonNotOptedIn, "B", func(b *bench) {
			b.Namespace.OptedIn, b.Namespace.Foreign, b.Namespace.Uninstalling = false, true, true
		}},
		{v1alpha1.ReasonGitHubRefused, "I", func(b *bench) {
			b.Namespace.OptedIn, b.Namespace.Foreign, b.Namespace.Uninstalling = false, true, true
			b.retirement, b.refusal = decide.Failed, refused
		}},
		{v1alpha1.ReasonScopeNotAllowed, "B", func(b *bench) { b.config.Denial = denial }},
		{v1alpha1.ReasonInvalidSpec, "I", func(b *bench) { b.Owner.Problem = badSpec }},
		{v1alpha1.ReasonNameConflict, "", missing(condition.New(v1alpha1.ReasonNameConflict, "ci-0"))},
		{v1alpha1.ReasonCredentialInvalid, "G", func(b *bench) {
			b.config.CanRegister, b.config.RegisterProblem = false, condition.New(v1alpha1.ReasonCredentialInvalid, "no key")
		}},
		{v1alpha1.ReasonGitHubRefused, "I", func(b *bench) { b.config.RegisterProblem = refused }},
		{v1alpha1.ReasonServiceAccountIncomplete, "G", func(b *bench) { b.config.AccountProblem = noAccess }},
		{v1alpha1.ReasonPodRefused, "", missing(condition.New(v1alpha1.ReasonPodRefused, "violates"))},
		{v1alpha1.ReasonImagePullFailed, "P", nil},
		{v1alpha1.ReasonContainerConfigInvalid, "P", cannotStart("CreateContainerConfigError")},
		{v1alpha1.ReasonCrashLoop, "P", cannotStart("CrashLoopBackOff")},
		{v1alpha1.ReasonDockerUnavailable, "P", failRootlessDocker},
		{v1alpha1.ReasonDockerUnavailable, "P", func(b *bench) { failRootlessDocker(b); b.after(deadline) }},
		{v1alpha1.ReasonCrashLoop, "S", crash(1)},
		{v1alpha1.ReasonRunnerOutdated, "S", crash(7)},
		{v1alpha1.ReasonNeverOnline, "S", func(b *bench) { b.after(deadline) }},
	} {
		b := newBench(1, c.pods)
		if c.change != nil {
			c.change(b)
		}
		assert.Equal(t, c.want, b.step().State.Reason, "%s: %s", c.pods, b.State.Message)
	}
}

// failRootlessDocker catches the sidecar in the middle of another try.
func failRootlessDocker(b *bench) {
	pod := b.at(0).Object
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationDockerUsers, "rootless")
	pod.Status.ContainerStatuses[0].State.Waiting.Reason = "PodInitializing"
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
		Name: v1alpha1.ContainerDocker, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		LastTerminationState: endedWith("", 1, "").State,
	}}
}

func TestRanks(t *testing.T) {
	var facts decide.Facts
	lowestFirst := []*condition.State{
		&facts.Pace, &facts.Cap, &facts.Gate, &facts.Creation, &facts.Slot, &facts.Start, &facts.List, &facts.Removal, &facts.Injection,
		&facts.Limit, &facts.Blocker, &facts.Renewal, &facts.Backoff, &facts.Owner, &facts.Withdrawal,
	}
	facts.HasOutdated, facts.HasSurplus, facts.HasUnproven = true, true, true
	for i, fact := range lowestFirst {
		*fact = condition.New(v1alpha1.ReasonStarting, "%d", i)
		assert.Equal(t, *fact, decide.Explain(facts))
	}
	facts.Creation = refused
	assert.Equal(t, facts.Withdrawal, decide.Explain(facts), "nobody need mend a pool that drains")
	facts.Withdrawal = condition.State{}
	assert.Equal(t, refused, decide.Explain(facts), "what needs a person beats what will pass")
}

func TestAMissingPodIsTriedAtAPace(t *testing.T) {
	b := newBench(2, "I").step()
	assert.Nil(t, b.after(patience-1).TrySlot)
	b.trial.Refusal = condition.New(v1alpha1.ReasonNameConflict, "ci-1")
	assert.Equal(t, new(1), b.after(1).TrySlot)
	assert.Equal(t, v1alpha1.ReasonStarting, b.State.Reason, "once may only mean that the cache is behind")
	assert.Nil(t, b.after(patience-1).TrySlot)
	b.trial = decide.Trial{WouldBeCreated: true}
	assert.True(t, b.after(1).Unblocked)
}

func TestAProblemIsAnnouncedOnce(t *testing.T) {
	b := newBench(1, "S")
	assert.Empty(t, b.step().Events, "a start is no news")
	*b.at(0), b.Owner.Problem = b.newPod(0, 'I'), badSpec
	assert.Equal(t, []condition.State{badSpec}, b.step().Events)
	assert.Empty(t, b.after(time.Second).Events)
	b.Owner.Problem.Message = "spec.group"
	assert.Empty(t, b.after(time.Second).Events, "nor at once in other words")
	b.Owner.Problem.Message = "spec.image"
	assert.Len(t, b.after(5*time.Minute).Events, 1)
}
