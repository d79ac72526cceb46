package pool

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
)

const statusInterval = time.Second

// StatusWriter stores reports in their owners.
type StatusWriter struct {
	client client.Client
	recent *cache.Expiring
}

// NewStatusWriter returns a StatusWriter.
func NewStatusWriter(c client.Client) *StatusWriter {
	return &StatusWriter{client: c, recent: cache.NewExpiring()}
}

// Write updates status, which must be the owner's own. Counts change with every job,
// so on their own they are written at most once a second, by shortening the report's RequeueAfter.
func (w *StatusWriter) Write(
	ctx context.Context, owner client.Object, status *v1alpha1.PoolStatus, report *Report,
) error {
	return w.WriteWith(ctx, owner, status, report, false, &v1alpha1.PoolStatus{})
}

// WriteWith is Write for an owner whose status has further fields, which the caller has set.
// It copies what it has written to written, since a CRD that is not Paddock's would drop some of it.
func (w *StatusWriter) WriteWith(
	ctx context.Context, owner client.Object, status *v1alpha1.PoolStatus, report *Report, haveChanged bool,
	written *v1alpha1.PoolStatus,
) error {
	next := report.Status
	if report.IsUnheard { // A count of zero would have an autoscaler shrink a busy pool.
		next.BusyReplicas = min(max(next.BusyReplicas, status.BusyReplicas), next.Replicas)
		next.AvailableReplicas = min(max(next.AvailableReplicas, status.AvailableReplicas), next.ReadyReplicas)
	}
	next.ObservedGeneration, next.Conditions = owner.GetGeneration(), slices.Clone(status.Conditions)
	condition.Set(&next.Conditions, owner.GetGeneration(), report.State)
	if !haveChanged && equality.Semantic.DeepEqual(&next, status) {
		return nil
	}
	if _, isRecent := w.recent.Get(owner.GetUID()); isRecent &&
		equality.Semantic.DeepEqual(next.Conditions, status.Conditions) {
		report.WakeWithin(statusInterval / 2)
		return nil
	}
	*status = *next.DeepCopy()
	if err := w.client.Status().Update(ctx, owner); err != nil {
		report.WakeWithin(statusInterval / 10)
		return controller.IgnoreStale(err)
	}
	*written = next
	w.recent.Set(owner.GetUID(), struct{}{}, statusInterval)
	return nil
}
