package history

import (
	"context"
	"slices"

	"k8s.io/client-go/util/retry"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// Rerun is what became of a killed job whose pool has rerunKilledJobs. The JSON form is stored in clusters.
type Rerun struct {
	// Attempt counts from 1. It is zero if GitHub was not asked.
	Attempt int     `json:"attempt,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
}

// Outcome says whether a killed job was run again, or why not. Its values are stored, and label a metric.
type Outcome string

// The outcomes.
const (
	Restarted   Outcome = "Restarted"
	Overtaken   Outcome = "Overtaken"
	Survived    Outcome = "Survived"
	Ineligible  Outcome = "Ineligible"
	Exhausted   Outcome = "Exhausted"
	Cancelled   Outcome = "Cancelled"
	Replaced    Outcome = "Replaced"
	Entangled   Outcome = "Entangled"
	Unconfirmed Outcome = "Unconfirmed"
	Expired     Outcome = "Expired"
	Withdrawn   Outcome = "Withdrawn"
	Forbidden   Outcome = "Forbidden"
	Refused     Outcome = "Refused"
	Overflow    Outcome = "Overflow"
)

var outcomes = map[Outcome]string{
	Restarted:   "Paddock has run it again",
	Overtaken:   "someone else has run it again",
	Survived:    "it succeeded all the same",
	Ineligible:  "it does not run again after this cause",
	Exhausted:   "it does not run again, since its attempts are used up",
	Cancelled:   "it does not run again, since its run was cancelled",
	Replaced:    "it does not run again, since a newer commit has replaced its run",
	Entangled:   "it does not run again, since GitHub would also repeat a job that must not",
	Unconfirmed: "it does not run again, since Paddock found no job at GitHub that its runner had at that time",
	Expired:     "it does not run again, since its run did not end, or its turn did not come, within a day",
	Withdrawn:   "it does not run again, since its pool is gone, or may or will no longer ask for that",
	Forbidden:   "it does not run again, since the credential lacks Actions: write or Checks: read",
	Refused:     "it does not run again, since GitHub has refused that",
	Overflow:    "it does not run again, since too many jobs of its namespace wait for that",
}

// Sentence explains the outcome. It is empty for one that this release does not know.
func (o Outcome) Sentence() string { return outcomes[o] }

// Amend adds a re-run's outcome, and what GitHub has said on the way, to a killed job that is in its pool's log.
func (s *Store) Amend(ctx context.Context, pool poolkey.Pool, killed Job) error {
	return retry.OnError(retry.DefaultRetry, state.IsRace, func() error {
		stored := Logs.Empty(nameOf("paddock-history-", pool), "")
		if err := state.Load(ctx, s.Live, stored); err != nil {
			return err
		}
		log, _ := Logs.Read(stored)
		i := slices.IndexFunc(log.Jobs, func(j Job) bool { return j.Cause != "" && j.Is(killed) })
		if i < 0 || !Logs.Is(stored) {
			return nil
		}
		log.Jobs[i] = log.Jobs[i].Or(killed)
		Logs.Set(stored, log)
		return state.Save(ctx, s.Live, stored)
	})
}
