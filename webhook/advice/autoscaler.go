package advice

import (
	"time"

	"github.com/paddock/paddock/internal/pods/kinds"
)

// NeverRises warns of an autoscaler that nothing can raise. A built-in one's pool must have no scale set.
func NeverRises(autoscaler *kinds.Autoscaler, hasReceiver bool) []string {
	if len(autoscaler.Spec.ScaleUpTriggers) == 0 && len(autoscaler.Spec.Metrics) == 0 {
		return nil // That is right for a pool with a scale set, which may be applied later.
	}
	if cause := autoscaler.WhyNeverRises(hasReceiver, time.Now()); cause != "" {
		return []string{"spec: " + cause}
	}
	return nil
}

// SharedTarget warns if another of the namespace's autoscalers names the same pool.
func SharedTarget(autoscaler *kinds.Autoscaler, all []*kinds.Autoscaler) []string {
	const at = "spec.scaleTargetRef: "
	switch rival := autoscaler.Rival(all); {
	case rival == nil:
		return nil
	case rival.Precedes(autoscaler):
		return []string{at + autoscaler.YieldsTo(rival)}
	default:
		return []string{at + rival.YieldsTo(autoscaler)}
	}
}
