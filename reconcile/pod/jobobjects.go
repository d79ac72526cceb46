package pod

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;delete

// DeleteJobObjects deletes what the container hooks made for an ended runner, and returns how many
// objects it found. A job pod that is still there forceAfter its grace period is removed by force.
func DeleteJobObjects(ctx context.Context, writer client.Writer, live client.Reader, runner *corev1.Pod, forceAfter time.Duration) (int, error) {
	kinds := []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind(v1alpha1.KindPod),
		corev1.SchemeGroupVersion.WithKind("Secret"),
		batchv1.SchemeGroupVersion.WithKind("Job"),
	}
	var found atomic.Int64
	err := controller.Each(kinds, func(kind schema.GroupVersionKind) error {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := live.List(ctx, list, client.InNamespace(runner.Namespace), client.MatchingLabels{v1alpha1.LabelRunnerPod: runner.Name}); err != nil {
			return fmt.Errorf("list the job's %ss: %w", kind.Kind, err)
		}
		if len(list.Items) == 0 {
			return nil
		}
		// The label holds only a name. Had the cache been behind, these could belong to the next runner of that name.
		current, err := controller.Get[corev1.Pod](ctx, live, client.ObjectKeyFromObject(runner))
		if err != nil || current != nil && current.UID != runner.UID {
			return err
		}
		found.Add(int64(len(list.Items)))
		return controller.Each(list.Items, func(object metav1.PartialObjectMetadata) error {
			object.SetGroupVersionKind(kind)
			return deleteJobObject(ctx, writer, &object, forceAfter)
		})
	})
	return int(found.Load()), err
}

func deleteJobObject(ctx context.Context, writer client.Writer, object *metav1.PartialObjectMetadata, forceAfter time.Duration) error {
	isPod := object.Kind == v1alpha1.KindPod
	switch {
	case object.DeletionTimestamp == nil && isPod:
		// A job container idles in a process that ignores SIGTERM.
		return controller.Delete(ctx, writer, object, client.GracePeriodSeconds(1))
	case object.DeletionTimestamp == nil && object.Kind == "Job":
		// By default a Job's pod is orphaned. It has no label to find it by, and it holds the work claim.
		return controller.Delete(ctx, writer, object, client.PropagationPolicy(metav1.DeletePropagationForeground))
	case object.DeletionTimestamp == nil:
		return controller.Delete(ctx, writer, object)
	case isPod && time.Since(object.DeletionTimestamp.Time) > forceAfter:
		return controller.Delete(ctx, writer, object, client.GracePeriodSeconds(0))
	default:
		return nil
	}
}
