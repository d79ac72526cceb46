package pod

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

func TestWhenAnEndedPodIsDeleted(t *testing.T) {
	disrupted := []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
	for about, c := range map[string]struct {
		owner     string
		status    corev1.PodStatus
		hasExited bool
		grace     int64
		after     time.Duration
	}{
		"a Job's waits for its sidecars":  {"Job", corev1.PodStatus{Phase: corev1.PodRunning}, true, 30, 40 * time.Second},
		"within a limit":                  {"Job", corev1.PodStatus{Phase: corev1.PodRunning}, true, 1 << 62, 310 * time.Second},
		"a Job's in its final phase":      {"Job", corev1.PodStatus{Phase: corev1.PodSucceeded}, true, 30, 0},
		"another owner's":                 {"StatefulSet", corev1.PodStatus{Phase: corev1.PodRunning}, true, 30, 0},
		"refused by its node":             {"Job", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"}, false, 30, 0},
		"evicted":                         {"Job", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}, false, 30, 0},
		"stopped as its node shuts down":  {"Job", corev1.PodStatus{Phase: corev1.PodRunning, Conditions: disrupted}, true, 30, 0},
		"a set's, refused by a full node": {"StatefulSet", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu"}, false, 30, 0},
	} {
		t.Run(about, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pod := &corev1.Pod{Status: c.status, Spec: corev1.PodSpec{NodeName: "node", TerminationGracePeriodSeconds: &c.grace}}
				pod.Namespace, pod.Name, pod.Labels = "team", "pod", map[string]string{v1alpha1.LabelInstallation: "mark"}
				apiVersion := map[string]string{"Job": "batch/v1", "StatefulSet": "apps/v1"}[c.owner]
				pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: c.owner, Name: "owner", Controller: new(true)}}
				if c.hasExited {
					exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}}
					pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: v1alpha1.ContainerRunner, State: exit}}
				}
				cluster, start := fake.NewClientBuilder().WithObjects(pod).Build(), time.Now()
				r := &Reconciler{
					Engine:  &pool.Engine{Client: cluster, Installation: runnerpod.Installation{Mark: "mark"}},
					Cleanup: Settings{CleanupTimeout: 5 * time.Minute},
				}
				r.Settings.RemovalGrace = 10 * time.Second
				for range 2 {
					result, err := r.Reconcile(t.Context(), controller.Request("team", "pod"))
					require.NoError(t, err)
					time.Sleep(result.RequeueAfter)
				}
				left, err := controller.Get[corev1.Pod](t.Context(), cluster, client.ObjectKeyFromObject(pod))
				require.NoError(t, err)
				assert.Nil(t, left)
				assert.Equal(t, c.after, time.Since(start))
			})
		})
	}
}
