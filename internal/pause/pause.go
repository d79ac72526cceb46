// Package pause says how long to wait before trying again.
package pause

import "time"

// Doubled is first, doubled so many times, but no more than longest. It does not overflow, however many they are.
func Doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	if times = max(times, 0); first > longest>>times {
		return longest
	}
	return first << times
}
