package direct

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
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/github/setmetrics"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/arc/takeover"
	"github.com/paddock/paddock/reconcile/demand/sets"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// setOwner is one reconcile of an AutoscalingRunnerSet. The object and its memory are nil if it is gone.
type setOwner struct {
	*Reconciler
	subject  owner.Subject
	name     types.NamespacedName
	set      *githubv1alpha1.AutoscalingRunnerSet
	memory   *memory
	findings v1alpha1.Findings
	arc      takeover.Progress

	// metrics is nil unless the set's messages are read.
	metrics *setmetrics.Set
	// pods belong to the cache.
	pods    []corev1.Pod
	desired int32
	// isDiscounted is true while the count leaves out jobs that GitHub has yet to drop.
	isDiscounted           bool
	isDissolved, isDrained bool
}

// isLeftToARC reports whether ARC may still be serving the object, so that Paddock must not touch it.
func (o *setOwner) isLeftToARC() bool { return o.set != nil && o.set.IsARCs() && !o.arc.HasBegun }

func (o *setOwner) isValid() bool { return len(o.findings.Errors) == 0 }

func (o *setOwner) holder() poolkey.Pool { return poolkey.Named(kind, o.name) }

// keepSet says what the object wants of its scale set, and reports false while that is not done.
func (o *setOwner) keepSet(ctx context.Context) (isSettled bool, err error) {
	wish := scaleset.Wish{Owner: o.holder(), Namespace: o.subject.Namespace}
	p := sets.Pool{Wish: wish, HasRunnersOfARC: !o.arc.IsOver()}
	if o.set != nil && o.set.DeletionTimestamp == nil {
		adapted := kinds.Of(o.set)
		p.Config, p.IsInvalid = adapted.Config, !o.isValid()
		p.Room = sets.RoomOf(adapted, o.Settings.Overflow(), time.Now())
		p.KnownID, _ = strconv.ParseInt(o.set.Annotations[githubv1alpha1.AnnotationSetID], 10, 64)
	}
	if !p.MayRun() {
		o.Metrics.Forget(o.name)
	} else if o.isValid() {
		o.metrics = o.Metrics.For(o.set)
		engine, key, metrics := o.Engine, o.subject.Group, o.metrics
		p.Notify = func() { engine.Wake(key) }
		p.Observe = func(message *github.Message) {
			metrics.Observe(message)
			engine.Wake(key) // One job may have taken another's place, with no change in the counts.
		}
	}
	isSettled, err = sets.Keep(ctx, o.Sets, p)
	o.isDissolved = isSettled && p.Config == nil && o.arc.IsOver()
	return isSettled, err
}

func (o *setOwner) Describe(ctx context.Context) pool.Spec {
	spec := pool.Spec{
		Group: o.subject.Group, IsSuspended: o.set.Spec.Suspend, TakesAnySlot: true,
		Problem: condition.FromFindings(o.findings),
	}
	if o.isValid() { // Otherwise the runners that exist are kept as they are.
		spec.Hash, spec.NewPod, spec.JITSecret = podtemplate.Hash(o.template()), o.newPod, o.jitSecret
	}
	hash := spec.Hash
	spec.Place = func(pod *corev1.Pod) plan.Pod {
		slot := runnerpod.Slot(pod)
		if !metav1.IsControlledBy(pod, o.set) {
			return plan.Pod{Slot: slot, Unwanted: true, Outdated: runnerpod.IsGated(&pod.Spec)}
		}
		return plan.Pod{Slot: slot, Outdated: hash != "" && pod.Labels[v1alpha1.LabelTemplateHash] != hash}
	}
	o.pods = o.subject.CachedPods(ctx)
	o.memory.see(o.pods)
	runners, onTrial := o.demand().Size()
	o.desired = runners + onTrial
	owner.Want(&spec, o.pods, o.desired)
	return spec
}

func (o *setOwner) demand() sets.Demand {
	d := sets.Demand{Set: o.Sets.Status(o.holder()), OfARC: o.arc.Runners}
	d.CannotStart = sets.CannotStart(&o.set.Status.PoolStatus, o.Settings.Overflow(), time.Now())
	isLive := make(map[string]bool, len(o.pods))
	for i := range o.pods {
		if phase := runnerpod.PhaseOf(&o.pods[i]); phase != runnerpod.Gated && phase != runnerpod.Over {
			isLive[o.pods[i].Annotations[v1alpha1.AnnotationRunnerName]] = true
			d.Live++
		}
	}
	// A pod that is set aside has another in its place. Counting it would grow an uncounted set in each pass.
	d.Live = max(d.Live-o.Last(o.subject.Group).Aside, 0)
	if d.Spare, d.Most = o.set.Spec.Bounds(); !o.isValid() {
		d.Spare, d.Most = 0, d.Live
	}
	d.Over = o.Sets.Discount(o.holder(),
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

func (o *setOwner) jitSecret(ctx context.Context) (secret *corev1.Secret, err error) {
	extra := ptr.Deref(o.set.Spec.EphemeralRunnerConfigSecretMetadata, githubv1alpha1.ResourceMeta{})
	secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: extra.Labels, Annotations: extra.Annotations}}
	secret.Data, err = credentials.ProxyVariables(ctx, o.Live, o.name.Namespace, o.set.Spec.Proxy)
	return secret, err
}

func (o *setOwner) Apply(ctx context.Context, report *decide.Report) error {
	if o.isDiscounted {
		report.WakeWithin(scaleset.CountLag)
	}
	if o.set.DeletionTimestamp != nil {
		if failure := o.Sets.DeletionFailure(o.holder()); failure != nil {
			report.State = condition.New(v1alpha1.ReasonGitHubUnavailable,
				"the scale set cannot be deleted, and is left at GitHub if that lasts for an hour: %v", failure)
		}
	}
	err := o.resize(ctx, report)
	return errors.Join(err, o.Publish(ctx, report))
}

// IsDrained waits for the set's deletion too, which may need a Secret that only the object still holds.
func (o *setOwner) IsDrained(_ context.Context, report *decide.Report) bool {
	o.isDrained = report.Size == 0 && (o.isDissolved || o.set.DeletionTimestamp == nil)
	return o.isDrained
}
