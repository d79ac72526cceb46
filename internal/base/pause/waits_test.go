package pause

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWaitsFollowThePatienceWithinTheirBounds(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	for name, c := range map[string]struct {
		wait                   func(Waits) time.Duration
		short, byDefault, long time.Duration
	}{
		"ending":         {Waits.Ending, 120 * ms, 30 * s, 120 * s},
		"refused pod":    {Waits.RefusedPod, 60 * ms, 5 * s, 5 * s},
		"record":         {Waits.Record, 60 * ms, 5 * s, 5 * s},
		"doubt":          {Waits.Doubt, 240 * ms, 60 * s, 240 * s},
		"unreadable log": {Waits.UnreadableLog, 300 * ms, 75 * s, 300 * s},
		"overflow":       {Waits.Overflow, s, 120 * s, 480 * s},
		"takeover":       {Waits.Takeover, 20 * ms, 5 * s, 20 * s},
		"queues":         {Waits.Queues, 100 * ms, 5 * s, 5 * s},
		"history":        {Waits.History, 400 * ms, 20 * s, 20 * s},
	} {
		assert.Equal(t, []time.Duration{c.short, c.byDefault, c.long},
			[]time.Duration{c.wait(Waits{60 * ms}), c.wait(Waits{15 * s}), c.wait(Waits{time.Minute})}, name)
	}
}
