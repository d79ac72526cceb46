package pause

import "time"

// Waits names every wait that follows --patience, which is 15 seconds by default.
type Waits struct{ Patience time.Duration }

// Passing is how long a state that usually passes, such as a missing or unscheduled pod, goes unheeded.
func (w Waits) Passing() time.Duration { return w.Patience }

// Ending is how long a pod may outstay its grace period, or a runner its registration.
func (w Waits) Ending() time.Duration { return 2 * w.Patience }

// Steady is how long a runner must stay up to count as one that works.
func (w Waits) Steady() time.Duration { return w.Patience }

// CacheLag is how long a write to a pod may take to show in the cache.
func (w Waits) CacheLag() time.Duration { return w.Patience }

// GitHubLag is how long GitHub may take to show that a runner has come online, has a job or has gone.
func (w Waits) GitHubLag() time.Duration { return w.Patience }

// LateNews is how long the word of a job may take to come, since GitHub's busy flag can lag by a minute.
func (w Waits) LateNews() time.Duration { return 4 * w.Patience }

// Booked is how long a job that has been counted is remembered, so that no late word of it counts it again.
func (w Waits) Booked() time.Duration { return max(3*w.LateNews(), 3*time.Minute) }

// Look is the time between looks at something of which no event tells.
func (w Waits) Look() time.Duration { return w.Patience }

// Successor is how long a rollout waits for room for the successor of a runner that it has removed.
func (w Waits) Successor() time.Duration { return w.Patience }

// RefusedPod is the longest pause between two tries to create a pod that the cluster refuses.
func (w Waits) RefusedPod() time.Duration { return min(w.Patience, 5*time.Second) }

// Record is the least time between two ordinary writes of a pool's record.
func (w Waits) Record() time.Duration { return min(w.Patience, 5*time.Second) }

// Doubt is how long a scale set's idle runner is believed in while the set counts fewer than its pool does.
func (w Waits) Doubt() time.Duration { return 4 * w.Patience }

// UnreadableLog is how long such a log holds up a removal. By default that outlasts the lag of GitHub's busy flag.
func (w Waits) UnreadableLog() time.Duration { return 5 * w.Patience }

// Overflow is how long a pool may be stuck before its jobs count for another. In the two minutes that it has by
// default, a node autoscaler usually brings a node.
func (w Waits) Overflow() time.Duration { return max(8*w.Patience, time.Second) }

// Takeover is the time between looks at what actions-runner-controller has left of a scale set.
func (w Waits) Takeover() time.Duration { return w.Patience / 3 }

// Queues is the time between two rounds of publishing the pools' queues, of which a waiting job needs two.
func (w Waits) Queues() time.Duration {
	return min(max(w.Patience/3, 100*time.Millisecond), 5*time.Second)
}

// History is the time between two writes of a pool's ended jobs.
func (w Waits) History() time.Duration { return 4 * w.Queues() }
