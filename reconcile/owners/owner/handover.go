package owner

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// An object's AnnotationServedBy holds the mark of the installation that serves it. When the namespace asks
// for another, that one writes its own mark, if it exists. Until then the first goes through these values.
const (
	// stoppedSuffix follows the mark once the status says why the installation has stopped.
	stoppedSuffix = "/stopped"
	// servedByNobody is left when it has lifted the finalizer.
	servedByNobody = "none"
)

// Hold gives an object the finalizer, and the installation's mark. It reports whether that is a change.
func Hold(object client.Object, installation runnerpod.Installation) (changed bool) {
	changed = object.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(object, v1alpha1.FinalizerDrain)
	return setServedBy(object, installation.Mark) || changed
}

func setServedBy(object client.Object, value string) (changed bool) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	changed, annotations[v1alpha1.AnnotationServedBy] = annotations[v1alpha1.AnnotationServedBy] != value, value
	object.SetAnnotations(annotations)
	return changed
}

// duties are what an installation owes to an object in a namespace that asks for another.
type duties struct {
	// announces is the first report, and reports any. lifts is due once no pod can have a job.
	announces, reports, lifts bool
}

// dutiesOf has no step repeated after another installation has undone it, since the first release, which
// writes no mark, may be the one that now serves the object. It is also why an object may have no mark.
func dutiesOf(servedBy, mark string, isDeleted, saysNotOptedIn bool) duties {
	switch servedBy {
	case mark:
		return duties{announces: true, reports: true, lifts: true}
	case mark + stoppedSuffix:
		return duties{reports: saysNotOptedIn, lifts: true}
	case "", servedByNobody:
		return duties{reports: saysNotOptedIn, lifts: isDeleted}
	default:
		return duties{}
	}
}

// letGo does those duties. The report is of this installation's own pods, which drain.
func (s Subject) letGo(ctx context.Context, object client.Object, owner Owner, report *decide.Report) error {
	mark, ready := s.Installation.Mark, meta.FindStatusCondition(kinds.Of(object).Conditions, v1alpha1.ConditionReady)
	due := dutiesOf(s.servedBy(ctx, object), mark, object.GetDeletionTimestamp() != nil,
		ready != nil && ready.Reason == string(v1alpha1.ReasonNotOptedIn))
	if due.reports {
		report.State = condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: s.Namespace.OptInHint}
		if err := owner.Publish(ctx, report); err != nil {
			return err
		}
	}
	// These patches fail if that status was lost to a conflict, or if another installation has come meanwhile.
	if due.announces {
		err := controller.PatchMetadata(ctx, s.Client, object, func() bool {
			return setServedBy(object, mark+stoppedSuffix)
		})
		if err != nil {
			return controller.IgnoreStale(err)
		}
		if !s.HasParent() {
			s.Announce(object)
		}
	}
	if !due.lifts {
		return nil
	}
	if err := s.countOthers(ctx, report); err != nil || !owner.IsDrained(ctx, report) {
		return err
	}
	return controller.IgnoreStale(controller.PatchMetadata(ctx, s.Client, object, func() bool {
		setServedBy(object, servedByNobody)
		return controllerutil.RemoveFinalizer(object, v1alpha1.FinalizerDrain)
	}))
}

// Announce gives the reason why this installation has stopped serving an object, as an event.
func (s Subject) Announce(object client.Object) {
	if !s.Namespace.Terminating {
		s.Events.Eventf(object, nil, corev1.EventTypeWarning, string(v1alpha1.ReasonNotOptedIn), "Reconcile",
			"%s", s.Namespace.OptInHint)
	}
}

// servedBy reads an object's mark. For one that has none the pool's record tells: only our own are in the cache.
func (s Subject) servedBy(ctx context.Context, object client.Object) string {
	if value := object.GetAnnotations()[v1alpha1.AnnotationServedBy]; value != "" ||
		!controllerutil.ContainsFinalizer(object, v1alpha1.FinalizerDrain) {
		return value
	}
	key := client.ObjectKey{Namespace: s.Group.Namespace, Name: record.Name(cmp.Or(s.Parent, s.Group))}
	if record, _ := controller.Get[corev1.ConfigMap](ctx, s.Client, key); record != nil {
		return record.Labels[v1alpha1.LabelInstallation]
	}
	return ""
}

// countOthers has the report's size cover the pods of other installations too, whose jobs the finalizer also protects.
func (s Subject) countOthers(ctx context.Context, report *decide.Report) error {
	pods, err := s.Pods(ctx, s.Group)
	for i := range pods {
		if IsUngated(&pods[i]) {
			report.Size = max(report.Size, 1)
		}
	}
	return err
}

// IsUngated reports whether the pod has left its gate and is not over, so that only its pool may remove it.
func IsUngated(pod *corev1.Pod) bool {
	return pod != nil && runnerpod.PhaseOf(pod) != runnerpod.Gated && runnerpod.PhaseOf(pod) != runnerpod.Over
}
