// Package condition says why something waits, in the form that kubectl, Flux and Argo CD read.
package condition

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// State is a reason and a message that says what to do. The zero State means that there is nothing to say.
type State struct {
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
}

// New formats a State.
func New(reason v1alpha1.Reason, format string, args ...any) State {
	return State{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// FromFindings is the State for an object that breaks the rules, or the zero State.
func FromFindings(findings v1alpha1.Findings) State {
	if len(findings.Errors) == 0 {
		return State{}
	}
	if findings.Unreadable {
		return New(v1alpha1.ReasonUnreadable, "%v; until then, nothing else in the spec is applied",
			findings.Errors.ToAggregate())
	}
	return New(v1alpha1.ReasonInvalidSpec, "%v", findings.Errors.ToAggregate())
}

// IsSet reports whether there is anything to say.
func (s State) IsSet() bool { return s.Reason != "" }

// IsReady reports whether the state makes the Ready condition true.
func (s State) IsReady() bool { return s.Reason.Is(v1alpha1.Ready) }

// Set writes Ready, and either Reconciling or Stalled while Ready is false.
func Set(conditions *[]metav1.Condition, generation int64, state State) {
	const maxMessage = 4096
	// Every installation sees a namespace that none serves, and each would offer its own label.
	if state.Reason == v1alpha1.ReasonNotOptedIn && Get(*conditions, generation).Reason == state.Reason {
		return
	}
	set := func(kind string, status metav1.ConditionStatus) {
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type: kind, Status: status, ObservedGeneration: generation,
			Reason: string(state.Reason), Message: fmt.Sprintf("%.*s", maxMessage, state.Message),
		})
	}
	setWhile := func(kind string, holds bool) {
		if holds {
			set(kind, metav1.ConditionTrue)
		} else {
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
	if state.IsReady() {
		set(v1alpha1.ConditionReady, metav1.ConditionTrue)
	} else {
		set(v1alpha1.ConditionReady, metav1.ConditionFalse)
	}
	setWhile(v1alpha1.ConditionStalled, state.Reason.NeedsAction())
	setWhile(v1alpha1.ConditionReconciling, !state.IsReady() && !state.Reason.NeedsAction())
}

// Get reads back the State that Set wrote for this generation, or the zero State.
func Get(conditions []metav1.Condition, generation int64) State {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != generation {
		return State{}
	}
	return State{Reason: v1alpha1.Reason(ready.Reason), Message: ready.Message}
}
