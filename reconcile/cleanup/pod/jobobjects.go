package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;delete

var (
	podKind    = corev1.SchemeGroupVersion.WithKind(v1alpha1.KindPod)
	secretKind = corev1.SchemeGroupVersion.WithKind("Secret")
	jobKind    = batchv1.SchemeGroupVersion.WithKind("Job")
)

// DeleteJobObjects deletes what the container hooks made for an ended runner, and returns how many
// objects it found. A pod that is still there LostNodeWait after its grace period is removed by force.
func (r *Reconciler) DeleteJobObjects(ctx context.Context, runner *corev1.Pod) (int, error) {
	objects, listErr := findJobObjects(ctx, r.Live, runner)
	if len(objects) == 0 {
		return 0, listErr
	}
	// The label holds only a name. Had the cache been behind, these could belong to the next runner of that name.
	current, err := controller.Get[corev1.Pod](ctx, r.Live, client.ObjectKeyFromObject(runner))
	if err != nil || current != nil && current.UID != runner.UID {
		return 0, err
	}
	// Pods go first. Once its Job is deleted, the garbage collector gives a step's pod its whole grace period.
	err = listErr
	isInTheWay := poolkey.GroupOf(runner).ReusesNames()
	for _, pods := range []bool{true, false} {
		err = errors.Join(err, controller.Each(objects, func(object metav1.PartialObjectMetadata) error {
			if (object.Kind == podKind.Kind) != pods {
				return nil
			}
			return r.deleteJobObject(ctx, &object, isInTheWay)
		}))
	}
	return len(objects), err
}

func findJobObjects(
	ctx context.Context, live client.Reader, runner *corev1.Pod,
) (objects []metav1.PartialObjectMetadata, err error) {
	find := func(kind schema.GroupVersionKind, label, value string) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if listErr := live.List(ctx, list, client.InNamespace(runner.Namespace),
			client.MatchingLabels{label: value}); listErr != nil {
			err = errors.Join(err, fmt.Errorf("list the job's %ss: %w", kind.Kind, listErr))
		}
		for _, object := range list.Items {
			object.SetGroupVersionKind(kind)
			objects = append(objects, object)
		}
	}
	find(jobKind, v1alpha1.LabelRunnerPod, runner.Name)
	// A step's pod holds the work claim, and has the label only if admission saw its Job.
	for _, job := range slices.Clone(objects) {
		find(podKind, batchv1.ControllerUidLabel, string(job.UID))
	}
	find(podKind, v1alpha1.LabelRunnerPod, runner.Name)
	find(secretKind, v1alpha1.LabelRunnerPod, runner.Name)
	return objects, err
}

func (r *Reconciler) deleteJobObject(ctx context.Context, object *metav1.PartialObjectMetadata, isInTheWay bool) error {
	isPod, isDeleted := object.Kind == podKind.Kind, object.DeletionTimestamp != nil
	switch {
	case isPod && isDeleted && time.Since(object.DeletionTimestamp.Time) > r.Cleanup.LostNodeWait:
		return controller.Delete(ctx, r.Client, object, client.GracePeriodSeconds(0))
	case isPod && isInTheWay && (!isDeleted || time.Until(object.DeletionTimestamp.Time) > time.Second):
		// A job container idles in a process that ignores SIGTERM.
		return controller.Delete(ctx, r.Client, object, client.GracePeriodSeconds(1))
	case isDeleted:
		return nil
	case object.Kind == jobKind.Kind:
		// By default its pod would be orphaned, and could no longer be found.
		return controller.Delete(ctx, r.Client, object, client.PropagationPolicy(metav1.DeletePropagationForeground))
	default:
		return controller.Delete(ctx, r.Client, object)
	}
}
