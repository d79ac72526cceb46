package pool

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/hash"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update;delete

const (
	recordKey = "record.v1.json"
	// RecordLabelValue is the value of v1alpha1.LabelState on the ConfigMaps that hold records.
	RecordLabelValue = "pool"
	// maxRecordedLinks keeps the largest pool's record within a ConfigMap.
	maxRecordedLinks = 2000
)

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
	Backoff plan.Backoff    `json:"backoff,omitzero"`
	State   condition.State `json:"state,omitzero"`
	// HasShrunk is set while the holes of a scale-down are being closed.
	HasShrunk bool `json:"hasShrunk,omitempty"`
	// Runners holds the state of each online runner, by its pod's UID.
	Runners map[types.UID]RunnerState `json:"runners,omitempty"`
	// Jobs holds the address of each known job, by its pod's UID.
	Jobs map[types.UID]string `json:"jobs,omitempty"`
	// Warning tells of trouble that is yet to come.
	Warning string `json:"warning,omitempty"`
	// CommonLabels are those that the operator gives every runner.
	CommonLabels []string `json:"commonLabels,omitempty"`
}

// RecordName names a pool's ConfigMap.
func RecordName(pool runnerpod.Pool) string {
	return "paddock-pool-" + hash.Strings(12, pool.Kind, pool.Name)
}

// ReadRecord decodes a ConfigMap. One that is missing or damaged gives an empty record.
func ReadRecord(stored *corev1.ConfigMap) (record Record) {
	if stored == nil || json.Unmarshal([]byte(stored.Data[recordKey]), &record) != nil {
		return Record{}
	}
	return record
}

// StateOf is the state that a pod's own fields and the record give.
func (r Record) StateOf(pod *corev1.Pod) RunnerState {
	switch phase := runnerpod.PhaseOf(pod); {
	case phase == runnerpod.Over:
		return StateDraining
	case r.Runners[pod.UID] != "":
		return r.Runners[pod.UID]
	case phase != runnerpod.Gated:
		return StateStarting
	case r.Backoff.Reason != "" && r.Backoff.Reason == r.State.Reason:
		return StateBackingOff
	default:
		return StateParked
	}
}

// speaksFor reports whether the record is the last word on a runner, as it is from a restart to the first list.
func (r Record) speaksFor(pod *decide.Pod) bool {
	return pod.State == plan.Starting && pod.Sighting.At.IsZero() && r.Runners[pod.Object.UID] != ""
}

// stateAfter is StateOf for a pod that a pass has looked at.
func (r Record) stateAfter(pod *decide.Pod, outcome *decide.Outcome) RunnerState {
	switch {
	case r.speaksFor(pod):
		return r.Runners[pod.Object.UID]
	case pod.State == plan.Gated && outcome.IsBackingOff:
		return StateBackingOff
	case pod.State == plan.Gated:
		return StateParked
	case !pod.State.IsLive(), pod.Unwanted, outcome.IsDraining:
		return StateDraining
	case pod.State == plan.Idle:
		return StateIdle
	case pod.State == plan.Busy:
		return StateBusy
	default:
		return StateStarting
	}
}

// loadRecord restores the back-off when an owner is first seen, as after a restart.
func (p *pass) loadRecord(ctx context.Context) {
	m, owner := p.memory, p.spec.Owner
	if owner == nil || owner.GetUID() == m.owner.UID {
		return
	}
	kind, err := p.engine.Client.GroupVersionKindFor(owner)
	if err != nil {
		kind = owner.GetObjectKind().GroupVersionKind()
	}
	if kind.Kind != m.owner.Kind {
		metrics.ForgetPool(p.spec.Pool.Namespace, m.owner.Kind, p.spec.Pool.Name)
	}
	m.owner, m.record = *metav1.NewControllerRef(owner, kind), Record{}
	m.owner.BlockOwnerDeletion = nil // That would need rights over the owner, which may be of any kind.
	key := client.ObjectKey{Namespace: p.spec.Pool.Namespace, Name: RecordName(p.spec.Pool)}
	if stored, _ := controller.Get[corev1.ConfigMap](ctx, p.engine.Client, key); stored != nil &&
		metav1.IsControlledBy(stored, owner) {
		m.record = ReadRecord(stored)
	}
	m.core.Backoff, m.core.State, m.core.HasShrunk = m.record.Backoff, m.record.State, m.record.HasShrunk
	m.warning, m.warnedOf = m.record.Warning, m.record.Backoff.Hash
}

// saveRecord writes the start or the end of a back-off at once, and the rest at a leisurely pace.
func (p *pass) saveRecord(ctx context.Context, outcome *decide.Outcome) {
	m, settings := p.memory, p.engine.Settings
	next := Record{
		Backoff: m.core.Backoff, State: m.core.State, Runners: map[types.UID]RunnerState{},
		Jobs: map[types.UID]string{}, HasShrunk: m.core.HasShrunk, Warning: m.warning,
		CommonLabels: p.engine.Defaults.CommonLabels,
	}
	for _, pod := range outcome.Pods {
		if pod.State.IsOnline() || m.record.speaksFor(pod) {
			next.Runners[pod.Object.UID] = m.record.stateAfter(pod, outcome)
		}
		if pod.State == plan.Busy && len(next.Jobs) < maxRecordedLinks {
			next.Jobs[pod.Object.UID] = p.engine.JobLink(pod.RunnerName)
		}
	}
	maps.DeleteFunc(next.Jobs, func(_ types.UID, link string) bool { return link == "" })
	isUrgent := outcome.IsBackingOff != m.record.Backoff.Active(settings.Backoff) ||
		next.Backoff.Retries != m.record.Backoff.Retries
	switch wait := m.recordSaved.Add(min(settings.Patience, 5*time.Second)).Sub(p.now); {
	case !p.keepsRecord() || reflect.DeepEqual(next, m.record):
	case wait > 0 && !isUrgent:
		outcome.WakeWithin(wait)
	default:
		p.writeRecord(ctx, next)
	}
}

// keepsRecord is false where nothing can be created, or where this installation has no business to.
func (p *pass) keepsRecord() bool {
	return p.spec.Owner != nil && p.spec.Owner.GetDeletionTimestamp() == nil && !p.namespace.Terminating &&
		(p.namespace.OptedIn || p.memory.record.State.IsSet())
}

// writeRecord only logs a failure, which costs no runner anything.
func (p *pass) writeRecord(ctx context.Context, record Record) {
	data, _ := json.Marshal(record) // Plain data always encodes.
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.spec.Pool.Namespace, Name: RecordName(p.spec.Pool),
			Labels: map[string]string{
				v1alpha1.LabelInstallation: p.engine.Installation.Mark, v1alpha1.LabelState: RecordLabelValue,
			},
			OwnerReferences: []metav1.OwnerReference{p.memory.owner},
		},
		Data: map[string]string{recordKey: string(data)},
	}
	err := p.engine.Client.Update(ctx, stored)
	if apierrors.IsNotFound(err) {
		err = p.engine.Client.Create(ctx, stored)
	}
	if p.memory.recordSaved = p.now; err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The pool's record could not be saved")
	} else {
		p.memory.record = record
	}
}
