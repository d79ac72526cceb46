package decide

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// Result is what came of an action on a pod.
type Result int

const (
	// Unchanged pods had no action, or one that a later event or list will bring up again.
	Unchanged Result = iota
	// Failed actions are tried again soon.
	Failed
	// NotIssued is for a pod whose own credential could not be made. It is still gated, and its Refusal says why.
	NotIssued
	// TookJob is for a runner that could not be retired because it has just become busy.
	TookJob
	// WasOnline is the answer to a question.
	WasOnline
	// CannotConnect is the answer of a log whose agent has not reached GitHub, and keeps trying.
	CannotConnect
	// Unanswered is for a question whose log could not be read.
	Unanswered
	// Ungated and those below are for the actions that succeeded.
	Ungated
	// Discarded pods have been deleted.
	Discarded
	// Muted runners have lost their custom labels.
	Muted
	// Retired pods have been unregistered, and marked for deletion.
	Retired
	// Abandoned pods have been deleted with their job.
	Abandoned
)

// Trial is the cluster's answer to the dry run of a missing pod. It is zero if the pod has come meanwhile.
type Trial struct {
	WouldBeCreated bool
	Refusal        condition.State
}

// Report is the result of a pass, for the pool's owner.
type Report struct {
	// Size and Wanted are the planner's.
	Size   int
	Wanted []int
	// Parked are the slots beyond Size that hold a gated pod.
	Parked []int
	// IsLongParked is true once there have been such slots for longer than a scale-down should take.
	IsLongParked bool
	// Status has the counts.
	Status v1alpha1.PoolStatus
	State  condition.State
	// IsUnheard is true while GitHub's list is missing or failing, so that it is unknown how many are busy or online.
	IsUnheard bool
	// HasOtherChanges is set by an owner that has changed fields of its status beyond these.
	HasOtherChanges bool
	// Unblocked is true when a pod that has long been missing could be created now.
	Unblocked bool
	// RequeueAfter is when the next pass is due, if no event comes first. Zero means never.
	RequeueAfter time.Duration
}

// WakeWithin makes sure of a pass within that time.
func (r *Report) WakeWithin(wait time.Duration) {
	if r.RequeueAfter == 0 || wait < r.RequeueAfter {
		r.RequeueAfter = wait
	}
}

// Outcome is all that there is to publish, and to tidy, once a step's actions are done.
type Outcome struct {
	Report
	// Pods have the states that the actions left them in.
	Pods                     []*Pod
	IsDraining, IsBackingOff bool
	// IsFreeingRoom and HasFailures are for a rollout over several pools, which must wait for either.
	IsFreeingRoom, HasFailures bool
	// Aside counts the live pods that are no capacity, since they cannot start.
	Aside int32
	// Events are news for the owner.
	Events []condition.State
	// StartTimes are those of the runners that have just come online, and Failures the reasons of those that failed.
	StartTimes []time.Duration
	Failures   []v1alpha1.Reason

	// Work holds the jobs that have just been found to be over.
	Work []Work
	// Unjudged are the ended pods that the next snapshot must hold again.
	Unjudged []*corev1.Pod
	// EndStudy names the pods that need no more watching, and whose logs need no more following.
	EndStudy []types.UID
	// IsVacant is true if there is nothing to report on, and IsGone once the memory can be dropped too.
	IsVacant, IsGone bool
}

// Work is a job on a pod. Since is when it was first seen, or zero if it never was.
type Work struct {
	Pod   *Pod
	Since time.Time
}

// Conclude learns from the results in the actions' pods, and says how the pool stands.
func (d *Decision) Conclude(trial Trial) Outcome {
	for _, pod := range d.pods {
		d.learnFromResult(pod)
	}
	d.learnFromTrial(trial)
	addProblem(&d.facts.Blocker, d.memory.issuing.problem)
	d.facts.Agent = d.whyAgentIsRefused()
	d.diagnose()
	d.countRunners()
	d.outcome.State = Explain(d.facts)
	if d.outcome.IsVacant = d.isVacant(); !d.outcome.IsVacant {
		d.announce(d.outcome.State)
	}
	d.forget()
	d.outcome.Pods, d.outcome.IsDraining, d.outcome.IsBackingOff = d.pods, d.isDraining(), d.isBackingOff()
	d.outcome.IsFreeingRoom, d.outcome.HasFailures = d.isFreeingRoom(), d.memory.hasFailures()
	return d.outcome
}

