package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// chooseRemovals gives each pod that must go the safe way out.
func (d *Decision) chooseRemovals() {
	d.Discard = slices.Concat(d.planned(d.plan.Discard), d.uninjected(), d.leftBehind())
	awaited := d.planned(d.plan.Await)
	for _, pod := range d.planned(d.plan.Retire) {
		if runnerpod.PhaseOf(pod.Object) == runnerpod.CannotStart {
			d.Discard = append(d.Discard, pod)
			continue
		}
		if !pod.IsDisruption && !pod.isNeglectful { // Neither is a reason to end a job.
			awaited = append(awaited, pod) // It may turn out to be busy.
		}
		// While lists fail, they will tell when GitHub is back.
		if pod.Config.ListFailures == 0 {
			d.Retire = append(d.Retire, pod)
		}
	}
	d.Abandon = d.overdue(awaited)
}

// leftBehind returns the gated pods beyond the pool's size that their owner has long failed to delete. The
// StatefulSet controller deletes none while a lower pod is refused, perhaps for the very quota that they hold.
// Where none is missing, the owner has kept its size on purpose, and would only make them again.
func (d *Decision) leftBehind() (found []*Pod) {
	present, firstMissing := d.presentSlots(), 0
	for present[firstMissing] {
		firstMissing++
	}
	for _, pod := range d.pods {
		isDisowned := pod.Unwanted && d.Owner.Problem.Reason != v1alpha1.ReasonTooManyReplicas
		isJammed := pod.Slot >= d.plan.Size && pod.Slot > firstMissing
		if pod.State != plan.Gated || pod.Outdated || pod.Config == nil || !isDisowned && !isJammed {
			pod.surplusSince = time.Time{}
		} else if pod.surplusSince = cmp.Or(pod.surplusSince, d.now); d.hasLasted(pod.surplusSince,
			d.Settings.Patience) {
			found = append(found, pod)
		}
	}
	return found
}

// uninjected returns the pods that were created while the webhook did not apply, to be created again.
func (d *Decision) uninjected() (found []*Pod) {
	for _, pod := range d.pods {
		neverInjected := pod.State == plan.Foreign && pod.Object.Labels[v1alpha1.LabelInstallation] == ""
		if pod.Config == nil && !pod.Outdated && (pod.State == plan.Gated || neverInjected) {
			found = append(found, pod)
		}
	}
	if len(found) == 0 || d.isDraining() || d.Template.Object == nil {
		return nil
	}
	// Without a webhook configuration they would come back the same, so this is paced.
	if !d.hasLasted(d.memory.lastReinject, d.Settings.Patience) {
		d.facts.Injection = condition.New(v1alpha1.ReasonNotInjected,
			"pods are created without passing Paddock's mutating webhook; run: paddock doctor -n %s", d.Pool.Namespace)
		return nil
	}
	d.memory.lastReinject = d.now
	return found
}

// overdue starts the clock on the pods that are waited for, and returns those for which it has run out.
// A one-job runner ends by itself, so only the end of its pool or a change of host puts a limit on it.
// Neither suspension nor policy ends the job of any runner.
func (d *Decision) overdue(awaited []*Pod) (overdue []*Pod) {
	waitingSince, isLeavingForGood := make(map[*Pod]time.Time, len(awaited)), d.isLeavingForGood()
	for _, pod := range awaited {
		switch {
		case pod.isElsewhere():
		case !pod.Config.IsEphemeral():
			d.Hurry[pod.Config] = true // Its idle moments are short.
			if !isLeavingForGood && (d.isDraining() || pod.Config.Denial.IsSet() || pod.Config.IsStale) {
				continue
			}
		case !isLeavingForGood:
			continue
		}
		waitingSince[pod] = cmp.Or(pod.awaitedSince, d.Owner.DeletedAt, d.now)
		if d.hasLasted(waitingSince[pod], d.Settings.BusyWaitLimit) {
			overdue = append(overdue, pod)
		}
	}
	for _, pod := range d.pods {
		pod.awaitedSince = waitingSince[pod]
	}
	return overdue
}
