package pool

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update;delete

// maxRecordedLinks keeps the largest pool's record within a ConfigMap.
const maxRecordedLinks = 2000

// speaksFor reports whether the record is the last word on a runner, as it is from a restart to the first list.
func speaksFor(r record.Record, pod *decide.Pod) bool {
	return pod.State == plan.Starting && pod.Sighting.At.IsZero() && r.Runners[pod.Object.UID] != ""
}

// stateAfter is StateOf for a pod that a pass has looked at.
func stateAfter(r record.Record, pod *decide.Pod, outcome *decide.Outcome) record.RunnerState {
	switch {
	case speaksFor(r, pod):
		return r.Runners[pod.Object.UID]
	case pod.State == plan.Gated && outcome.IsBackingOff:
		return record.StateBackingOff
	case pod.State == plan.Gated:
		return record.StateParked
	case !pod.State.IsLive(), pod.Unwanted, outcome.IsDraining:
		return record.StateDraining
	case pod.State == plan.Idle:
		return record.StateIdle
	case pod.State == plan.Busy:
		return record.StateBusy
	default:
		return record.StateStarting
	}
}

func (p *pass) recordName() client.ObjectKey {
	return client.ObjectKey{Namespace: p.spec.Group.Namespace, Name: record.Name(p.spec.Group)}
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
		metrics.ForgetPool(p.spec.Group.Namespace, m.owner.Kind, p.spec.Group.Name)
	}
	m.owner, m.record = *metav1.NewControllerRef(owner, kind), record.Record{}
	m.owner.BlockOwnerDeletion = nil // That would need rights over the owner, which may be of any kind.
	if stored, _ := controller.Get[corev1.ConfigMap](ctx, p.engine.Client, p.recordName()); stored != nil &&
		metav1.IsControlledBy(stored, owner) {
		m.record = record.Read(stored)
	}
	m.core.Backoff, m.core.State, m.core.HasShrunk = m.record.Backoff, m.record.State, m.record.HasShrunk
	m.lack = m.record.Lack
	m.agent = agentMemory{
		Agent: m.record.Agent, hash: m.record.Backoff.Hash, warning: m.record.Warning, exported: m.agent.exported,
	}
}

// saveRecord writes the start or the end of a back-off at once, and the rest at a leisurely pace. That a ready group
// is no longer served cannot wait either, since it may get no later pass.
func (p *pass) saveRecord(ctx context.Context, outcome *decide.Outcome) {
	m, settings := p.memory, p.engine.Settings
	next := record.Record{
		Backoff: m.core.Backoff, State: m.core.State, Runners: map[types.UID]record.RunnerState{},
		Jobs: map[types.UID]string{}, HasShrunk: m.core.HasShrunk, Warning: m.agent.warning, Lack: m.lack,
		Agent: m.agent.Agent, MaxRunners: p.namespace.MaxRunners, CommonLabels: p.engine.Defaults.CommonLabels,
		NodeSelector: p.engine.Defaults.Pod.NodeSelector, Size: p.sizeDefinition(), OnlyGroup: p.namespace.OnlyGroup,
		GitHub: p.github(),
	}
	for _, pod := range outcome.Pods {
		if pod.State.IsOnline() || speaksFor(m.record, pod) {
			next.Runners[pod.Object.UID] = stateAfter(m.record, pod, outcome)
		}
		if pod.State == plan.Busy && len(next.Jobs) < maxRecordedLinks {
			next.Jobs[pod.Object.UID] = p.engine.Demand.Link(pod.RunnerName)
		}
	}
	maps.DeleteFunc(next.Jobs, func(_ types.UID, link string) bool { return link == "" })
	isUrgent := outcome.IsBackingOff != m.record.Backoff.Active(settings.Backoff) ||
		next.Backoff.Retries != m.record.Backoff.Retries || !p.namespace.OptedIn && m.record.State.IsReady()
	switch wait := m.recordSaved.Add(settings.Record()).Sub(p.now); {
	case !p.keepsRecord() || reflect.DeepEqual(next, m.record):
	case wait > 0 && !isUrgent:
		outcome.WakeWithin(wait)
	default:
		p.writeRecord(ctx, next)
	}
}

// github stays as it was recorded while no credential has been read, and while any pod still belongs to it.
func (p *pass) github() string {
	var hosts []string
	for _, list := range p.lists {
		if host := list.Host(); host != "" {
			hosts = append(hosts, host)
		}
	}
	if recorded := p.memory.record.GitHub; len(hosts) == 0 || slices.Contains(hosts, recorded) {
		return recorded
	}
	return slices.Min(hosts)
}

// sizeDefinition is empty unless the owner names a size that is known.
func (p *pass) sizeDefinition() string {
	pool := kinds.Of(p.spec.Owner)
	if pool == nil || pool.Config == nil {
		return ""
	}
	size, isKnown := p.engine.Defaults.Sizes[pool.Config.Size]
	if !isKnown {
		return ""
	}
	text, _ := json.Marshal(sizes.Catalog{pool.Config.Size: size}) // Plain data always encodes.
	return string(text)
}

// keepsRecord is false where nothing can be created, or where this installation has no business to.
func (p *pass) keepsRecord() bool {
	return p.spec.Owner != nil && p.spec.Owner.GetDeletionTimestamp() == nil && !p.namespace.Terminating &&
		(p.namespace.OptedIn || p.memory.record.State.IsSet())
}

// writeRecord only logs a failure, which costs no runner anything.
func (p *pass) writeRecord(ctx context.Context, next record.Record) {
	stored := record.Format.New(p.recordName(), p.engine.Installation.Mark, next, p.memory.owner)
	err := state.Overwrite(ctx, p.engine.Client, stored)
	if p.memory.recordSaved = p.now; err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The pool's record could not be saved")
	} else {
		p.memory.record = next
	}
}