func (d *Decision) learnFromResult(pod *Pod) {
	if pod.Result != NotIssued {
		addProblem(&d.facts.Removal, pod.Refusal)
	}
	d.learnJobStart(pod)
	switch pod.Result {
	case Discarded:
		d.tellOfLapse(pod)
	case NotIssued:
		d.learnFromRefusal(pod)
	case Unchanged:
		if pod.Refusal.IsSet() {
			d.wakeAfter(RecheckAfter)
		}
	case WasOnline, Unanswered:
		d.learnFromAnswer(pod)
	case CannotConnect:
		pod.cannotConnect = true
		if pod.State.IsOnline() {
			d.wakeAfter(0)
		}
	case Failed:
		if slices.Contains(d.Ungate, pod) {
			pod.ungateFailedAt = d.now
		}
		d.wakeAfter(time.Second)
	case TookJob:
		pod.vetoedAt, pod.lastBusy, pod.isHeardOnline = d.now, d.now, true
		d.wakeAfter(0) // Another runner must go instead.
	case Ungated:
		pod.ungatedAt, pod.State = d.now, plan.Unstarted
		if i := &d.memory.issuing; i.failures > 0 && !i.failedAt.Equal(d.now) {
			*i = issuing{}
			d.wakeAfter(0) // The others have waited for this one.
		}
	case Muted:
		pod.isMutedHere, pod.mutedSince = true, time.Time{}
		d.learnFromRetirement(pod) // The next step will only know that it is muted, and not why.
		d.wakeAfter(0)
	case Retired:
		d.learnFromRetirement(pod)
	case Abandoned:
		d.outcome.Events = append(d.outcome.Events, condition.New(v1alpha1.ReasonWaitLimitReached,
			"pod %s was deleted after waiting %s for its job to end", pod.Object.Name, d.Settings.BusyWaitLimit))
	}
	if pod.Result == Discarded || pod.Result == Retired || pod.Result == Abandoned {
		pod.removed, pod.State = true, plan.Leaving
	} else if pod.State == plan.Gated && !d.hasLasted(pod.ungateFailedAt, d.Settings.CacheLag()) {
		// Only the reply to its ungating may have been lost, so its owner must keep it.
		d.plan.Size, d.plan.Wanted = max(d.plan.Size, pod.Slot+1),
			slices.Compact(slices.Sorted(slices.Values(append(d.plan.Wanted, pod.Slot))))
	}
}

func (d *Decision) learnFromRetirement(pod *Pod) {
	if pod.Outdated {
		d.memory.lastRetired, d.memory.newRunnerWorks = d.now, false
	}
	if pod.isNeglectful {
		d.memory.lastNeglect = d.now
	}
	if why := d.whyReplaced(pod); why.IsSet() {
		d.outcome.Events = append(d.outcome.Events, why)
	}
	if pod.MissedDeadline() {
		d.learnFromMissedStart(pod)
	}
}

// announce gives a problem as an event, once.
func (d *Decision) announce(state condition.State) {
	const quietFor = 30 * time.Minute
	m := d.memory
	maps.DeleteFunc(m.announced, func(_ condition.State, at time.Time) bool { return d.now.Sub(at) > quietFor })
	// A message may hold counts or a pod's last words, so a lasting reason is repeated only after a pause.
	isRepeated := state == m.State || state.Reason == m.State.Reason && d.now.Sub(m.lastAnnounced) < quietFor/6
	isRoutine := state.Reason.Is(v1alpha1.Routine)
	if m.State = state; !isRoutine && !isRepeated && m.announced[state].IsZero() {
		m.announced[state], m.lastAnnounced, d.outcome.Events = d.now, d.now, append(d.outcome.Events, state)
	}
}
