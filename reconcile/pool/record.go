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
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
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
	// Runners holds the state of each online runner, by its pod's UID.
	Runners map[types.UID]RunnerState `json:"runners,omitempty"`
	// Jobs holds the address of each known job, by its pod's UID.
	Jobs map[types.UID]string `json:"jobs,omitempty"`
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
	switch state, online := r.Runners[pod.UID]; {
	case pod.DeletionTimestamp != nil || runnerpod.HasEnded(pod) || runnerpod.IsUnregistered(pod):
		return StateDraining
	case online:
		return state
	case !runnerpod.IsGated(&pod.Spec):
		return StateStarting
	case r.Backoff.Reason != "" && r.Backoff.Reason == r.State.Reason:
		return StateBackingOff
	default:
		return StateParked
	}
}

func (p *pass) runnerState(m *member) RunnerState {
	switch {
	case m.State == plan.Gated && p.memory.backoff.Active(p.Settings.Backoff):
		return StateBackingOff
	case m.State == plan.Gated:
		return StateParked
	case !m.State.IsLive(), m.Unwanted, p.draining:
		return StateDraining
	case m.State == plan.Idle:
		return StateIdle
	case m.State == plan.Busy:
		return StateBusy
	default:
		return StateStarting
	}
}

func (p *pass) storedRecord(ctx context.Context) (*corev1.ConfigMap, error) {
	return controller.Get[corev1.ConfigMap](ctx, p.Client, client.ObjectKey{Namespace: p.Pool.Namespace, Name: RecordName(p.Pool)})
}

// loadRecord restores the back-off after a restart, and drops all judgement of a spec that has changed.
func (p *pass) loadRecord(ctx context.Context) {
	m := p.memory
	if p.Owner == nil {
		return
	}
	if kind := p.ownerReference().Kind; kind != m.kind {
		metrics.ForgetPool(p.Pool.Namespace, m.kind, p.Pool.Name)
		m.kind = kind
	}
	if m.owner != p.Owner.GetUID() {
		m.owner, m.record = p.Owner.GetUID(), Record{}
		if stored, err := p.storedRecord(ctx); err == nil && stored != nil && metav1.IsControlledBy(stored, p.Owner) {
			m.record = ReadRecord(stored)
		}
		m.backoff, m.lastState = m.record.Backoff, m.record.State
	}
	if m.backoff.Hash != p.Hash {
		m.backoff, m.unjudged, m.unseenEnds, m.newRunnerWorks = plan.Backoff{Hash: p.Hash}, nil, 0, false
		m.lastOnline, m.lastWork, m.lastWords = time.Time{}, time.Time{}, podlog.Words{}
		clear(m.proven)
	}
}

func (p *pass) ownerReference() metav1.OwnerReference {
	kind, err := p.Client.GroupVersionKindFor(p.Owner)
	if err != nil {
		kind = p.Owner.GetObjectKind().GroupVersionKind()
	}
	return metav1.OwnerReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: p.Owner.GetName(), UID: p.Owner.GetUID(), Controller: new(true),
	}
}

// saveRecord writes a changed back-off at once, and the rest at a leisurely pace. A failure costs no runner anything.
func (p *pass) saveRecord(ctx context.Context) {
	m := p.memory
	if p.Owner == nil || p.Owner.GetDeletionTimestamp() != nil || p.namespace.Terminating || !p.namespace.OptedIn && m.record.State == (condition.State{}) {
		return
	}
	next := p.currentRecord()
	if reflect.DeepEqual(next, m.record) {
		return
	}
	urgent := m.backoff.Active(p.Settings.Backoff) != m.record.Backoff.Active(p.Settings.Backoff) || m.backoff.Retries != m.record.Backoff.Retries
	if !urgent && !p.hasLasted(m.recordSaved, min(p.Settings.Patience, 5*time.Second)) {
		return
	}
	m.recordSaved = p.now
	if err := p.writeRecord(ctx, next); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The pool's record could not be saved")
		return
	}
	m.record = next
}

func (p *pass) currentRecord() Record {
	record := Record{Backoff: p.memory.backoff, State: p.memory.lastState, Runners: map[types.UID]RunnerState{}, Jobs: map[types.UID]string{}}
	for _, m := range p.pods {
		if m.State.IsOnline() {
			record.Runners[m.pod.UID] = p.runnerState(m)
		}
		if m.State == plan.Busy && len(record.Jobs) < maxRecordedLinks {
			record.Jobs[m.pod.UID] = p.JobLink(m.runnerName)
		}
	}
	maps.DeleteFunc(record.Jobs, func(_ types.UID, link string) bool { return link == "" })
	return record
}

func (p *pass) writeRecord(ctx context.Context, record Record) error {
	data, _ := json.Marshal(record) // Plain data always encodes.
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.Pool.Namespace, Name: RecordName(p.Pool),
			Labels:          map[string]string{v1alpha1.LabelInstallation: p.Installation.Mark, v1alpha1.LabelState: RecordLabelValue},
			OwnerReferences: []metav1.OwnerReference{p.ownerReference()},
		},
		Data: map[string]string{recordKey: string(data)},
	}
	err := p.Client.Update(ctx, stored)
	if apierrors.IsNotFound(err) {
		err = p.Client.Create(ctx, stored)
	}
	return err
}
