package metrics

import (
	"sync"
	"time"
)

// usageLinger is how long the usage of pods without a pool outlives the last of them, so that it is scraped.
const usageLinger = 10 * time.Minute

var looseUsage = struct {
	sync.Mutex
	timers map[string]*time.Timer
}{timers: map[string]*time.Timer{}}

// AddUsage counts a pool's runner-seconds. Bare pods and Jobs may live for less
// than a scrape's interval, so those of a namespace are counted together, without a name.
func AddUsage(namespace, kind, name string, isLoose bool, busy, idle time.Duration) {
	if isLoose {
		kind, name = "Pod", ""
		keepLooseUsage(namespace)
	}
	RunnerSeconds.WithLabelValues(namespace, kind, name, "busy").Add(busy.Seconds())
	RunnerSeconds.WithLabelValues(namespace, kind, name, "idle").Add(idle.Seconds())
}

func keepLooseUsage(namespace string) {
	looseUsage.Lock()
	defer looseUsage.Unlock()
	if timer := looseUsage.timers[namespace]; timer != nil {
		timer.Reset(usageLinger)
		return
	}
	looseUsage.timers[namespace] = time.AfterFunc(usageLinger, func() {
		looseUsage.Lock()
		defer looseUsage.Unlock()
		delete(looseUsage.timers, namespace)
		ForgetPool(namespace, "Pod", "")
	})
}
