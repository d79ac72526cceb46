package advice

import (
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
)

// NeverRises warns of an autoscaler that nothing can raise.
func NeverRises(autoscaler *v1alpha1.HorizontalRunnerAutoscaler, hasReceiver bool) []string {
	if len(autoscaler.Spec.ScaleUpTriggers) == 0 && len(autoscaler.Spec.Metrics) == 0 {
		return nil // That is right for a pool with a scale set, which may be applied later.
	}
	if cause := autoscaler.Spec.WhyNeverRises(hasReceiver, time.Now()); cause != "" {
		return []string{"spec: " + cause}
	}
	return nil
}

// SharedTarget warns if another of the namespace's autoscalers names the same pool.
func SharedTarget(autoscaler *v1alpha1.HorizontalRunnerAutoscaler, all []v1alpha1.HorizontalRunnerAutoscaler) []string {
	const at = "spec.scaleTargetRef: "
	if rival := autoscaler.Rival(all); rival != nil {
		return []string{at + autoscaler.YieldsTo(rival)}
	}
	for i := range all {
		if other := &all[i]; autoscaler.SharesTarget(other) {
			return []string{at + other.YieldsTo(autoscaler)}
		}
	}
	return nil
}
