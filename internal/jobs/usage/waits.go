package usage

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Waits is a histogram of the time from a job's queueing to its start. It counts jobs by their wait in seconds, which
// is exact up to 30, and then rounded up: to 5 s up to two minutes, to 30 s up to ten, to 5 minutes up to an hour,
// and to half an hour beyond.
type Waits map[int64]int64

// WaitOf is the histogram of one job.
func WaitOf(wait time.Duration) Waits {
	seconds, step := max(int64(wait/time.Second), 0), int64(1800)
	switch {
	case seconds <= 30:
		step = 1
	case seconds <= 120:
		step = 5
	case seconds <= 600:
		step = 30
	case seconds <= 3600:
		step = 300
	}
	return Waits{(seconds + step - 1) / step * step: 1}
}

// Add merges another histogram into this one.
func (w *Waits) Add(other Waits) {
	if *w == nil && len(other) > 0 {
		*w = make(Waits, len(other))
	}
	for bound, count := range other {
		(*w)[bound] += count
	}
}

// Count is the number of jobs.
func (w Waits) Count() int64 { return w.Within(math.MaxInt64) }

// Within counts the jobs that are known to have waited no longer than that.
func (w Waits) Within(limit time.Duration) (jobs int64) {
	for bound, count := range w {
		if bound <= int64(limit/time.Second) {
			jobs += count
		}
	}
	return jobs
}

// Quantile is the shortest wait that this share of the jobs, such as 0.95, stayed within. It is zero without jobs.
func (w Waits) Quantile(share float64) time.Duration {
	const roundingError = 1e-9
	missing := int64(math.Ceil(share*float64(w.Count()) - roundingError))
	for _, bound := range slices.Sorted(maps.Keys(w)) {
		if missing -= w[bound]; missing <= 0 {
			return time.Duration(bound) * time.Second
		}
	}
	return 0
}
