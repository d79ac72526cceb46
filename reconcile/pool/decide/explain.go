package decide

import (
	"cmp"
	"slices"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
)

// Facts are all that stands between a pool and its goal. Each State is zero if there is nothing to say.
type Facts struct {
	// Withdrawal is why the pool may have no runners, and Owner what is wrong with its spec.
	Withdrawal, Owner condition.State
	// Backoff is the failure that has slowed its starts.
	Backoff condition.State
	// Agent is set once GitHub gives no more jobs to the only version that its runners can have.
	Agent condition.State
	// Renewal is trouble that keeps no runner from registering yet. Blocker keeps pods gated, as GitHub's Limit does.
	Renewal, Blocker, Limit condition.State
	// Gate names a scheduling gate of someone else's that holds a wanted pod.
	Gate condition.State
	// Cap and Pace are set while the namespace's cap, or GitHub's rate for an account, holds runners back.
	Cap, Pace condition.State
	// Injection is set if pods miss the mutating webhook.
	Injection condition.State
	// Removal is why a runner could not be removed, and List why GitHub does not list them.
	Removal, List condition.State
	// Start is why an ungated pod does not run, Slot why its name is not free, and Creation why it does not exist.
	Start, Slot, Creation condition.State
	// Slow is set while a runner is long in coming, with no evidence that it cannot.
	Slow condition.State
	// Spares and Aside keep no job waiting: the cap holds back spare runners, or other slots stand in for one.
	Spares, Aside condition.State

	HasOutdated, HasSurplus bool
	// HasUnproven is true until every wanted slot has had a working runner.
	// A pod's replacement after its job is no news.
	HasUnproven bool
	// JustRestarted is true for the first moments of an operator that found the pool ready.
	JustRestarted bool
}

// Explain names a pool's state. Causes rank above their effects, and whatever
// needs a person ranks above whatever will pass, unless the pool is only draining.
func Explain(f Facts) condition.State {
	online := condition.State{
		Reason: v1alpha1.ReasonRunnersOnline, Message: "the runners asked for are online at GitHub",
	}
	ranked := []condition.State{
		f.Withdrawal,
		f.Owner,
		f.Backoff,
		f.Agent,
		f.Renewal,
		f.Blocker,
		f.Limit,
		f.Injection,
		f.Removal,
		f.List,
		f.Start,
		f.Slot,
		f.Creation,
		f.Gate,
		f.Cap,
		f.Pace,
		when(f.HasOutdated, v1alpha1.ReasonRollingOut, "outdated runners are replaced when idle or after their job"),
		when(f.HasSurplus, v1alpha1.ReasonScalingDown, "surplus runners are removed when idle or after their job"),
		f.Slow,
		when(f.HasUnproven, v1alpha1.ReasonStarting, "waiting for runners to come online at GitHub"),
		f.Spares,
		f.Aside,
		online,
	}
	needsAction := func(state condition.State) bool { return state.Reason.NeedsAction() }
	switch first, i := cmp.Or(ranked...), slices.IndexFunc(ranked, needsAction); {
	case i >= 0 && !f.Withdrawal.IsSet():
		return ranked[i]
	case first.Reason == v1alpha1.ReasonWaitingForToken && f.JustRestarted:
		return online
	default:
		return first
	}
}

func when(holds bool, reason v1alpha1.Reason, message string) condition.State {
	if !holds {
		return condition.State{}
	}
	return condition.State{Reason: reason, Message: message}
}

// addProblem keeps the first of several problems of one rank, or else the first that needs a person.
func addProblem(fact *condition.State, problem condition.State) {
	if !fact.IsSet() || problem.Reason.NeedsAction() && !fact.Reason.NeedsAction() {
		*fact = problem
	}
}
