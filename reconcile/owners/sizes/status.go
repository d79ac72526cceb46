package sizes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// Problem is the trouble of which no size's own RunnerSet can tell.
func (f *Family) Problem() condition.State {
	return cmp.Or(f.listProblem(), f.worst(func(m *member) condition.State { return m.problem }))
}

func (f *Family) listProblem() condition.State {
	if !f.parent.HasSizes() {
		return condition.State{}
	}
	return condition.FromFindings(f.parent.ValidateSizeList())
}

// AddTo makes the report of the pool's own pods that of the whole pool.
// A pool that has given its sizes up reports only on itself, since its autoscaler goes by those counts.
func (f *Family) AddTo(report *decide.Report) {
	if !f.parent.HasSizes() && (f.parent.Unreadable == nil || !f.HasSets()) {
		return
	}
	sum, names := &report.Status, []string{f.parent.Name}
	sum.DesiredReplicas = 0
	for _, m := range f.members {
		if m.set == nil {
			continue
		}
		status := &m.set.Status
		if names = append(names, m.set.Name); !m.isRemoved {
			sum.DesiredReplicas += status.DesiredReplicas
		}
		sum.Replicas += status.Replicas
		sum.UpdatedReplicas += status.UpdatedReplicas
		sum.OutdatedReplicas += status.OutdatedReplicas
		sum.ReadyReplicas += status.ReadyReplicas
		sum.AvailableReplicas += status.AvailableReplicas
		sum.BusyReplicas += status.BusyReplicas
	}
	sum.Selector = fmt.Sprintf("%s in (%s)", v1alpha1.LabelRunnerSet, strings.Join(names, ","))
	own, worst := report.State, f.worst((*member).state)
	if f.parent.DeletionTimestamp == nil && own.Reason != v1alpha1.ReasonNotOptedIn && f.mayChange() &&
		(gravity(worst) > gravity(own) || worst.Reason == own.Reason) {
		report.State = worst
	}
}

// IsWaiting reports whether a size waits for something of which no event tells, such as a name that is taken.
func (f *Family) IsWaiting() bool {
	return slices.ContainsFunc(f.members, func(m *member) bool { return m.problem.IsSet() })
}

// state never speaks for a spec that the size's own RunnerSet has yet to see, so GitOps tools wait for that too.
func (m *member) state() condition.State {
	switch {
	case m.problem.IsSet():
		return m.problem
	case m.isRemoved:
		return condition.New(v1alpha1.ReasonScalingDown, "it is no longer listed, and goes when its jobs have ended")
	case m.set == nil:
		return condition.New(v1alpha1.ReasonStarting, "waiting for its RunnerSet")
	default:
		return cmp.Or(condition.Get(m.set.Status.Conditions, m.set.Generation),
			condition.New(v1alpha1.ReasonStarting, "waiting for its RunnerSet"))
	}
}

// worst is the gravest of the sizes' states, with the names of the sizes that are in it or in other trouble.
func (f *Family) worst(stateOf func(*member) condition.State) (worst condition.State) {
	for _, m := range f.members {
		if state := stateOf(m); gravity(state) > gravity(worst) {
			worst = state
		}
	}
	if !worst.IsSet() {
		return worst
	}
	var alike, others []string
	for _, m := range f.members {
		if state := stateOf(m); state == worst {
			alike = append(alike, m.size)
		} else if gravity(state) >= troubled {
			others = append(others, fmt.Sprintf("%s (%s)", m.size, state.Reason))
		}
	}
	// The names come first, since a message may end with a command.
	subject := "size " + alike[0]
	if len(alike) > 1 {
		subject = "sizes " + strings.Join(alike, ", ")
	}
	if len(others) > 0 {
		subject = fmt.Sprintf("also in trouble: %s; %s", strings.Join(others, ", "), subject)
	}
	return condition.New(worst.Reason, "%s: %s", subject, worst.Message)
}

// level orders states by how much they matter to whoever looks at the pool.
type level int

const (
	silent level = iota
	fine
	// noteworthy is ready, and still has something to say, as a suspended size does.
	noteworthy
	changing
	troubled
	stalled
)

func gravity(state condition.State) level {
	switch {
	case !state.IsSet():
		return silent
	case state.Reason == v1alpha1.ReasonRunnersOnline:
		return fine
	case state.IsReady():
		return noteworthy
	case state.Reason.Is(v1alpha1.Routine | v1alpha1.Intended):
		return changing
	case !state.Reason.NeedsAction():
		return troubled
	default:
		return stalled
	}
}
