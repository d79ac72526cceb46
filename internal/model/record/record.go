// Package record is what the operator stores about each pool, and the commands read.
package record

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// Format is how a record is stored.
var Format = state.Format[Record]{Kind: "pool", Key: "record.v1.json"}

// RunnerState is a pod's state as users see it.
type RunnerState string

// The states of a runner.
const (
	StateParked     RunnerState = "parked"
	StateBackingOff RunnerState = "backing-off"
	StateStarting   RunnerState = "starting"
	StateIdle       RunnerState = "idle"
	StateBusy       RunnerState = "busy"
	StateDraining   RunnerState = "draining"
)

// RunnerStates lists them all.
func RunnerStates() []RunnerState {
	return []RunnerState{StateParked, StateBackingOff, StateStarting, StateIdle, StateBusy, StateDraining}
}

// Record is what a pool keeps in a ConfigMap beside its owner: its back-off, which must
// outlive the operator, and what "paddock status" cannot learn without a GitHub credential.
type Record struct {
	Backoff Backoff         `json:"backoff,omitzero"`
	State   condition.State `json:"state,omitzero"`
	// HasShrunk is set while the holes of a scale-down are being closed.
	HasShrunk bool `json:"hasShrunk,omitempty"`
	// Runners holds the state of each online runner, by its pod's UID.
	Runners map[types.UID]RunnerState `json:"runners,omitempty"`
	// Jobs holds the address of each known job, by its pod's UID.
	Jobs map[types.UID]string `json:"jobs,omitempty"`
	// Warning tells of trouble that is yet to come.
	Warning string `json:"warning,omitempty"`
	// Lack says what keeps killed jobs from being run again or reported, such as a permission.
	Lack string `json:"lack,omitempty"`
	// Agent is the one last seen, so that a pool without runners is still warned.
	Agent Agent `json:"agent,omitzero"`
	// MaxRunners is the namespace's cap, if it has one. A team may have no right to read its Namespace.
	MaxRunners *int `json:"maxRunners,omitempty"`
	// CommonLabels are those that the operator gives every runner.
	CommonLabels []string `json:"commonLabels,omitempty"`
	// GitHub is the web address of the one that the runners belong to, such as https://github.com/.
	GitHub string `json:"github,omitempty"`
	// OnlyGroup is the runner group that the namespace gives to pools that name none.
	OnlyGroup string `json:"onlyGroup,omitempty"`
	// NodeSelector is that of the operator's pod defaults, which may decide the runners' labels.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Size defines the pool's size, which may decide those too. It is text as --sizes takes it, to be screened
	// before it is read: a team can edit its records, and some quantities take minutes to parse.
	Size string `json:"size,omitempty"`
}

// Name names a group's ConfigMap.
func Name(group poolkey.Group) string {
	return "paddock-pool-" + hash.Strings(12, group.Kind, group.Name)
}

// Read decodes a ConfigMap. One that is missing or damaged gives an empty record.
func Read(stored *corev1.ConfigMap) Record {
	record, _ := Format.Read(stored)
	// A team can edit its records, and these become labels of metrics.
	record.Backoff.Reason, record.State.Reason = asLabel(record.Backoff.Reason), asLabel(record.State.Reason)
	record.Agent.Version = asLabel(record.Agent.Version)
	return record
}

func asLabel[T ~string](text T) T {
	const longest = 64
	return T(redact.Name(string(text), longest))
}
