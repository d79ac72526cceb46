package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;update;delete

// Store writes logs. It holds none in memory, and any replica may use it.
type Store struct{ Live client.Client }

// Killed lists the jobs of a pool that the platform has killed.
func (j *Journal) Killed(ctx context.Context, pool poolkey.Pool) ([]Job, error) {
	stored := Logs.Empty(nameOf("paddock-history-", pool), "")
	err := state.Load(ctx, j.Store.Live, stored)
	return slices.DeleteFunc(ReadLog(stored).Jobs, func(job Job) bool {
		return !slices.Contains(Causes(), job.Cause)
	}), err
}

// Add merges jobs into their pool's log, and drops those that are too old.
// It returns the jobs that it is the first to record as killed.
func (s *Store) Add(ctx context.Context, pool poolkey.Pool, jobs ...Job) (killed []Job, err error) {
	err = retry.OnError(retry.DefaultRetry, state.IsRace, func() (err error) {
		killed, err = s.merge(ctx, pool, jobs)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("write the history of %s: %w", pool, err)
	}
	return killed, nil
}

func (s *Store) merge(ctx context.Context, pool poolkey.Pool, jobs []Job) (killed []Job, _ error) {
	name := nameOf("paddock-history-", pool)
	stored := Logs.Empty(name, "")
	if err := state.Load(ctx, s.Live, stored); err != nil {
		return nil, err
	}
	if !Logs.Is(stored) {
		return nil, fmt.Errorf("ConfigMap %s is not Paddock's; rename it", name)
	}
	log := Log{Pool: poolkey.Pool{Kind: pool.Kind, Name: pool.Name}, Jobs: ReadLog(stored).Jobs}
	killed = log.add(jobs)
	switch log.trim(time.Now()); {
	case len(log.Jobs) > 0 && Logs.Set(stored, log):
		return killed, Save(ctx, s.Live, pool, stored)
	case len(log.Jobs) == 0 && stored.ResourceVersion != "":
		return nil, s.Live.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion})
	default:
		return nil, nil
	}
}
