// Package pod ends runner pods: it deletes the finished ones, cleans up after
// their jobs, and frees the names of those whose node is lost.
package pod

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get,roleName=cluster

// Settings bound each wait.
type Settings struct {
	// LostNodeWait is how long past its grace period a pod is left for its kubelet to confirm.
	LostNodeWait time.Duration
	// CleanupRetry is the pause after a failed clean-up, and CleanupTimeout when it is given up.
	CleanupRetry, CleanupTimeout time.Duration
}

// Reconciler is the controller.
type Reconciler struct {
	// Engine gets to read an ended pod's log, and to record a job that the platform has killed, before the pod goes.
	*pool.Engine
	Cleanup Settings
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	isEnding := predicate.NewPredicateFuncs(func(object client.Object) bool {
		pod, _ := object.(*corev1.Pod)
		return r.Installation.Injected(pod) &&
			(runnerpod.PhaseOf(pod) == runnerpod.Over || runnerpod.IsEndRequested(pod))
	})
	return controller.New(manager, "pod").For(&corev1.Pod{}, builder.WithPredicates(isEnding)).Complete(r)
}

// Reconcile takes one pod a step towards being gone.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pod, err := controller.Get[corev1.Pod](ctx, r.Client, request.NamespacedName)
	switch {
	case pod == nil || !r.Installation.Injected(pod):
		return reconcile.Result{}, err
	case pod.DeletionTimestamp == nil && runnerpod.PhaseOf(pod) == runnerpod.Over:
		if wait := r.finalPhaseWait(pod); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
		if runnerpod.HasEnded(pod) {
			r.AwaitLastWords(ctx, pod)
		}
		r.Examiner.Examine(ctx, pod, history.Failure{})
		return reconcile.Result{},
			controller.Delete(ctx, r.Client, pod, runnerpod.ShortGrace(pod, r.Settings.RemovalGrace))
	case pod.DeletionTimestamp == nil && runnerpod.IsEndRequested(pod):
		r.Examiner.Examine(ctx, pod, history.Failure{Cause: history.Forced, Detail: fmt.Sprintf(
			"the annotation %s let a removal of pod %s go ahead", v1alpha1.AnnotationAllowDisruption, pod.Name)})
		return reconcile.Result{}, controller.Delete(ctx, r.Client, pod)
	case pod.DeletionTimestamp == nil:
		return reconcile.Result{}, nil
	case controllerutil.ContainsFinalizer(pod, v1alpha1.FinalizerJobObjects) &&
		(runnerpod.HasEnded(pod) || hasLeftNode(pod)):
		return r.cleanUp(ctx, pod)
	case !hasLeftNode(pod):
		return r.freeFromLostNode(ctx, pod)
	default:
		return reconcile.Result{}, nil
	}
}

// hasLeftNode reports whether only finalizers keep a deleted pod.
func hasLeftNode(pod *corev1.Pod) bool { return ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 }

// freeFromLostNode forces out a pod that no kubelet will confirm. Should the node
// come back, the old runner cannot clash with the new one, whose name at GitHub differs.
func (r *Reconciler) freeFromLostNode(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if wait := r.Cleanup.LostNodeWait - time.Since(pod.DeletionTimestamp.Time); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	node, err := controller.Get[corev1.Node](ctx, r.Live, client.ObjectKey{Name: pod.Spec.NodeName})
	if err != nil {
		return reconcile.Result{}, err
	}
	if node != nil && !runnerpod.IsNodeLost(node) {
		return reconcile.Result{RequeueAfter: r.Cleanup.LostNodeWait}, nil
	}
	r.Examiner.Examine(ctx, pod, history.Failure{Cause: history.NodeLost})
	r.warn(ctx, pod, v1alpha1.ReasonNodeLost,
		fmt.Sprintf("node %s has stopped reporting, so pod %s is removed by force", pod.Spec.NodeName, pod.Name))
	return reconcile.Result{}, controller.Delete(ctx, r.Client, pod, client.GracePeriodSeconds(0))
}

func (r *Reconciler) cleanUp(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	if pod.Spec.NodeName != "" {
		left, err := r.DeleteJobObjects(ctx, pod)
		switch {
		case err == nil && left == 0:
		case time.Since(pod.DeletionTimestamp.Time) > r.Cleanup.CleanupTimeout:
			r.warn(ctx, pod, v1alpha1.ReasonCleanupAbandoned, fmt.Sprintf(
				"the job's objects did not go within %s; find them with: kubectl -n %s get pods,jobs,secrets -l %s=%s",
				r.Cleanup.CleanupTimeout, pod.Namespace, v1alpha1.LabelRunnerPod, pod.Name))
		case err != nil:
			ctrl.LoggerFrom(ctx).Error(err, "The job's objects could not be deleted", "retryIn",
				r.Cleanup.CleanupRetry)
			return reconcile.Result{RequeueAfter: r.Cleanup.CleanupRetry}, nil
		default:
			return reconcile.Result{RequeueAfter: 500 * time.Millisecond}, nil
		}
	}
	return reconcile.Result{}, controller.RemoveFinalizers(ctx, r.Client, pod, v1alpha1.FinalizerJobObjects)
}

func (r *Reconciler) warn(ctx context.Context, pod *corev1.Pod, reason v1alpha1.Reason, message string) {
	ctrl.LoggerFrom(ctx).Info(message, "reason", reason)
	r.Events.Eventf(pod, nil, corev1.EventTypeWarning, string(reason), "Delete", "%s", message)
}

// finalPhaseWait is how much longer an ended pod is left to reach its final phase. A Job counts a pod that is
// deleted before then as failed, and the kubelet gives the sidecars the pod's whole grace period to stop.
func (r *Reconciler) finalPhaseWait(pod *corev1.Pod) time.Duration {
	owner := metav1.GetControllerOfNoCopy(pod)
	_, exit := runnerpod.Exit(pod)
	if owner == nil || owner.APIVersion != jobKind.GroupVersion().String() || owner.Kind != jobKind.Kind ||
		exit == nil || pod.Status.Phase != corev1.PodRunning || runnerpod.IsDisrupted(pod) {
		return 0
	}
	grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	limit := time.Duration(min(grace, int64(r.Cleanup.CleanupTimeout.Seconds())))*time.Second + r.Settings.RemovalGrace
	return max(time.Until(exit.FinishedAt.Add(limit)), 0)
}
