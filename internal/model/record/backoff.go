package record

import (
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
)

// BackoffPolicy says how a failing pool slows down.
type BackoffPolicy struct {
	// Threshold is the number of failures in a row that starts the back-off.
	Threshold int
	// Base is the first pause between starts. It doubles up to Cap.
	Base, Cap time.Duration
}

// Backoff is a pool's record of failures. It is stored in clusters, so that a restart does not reset it.
type Backoff struct {
	// Hash is the spec that failed. Another spec starts with a clean record.
	Hash     string `json:"hash,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Retries counts the pods started since the back-off began.
	Retries int `json:"retries,omitempty"`
	// Since is the start of the current pause.
	Since       time.Time       `json:"since,omitzero"`
	LastFailure time.Time       `json:"lastFailure,omitzero"`
	Reason      v1alpha1.Reason `json:"reason,omitempty"`
	Message     string          `json:"message,omitempty"`
}

// Active reports whether pods start one at a time.
func (b Backoff) Active(policy BackoffPolicy) bool { return b.Failures >= policy.Threshold }

// Failed records a failure.
func (b Backoff) Failed(policy BackoffPolicy, now time.Time, reason v1alpha1.Reason, message string) Backoff {
	if !b.Active(policy) {
		b.Since = now
	}
	b.Failures++
	b.LastFailure, b.Reason, b.Message = now, reason, message
	return b
}

// Retried records that a pod was started during the back-off.
func (b Backoff) Retried(now time.Time) Backoff {
	b.Retries++
	b.Since = now
	return b
}

// Cleared is the record after a runner has worked.
func (b Backoff) Cleared() Backoff { return Backoff{Hash: b.Hash} }

// NextStart is when an active back-off lets the next pod start.
func (b Backoff) NextStart(policy BackoffPolicy) time.Time {
	return b.Since.Add(pause.Doubled(policy.Base, b.Retries, policy.Cap))
}
