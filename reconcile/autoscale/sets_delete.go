package autoscale

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
)

// deletionLimit is how long GitHub may fail to delete a set before its claim is given up all the same.
const deletionLimit = time.Hour

// setDeletions holds, by the name of its claim, each set whose deletion has begun.
type setDeletions struct {
	mu      sync.Mutex
	entries map[string]*setDeletion
}

type setDeletion struct {
	isUnderWay       bool
	began, nextTryAt time.Time
}

// deleteSets deletes, in the background, each set in which no pod can have a job any more.
func (r *SetReconciler) deleteSets(ctx context.Context, claims []*scaleset.Claim) error {
	for _, claim := range claims {
		isInUse, err := r.isInUse(ctx, claim)
		if err != nil {
			return err
		}
		if !isInUse && r.deletions.begin(claim.ObjectName()) {
			go r.deleteSet(context.WithoutCancel(ctx), claim)
		}
	}
	return nil
}

func (r *SetReconciler) isInUse(ctx context.Context, claim *scaleset.Claim) (bool, error) {
	var pods corev1.PodList
	err := r.Tracker.Client.List(ctx, &pods, client.InNamespace(claim.Owner.Namespace), client.UnsafeDisableDeepCopy)
	checked := map[string]bool{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		text := pod.Annotations[v1alpha1.AnnotationConfig]
		if checked[text] || runnerpod.IsGated(&pod.Spec) || runnerpod.HasEnded(pod) {
			continue
		}
		checked[text] = true
		config := runnerpod.Config(pod.Annotations)
		if config != nil && config.InScaleSet() && scaleset.AddressOf(config) == claim.Address {
			return true, nil
		}
	}
	return false, err
}

// deleteSet gives up where only a person could help, since a credential that has gone must not hold a name for ever.
func (r *SetReconciler) deleteSet(ctx context.Context, claim *scaleset.Claim) {
	sets := r.Tracker.Sets
	err := sets.Delete(ctx, claim)
	if err != nil && (github.AsError(err).Reason.NeedsAction() || r.deletions.isOverdue(claim.ObjectName())) {
		ctrl.LoggerFrom(ctx).Info("A scale set could not be deleted, and is left at GitHub",
			"scope", claim.Scope, "set", claim.WrittenName, "error", err.Error())
		err = sets.Claims.Remove(ctx, claim)
	}
	r.deletions.end(claim.ObjectName(), err == nil)
}

func (d *setDeletions) begin(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		d.entries = map[string]*setDeletion{}
	}
	e := cmp.Or(d.entries[name], &setDeletion{began: time.Now()})
	if e.isUnderWay || time.Now().Before(e.nextTryAt) {
		return false
	}
	e.isUnderWay, d.entries[name] = true, e
	return true
}

func (d *setDeletions) isOverdue(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.entries[name].began) > deletionLimit
}

func (d *setDeletions) end(name string, isDone bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[name]; isDone {
		delete(d.entries, name)
	} else {
		e.isUnderWay, e.nextTryAt = false, time.Now().Add(min(time.Since(e.began), time.Minute))
	}
}
