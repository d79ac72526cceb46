package webhook

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/internal/advice"
)

// adviseAutoscaler gives the warnings that the object alone cannot show.
func (a *Admission) adviseAutoscaler(
	ctx context.Context, namespace string, autoscaler *v1alpha1.HorizontalRunnerAutoscaler,
) (warnings []string) {
	if _, hasTrigger := autoscaler.Spec.JobTrigger(); hasTrigger {
		warnings = advice.NeverRises(autoscaler, a.HasReceiver)
	}
	if standing, err := a.Policy.Read(ctx, a.Cache, namespace); err != nil || standing.Unwatched {
		return warnings
	}
	if autoscaler.CreationTimestamp.IsZero() {
		autoscaler.CreationTimestamp = metav1.Now()
	}
	// The list is live, since both may be in one file. If it fails, the autoscaler's condition still tells.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var list v1alpha1.HorizontalRunnerAutoscalerList
	_ = a.Live.List(ctx, &list, client.InNamespace(namespace))
	return append(warnings, advice.SharedTarget(autoscaler, list.Items)...)
}
