package direct

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// newPod has the name under which the slot's pod has been tried, so that a dry run is refused in the same words.
func (o *setOwner) newPod(slot int) *corev1.Pod {
	pod := podtemplate.AutoscalingSetPod(o.set, o.template(), slot)
	pod.Name = cmp.Or(o.memory.next[slot].name, pod.Name)
	return pod
}

// resize makes the pods of the wanted slots, and deletes the gated ones of the others. The pool removes all the rest.
func (o *setOwner) resize(ctx context.Context, report *decide.Report) (err error) {
	var surplus []*corev1.Pod
	present := make(map[int]bool, len(o.pods))
	for i := range o.pods {
		pod := &o.pods[i]
		slot := runnerpod.Slot(pod)
		present[slot] = true
		_, isWanted := slices.BinarySearch(report.Wanted, slot)
		if !isWanted && runnerpod.PhaseOf(pod) == runnerpod.Gated {
			surplus = append(surplus, pod)
		}
	}
	if o.isValid() {
		err = o.makePods(ctx, report, present)
	}
	return errors.Join(err, controller.DeleteGated(ctx, o.Client, surplus...)) // Each deletion brings another pass.
}

func (o *setOwner) makePods(ctx context.Context, report *decide.Report, present map[int]bool) error {
	m, group := &o.memory.maker, o.subject.Group
	isMissing := func(slot int) bool { return !present[slot] }
	if !m.hasInherited && slices.ContainsFunc(report.Wanted, isMissing) {
		if err := o.inherit(ctx); err != nil {
			return err
		}
	}
	slots := m.choose(report.Wanted, present, time.Now())
	if len(slots) == 0 {
		o.Refusals.Leave(group)
	}
	template := o.template()
	newName := func() string { return o.Installation.NewPodName(group.Namespace, podtemplate.PodStem(o.set)) }
	m.create(slots, time.Now(), newName, func(slot int, name string) error {
		return o.Refusals.Try(group, group, func() error {
			pod := podtemplate.AutoscalingSetPod(o.set, template, slot)
			pod.Name = name
			return o.Client.Create(ctx, pod)
		})
	})
	if m.onTheirWay(time.Now()) > 0 {
		report.WakeWithin(cacheLag)
	}
	// The pool finds this out by itself, but only once a pod has long been missing.
	if err := o.Refusals.Lasting(group); err != nil && !report.State.Reason.NeedsAction() {
		report.State = pool.Refusal(err)
	}
	return nil
}

// inherit comes before a leader's first pod for the set. It finds those that the cache does not show in the set yet:
// an earlier leader's newest, and those that an earlier object of this name was orphaned of.
func (o *setOwner) inherit(ctx context.Context) error {
	var (
		live    metav1.PartialObjectMetadataList
		orphans []client.Object
	)
	live.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	if err := o.Live.List(ctx, &live, client.InNamespace(o.name.Namespace), client.MatchingLabels{
		v1alpha1.LabelRunner: "true", githubv1alpha1.LabelSetName: o.template().Labels[githubv1alpha1.LabelSetName],
	}); err != nil {
		return fmt.Errorf("list the set's pods: %w", err)
	}
	for i := range live.Items {
		if pod := &live.Items[i]; owner.IsOrphan(pod) {
			if config := runnerpod.Config(pod.Annotations); config != nil && config.HasOwnTemplate() {
				pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(v1alpha1.KindPod))
				orphans = append(orphans, pod)
			}
		}
	}
	// One that is left stays a bare pod until its runner ends, which is no reason to keep jobs waiting.
	if err := owner.Adopt(ctx, o.Engine, o.set, orphans...); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "An orphaned pod could not be adopted")
	}
	m := &o.memory.maker
	for i := range live.Items {
		if pod := &live.Items[i]; metav1.IsControlledBy(pod, o.set) && pod.DeletionTimestamp == nil {
			m.expect(runnerpod.Slot(pod), nextPod{pod.Name, time.Now()})
		}
	}
	m.see(o.pods)
	m.hasInherited = true
	return nil
}
