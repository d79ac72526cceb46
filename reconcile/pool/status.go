package pool

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

const statusInterval = time.Second

// WriteStatus stores a report in status, which must be the owner's own. Counts change with every job,
// so on their own they are written at most once a second, by shortening the report's RequeueAfter.
// It leaves status as it was last written, even if a CRD that is not Paddock's has dropped some of it.
func (e *Engine) WriteStatus(
	ctx context.Context, owner client.Object, status *v1alpha1.PoolStatus, report *decide.Report,
) error {
	last, next := *status, report.Status
	if report.IsUnheard { // A count of zero would have an autoscaler shrink a busy pool.
		next.BusyReplicas = min(max(next.BusyReplicas, status.BusyReplicas), next.Replicas)
		next.AvailableReplicas = min(max(next.AvailableReplicas, status.AvailableReplicas), next.ReadyReplicas)
	}
	next.ObservedGeneration, next.Conditions = owner.GetGeneration(), slices.Clone(status.Conditions)
	condition.Set(&next.Conditions, owner.GetGeneration(), report.State)
	if !report.HasOtherChanges && equality.Semantic.DeepEqual(&next, status) {
		return nil
	}
	if _, isRecent := e.recentStatus.Get(owner.GetUID()); isRecent &&
		equality.Semantic.DeepEqual(next.Conditions, status.Conditions) {
		report.WakeWithin(statusInterval / 2)
		return nil
	}
	*status = *next.DeepCopy()
	if err := e.Client.Status().Update(ctx, owner); err != nil {
		*status = last
		report.WakeWithin(statusInterval / 10)
		return controller.IgnoreStale(err)
	}
	*status = next
	e.recentStatus.Set(owner.GetUID(), struct{}{}, statusInterval)
	return nil
}
