package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/reconcile/arc/legacy"
)

// keepLastGood returns the API server's own objections to a pod of a new template, and then has the set in use go on
// in its place. Any template can be stored, and a scale set would follow it although none of its pods can come.
func (r DeploymentReconciler) keepLastGood(
	ctx context.Context, deployment *v1alpha1.RunnerDeployment, sets replicaSets,
) error {
	own := slices.DeleteFunc(slices.Clone(sets.old), legacy.IsReplicaSet)
	if sets.current != nil || len(own) == 0 {
		return nil
	}
	first := podtemplate.ReplicaRunner(podtemplate.DeploymentReplicaSet(deployment), 0)
	first.UID = deployment.UID // Only a pod with an owner may join a scale set.
	if err := trial.Malformed(ctx, r.Client, podtemplate.RunnerPod(first, r.Defaults)); err != nil {
		slices.SortStableFunc(own, func(a, b *v1alpha1.RunnerReplicaSet) int {
			return kinds.CompareStandIns(kinds.Of(a), kinds.Of(b))
		})
		return errors.Join(err, r.scale(ctx, own[len(own)-1], sets.desired, sets.isSuspended))
	}
	return nil
}
