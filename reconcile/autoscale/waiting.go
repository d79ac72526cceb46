package autoscale

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// targetKey names a RunnerSet or a RunnerDeployment.
type targetKey struct {
	kind string
	types.NamespacedName
}

// QueuedSince is since when the oldest queued job that counts for a RunnerSet or RunnerDeployment has waited,
// or zero if there is none. It answers from memory.
func (t *Tracker) QueuedSince(kind string, pool types.NamespacedName) time.Time {
	if current := t.current.Load(); current != nil {
		return current.queuedSince[targetKey{kind, pool}]
	}
	return time.Time{}
}
