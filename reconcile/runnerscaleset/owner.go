package runnerscaleset

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/internal/setmetrics"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/owner"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/pool"
)

// setOwner is one reconcile of an AutoscalingRunnerSet. The object and its memory are nil if it is gone.
type setOwner struct {
	*Reconciler
	name      types.NamespacedName
	namespace policy.Namespace
	set       *githubv1alpha1.AutoscalingRunnerSet
	memory    *memory
	findings  v1alpha1.Findings
	arc       progress

	// metrics is nil unless the set's queue is read.
	metrics *setmetrics.Set
	// pods belong to the cache.
	pods    []corev1.Pod
	desired int32
	// isDiscounted is true while the count leaves out jobs that GitHub has yet to drop.
	isDiscounted           bool
	isDissolved, isDrained bool
}

// isLeftToARC reports whether ARC may still be serving the object, so that Paddock must not touch it.
func (o *setOwner) isLeftToARC() bool { return o.set != nil && o.set.IsARCs() && !o.arc.hasBegun }

func (o *setOwner) isValid() bool { return len(o.findings.Errors) == 0 }

func (o *setOwner) claimant() scaleset.Owner { return scaleset.OwnerOf(kind, o.name) }

func (o *setOwner) cannotStart() bool {
	return scaleset.CannotStart(&o.set.Status.PoolStatus, o.StallAfter, time.Now())
}

// keepSet tells the keeper of scale sets what the object wants, and reports false while that is not done.
func (o *setOwner) keepSet(ctx context.Context) (isSettled bool, err error) {
	switch {
	case o.set == nil || o.set.DeletionTimestamp != nil:
		if o.Metrics.Forget(o.name); !o.arc.isOver() { // ARC's runners may have jobs in the set.
			return o.Sets.Drop(o.claimant()), nil
		}
		o.isDissolved, err = o.Sets.Dissolve(ctx, o.claimant())
		return o.isDissolved, err
	case !o.namespace.OptedIn || o.namespace.Terminating || len(o.findings.Denials) > 0:
		o.Metrics.Forget(o.name)
		return o.Sets.Drop(o.claimant()), nil // The set stays, with its id, for when the object may run again.
	case !o.isValid():
		return o.Sets.Drop(o.claimant()), nil // No pod could be made for a job.
	}
	o.metrics = o.Metrics.For(o.set)
	_, most := o.set.Spec.Bounds()
	knownID, _ := strconv.ParseInt(o.set.Annotations[githubv1alpha1.AnnotationSetID], 10, 64)
	engine, key, metrics := o.Engine, poolOf(o.name), o.metrics
	o.Sets.Keep(o.claimant(), scaleset.Wish{
		Config: o.set.Config(), Policy: o.namespace.Policy, KnownID: max(knownID, 0),
		Capacity: scaleset.Pool{
			Most: most, Cap: o.namespace.MaxRunners, IsSuspended: o.set.Spec.Suspend, CannotStart: o.cannotStart(),
			Available: o.set.Status.AvailableReplicas,
		}.Capacity(),
		Notify: func() { engine.Wake(key) },
		Observe: func(message *github.Message) {
			metrics.Observe(message)
			engine.Wake(key) // One job may have taken another's place, with no change in the counts.
		},
	})
	return o.Sets.Prune(ctx, o.claimant())
}

func (o *setOwner) Describe(ctx context.Context) pool.Spec {
	spec := pool.Spec{
		Pool: poolOf(o.name), Owner: o.set, IsSuspended: o.set.Spec.Suspend, TakesAnySlot: true,
		Problem:  condition.FromFindings(o.findings),
		WasReady: condition.Get(o.set.Status.Conditions, o.set.Generation).IsReady(),
	}
	if o.isValid() { // Otherwise the runners that exist are kept as they are.
		spec.Hash, spec.NewPod, spec.JITSecret = podtemplate.Hash(o.template()), o.newPod, o.jitSecret
	}
	hash := spec.Hash
	spec.Place = func(pod *corev1.Pod) plan.Pod {
		slot, _ := runnerpod.Ordinal(pod.Name)
		if !metav1.IsControlledBy(pod, o.set) {
			return plan.Pod{Slot: slot, Unwanted: true, Outdated: runnerpod.IsGated(&pod.Spec)}
		}
		return plan.Pod{Slot: slot, Outdated: hash != "" && pod.Labels[v1alpha1.LabelTemplateHash] != hash}
	}
	// Should this fail, the pass lists them again, and fails before it plans anything.
	o.pods, _ = o.Pods(ctx, spec.Pool)
	o.desired = size(o.demand())
	owner.WantOf(&spec, o.pods, o.desired)
	return spec
}

func (o *setOwner) demand() demand {
	d := demand{Set: o.Sets.Status(o.claimant()), CannotStart: o.cannotStart(), OfARC: o.arc.runners}
	isLive := make(map[string]bool, len(o.pods))
	for i := range o.pods {
		if phase := runnerpod.PhaseOf(&o.pods[i]); phase != runnerpod.Gated && phase != runnerpod.Over {
			isLive[o.pods[i].Annotations[v1alpha1.AnnotationRunnerName]] = true
			d.Live++
		}
	}
	if d.Spare, d.Most = o.set.Spec.Bounds(); !o.isValid() {
		d.Spare, d.Most = 0, d.Live
	}
	d.Over = o.Sets.Discount(o.claimant(),
		func(name string) bool { return isLive[name] || !o.Installation.Named(name) })
	o.isDiscounted = d.Over > 0
	return d
}

// template is built once for each generation, and for each change of the object's labels.
func (o *setOwner) template() *corev1.PodTemplateSpec {
	if m := o.memory; m.generation != o.set.Generation || !maps.Equal(m.labels, o.set.Labels) {
		m.generation, m.labels = o.set.Generation, o.set.Labels
		m.template = podtemplate.ForAutoscalingSet(o.set, o.Defaults)
	}
	return o.memory.template
}

func (o *setOwner) newPod(slot int) *corev1.Pod {
	return podtemplate.AutoscalingSetPod(o.set, o.template(), slot)
}

func (o *setOwner) jitSecret(ctx context.Context) (secret *corev1.Secret, err error) {
	extra := ptr.Deref(o.set.Spec.EphemeralRunnerConfigSecretMetadata, githubv1alpha1.ResourceMeta{})
	secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: extra.Labels, Annotations: extra.Annotations}}
	secret.Data, err = credentials.ProxyVariables(ctx, o.Live, o.name.Namespace, o.set.Spec.Proxy)
	return secret, err
}

func (o *setOwner) Apply(ctx context.Context, report *pool.Report) error {
	if o.isDiscounted {
		report.WakeWithin(scaleset.CountLag)
	}
	if o.set.DeletionTimestamp != nil {
		if failure := o.Sets.DeletionFailure(ctx, o.claimant()); failure != nil {
			report.State = condition.New(v1alpha1.ReasonGitHubUnavailable,
				"the scale set cannot be deleted, and is left at GitHub if that lasts for an hour: %v", failure)
		}
	}
	err := o.resize(ctx, report)
	return errors.Join(err, o.Publish(ctx, report))
}

func (o *setOwner) Conditions() []metav1.Condition { return o.set.Status.Conditions }

// IsDrained waits for the set's deletion too, which may need a Secret that only the object still holds.
func (o *setOwner) IsDrained(_ context.Context, report *pool.Report) bool {
	o.isDrained = report.Size == 0 && (o.isDissolved || o.set.DeletionTimestamp == nil)
	return o.isDrained
}
