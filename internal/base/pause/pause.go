// Package pause says how long to wait before trying again, and waits.
package pause

import (
	"context"
	"time"
)

// Sleep waits for the duration or the interrupt, which may be nil. It reports false if ctx has ended.
func Sleep(ctx context.Context, duration time.Duration, interrupt <-chan struct{}) bool {
	if duration > 0 { // Under a fake clock, timers that are due at once crash Go's race detector.
		select {
		case <-time.After(duration):
		case <-interrupt:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Doubled is first, doubled so many times, but no more than longest. It does not overflow, however many they are.
func Doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	if times = max(times, 0); first > longest>>times {
		return longest
	}
	return first << times
}
