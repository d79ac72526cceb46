package fleet

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

// sizing names what sets a pool's count, and quotes its last word. The autoscaler may be nil.
func sizing(p inventory.Pool, autoscaler *kinds.Autoscaler, now time.Time) string {
	switch kind := p.Adapter.Kind; {
	case p.Adapter.IsSuspended:
		return "It is suspended, so it starts no runner."
	case autoscaler != nil:
		bounds, who := autoscaler.Bounds(now), "Autoscaler "+autoscaler.Name
		if autoscaler.IsBuiltIn {
			who = "Its autoscaling"
		}
		word := "has not reported yet"
		if state := autoscaler.State(); state.IsReady() {
			word = "now wants " + state.Message
		} else if state.IsSet() {
			word = "says: " + state.Message
		}
		return fmt.Sprintf("%s keeps it between %d and %d, and %s.", who, bounds.Min, bounds.Max, word)
	case kind.MaxField != "":
		return fmt.Sprintf("It has a runner for each job of its scale set, and its spare ones: now %d, and by "+
			"spec.%s at most %d.", p.Desired, kind.MaxField, p.Adapter.Max)
	case kind.HasTemplate:
		return fmt.Sprintf("Its spec.replicas is %d, and no autoscaler changes that.", p.Desired)
	default:
		return "It is a single runner."
	}
}
