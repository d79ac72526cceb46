package doctor

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// checkLeader speaks only if no replica leads. Admission then still answers, and every pool keeps its last state,
// so all other checks pass.
func (e *examination) checkLeader(ctx context.Context) Result {
	// That is far longer than a change of leader takes, and leaves room for the user's clock to be wrong.
	const check, lapse = "leader", 2 * time.Minute
	name, _ := e.operatorFlag(ctx, "leader-election-id")
	if isOn, _ := e.operatorFlag(ctx, "enable-leader-election"); isOn != "true" || name == "" {
		return Result{}
	}
	lease, key := &coordinationv1.Lease{}, client.ObjectKey{Namespace: e.installation.Namespace(), Name: name}
	var detail string
	switch err := e.cluster.Get(ctx, key, lease); {
	case client.IgnoreNotFound(err) != nil:
		return unreadable(check, err)
	case apierrors.IsNotFound(err), lease.Spec.RenewTime == nil:
		detail = fmt.Sprintf("no replica has taken Lease %s", key)
	case time.Since(lease.Spec.RenewTime.Time) > lapse:
		detail = fmt.Sprintf("no replica has renewed Lease %s for %s", key,
			duration.HumanDuration(time.Since(lease.Spec.RenewTime.Time)))
	default:
		return Result{}
	}
	return fail(check, detail+", so no runner starts, and the pools' states are out of date",
		"%s", e.lookAtOperator())
}
