package v1alpha1

import (
	"encoding/json"
	"time"
)

// MarshalJSON keeps the offset of startTime, in which the window recurs, and which metav1.Time would drop.
func (o ScheduledOverride) MarshalJSON() ([]byte, error) {
	type plain ScheduledOverride
	return json.Marshal(struct {
		plain
		StartTime string `json:"startTime"`
	}{plain(o), o.StartTime.Format(time.RFC3339)})
}
