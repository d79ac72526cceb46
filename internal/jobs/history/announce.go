package history

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// announce tells of a killed job in the metric, the log and an event.
func (j *Journal) announce(ctx context.Context, pool poolkey.Pool, job Job) {
	metrics.JobsKilled.WithLabelValues(string(job.Cause)).Inc()
	message := fmt.Sprintf("the job on pod %s was killed (%s): %s", job.Pod, job.Cause, job.Detail)
	if job.Name != "" {
		message += fmt.Sprintf("; it was %q %s", job.Name, job.URL)
	}
	ctrl.LoggerFrom(ctx).Info(message, "reason", v1alpha1.ReasonJobKilled, "pool", pool.String())
	// Events that differ only in their message are merged, so each names its pod too.
	pod := &corev1.ObjectReference{APIVersion: "v1", Kind: v1alpha1.KindPod, Namespace: pool.Namespace, Name: job.Pod}
	var regarding runtime.Object = pod
	if owner, err := objectOf(ctx, j.Store.Live, pool); err == nil && owner != nil {
		regarding = owner
	}
	j.Events.Eventf(regarding, pod, corev1.EventTypeWarning, string(v1alpha1.ReasonJobKilled), string(job.Cause), "%s",
		redact.Name(strings.TrimSpace(message), 1000))
}
