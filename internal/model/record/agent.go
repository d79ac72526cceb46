package record

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/base/redact"
)

// Agent is the version of GitHub's runner that a pool's pods have. The JSON form is stored in clusters.
type Agent struct {
	Version string `json:"version,omitempty"`
	// LastDay is when GitHub stops giving it jobs, or zero if no day is known.
	LastDay time.Time `json:"lastDay,omitzero"`
	// IsFixed says that only another spec can bring another version: the image is pinned, and may not update itself.
	IsFixed bool `json:"-"`
}

// Warning is empty until the last day is near.
func (a Agent) Warning(now time.Time) string {
	const warnAhead = 30 * 24 * time.Hour
	if a.LastDay.IsZero() || a.LastDay.Sub(now) > warnAhead {
		return ""
	}
	return fmt.Sprintf("GitHub gives no job to version %s of the runner after %s; use a newer image",
		redact.Name(a.Version, 20), a.LastDay.UTC().Format(time.DateOnly))
}
