package followup

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/base/fairshare"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/postmortem"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Inbox opens a case for each kill whose pool asks for one. Any replica may use it, as often as it likes for one kill.
type Inbox struct {
	Store *Store
	// Pools is a function, since only the leader has the pools in its cache.
	Pools func() Pools
	// WaitLimit is the operator's --busy-wait-limit.
	WaitLimit time.Duration
	Sizes     sizes.Catalog

	mu sync.Mutex
	// pending has each namespace's kills that are not stored yet. Those of one lost node share a few writes.
	pending map[string][]arrival
	turns   *fairshare.Lanes[string]
}

type arrival struct {
	postmortem.Kill
	at time.Time
}

// Take returns once the kill is stored, is of no interest, or is left for the next try.
func (in *Inbox) Take(ctx context.Context, kill postmortem.Kill) {
	namespace := kill.RunnerPod.Namespace
	in.mu.Lock()
	if in.pending == nil {
		in.pending, in.turns = map[string][]arrival{}, fairshare.NewLanes[string](1)
	}
	if len(in.pending[namespace]) < maxCases {
		in.pending[namespace] = append(in.pending[namespace], arrival{kill, time.Now()})
	}
	in.mu.Unlock()
	in.flush(ctx, namespace)
}

// Start implements manager.Runnable. It stores what could not be stored at once.
func (in *Inbox) Start(ctx context.Context) error {
	const retry = 5 * time.Second
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		in.mu.Lock()
		namespaces := slices.Collect(maps.Keys(in.pending))
		in.mu.Unlock()
		for _, namespace := range namespaces {
			ctx, cancel := context.WithTimeout(ctx, retry)
			in.flush(ctx, namespace)
			cancel()
		}
	}, retry)
	return nil
}

// NeedLeaderElection is false, since any replica's busy guard may see a kill.
func (*Inbox) NeedLeaderElection() bool { return false }

func (in *Inbox) flush(ctx context.Context, namespace string) {
	leave, err := in.turns.Enter(ctx, namespace)
	if err != nil {
		return
	}
	defer leave()
	in.mu.Lock()
	arrivals := in.pending[namespace]
	in.mu.Unlock()
	if err := in.store(ctx, namespace, arrivals); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A killed job could not be followed up; trying again")
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pending[namespace] = in.pending[namespace][len(arrivals):]; len(in.pending[namespace]) == 0 {
		delete(in.pending, namespace)
	}
}

func (in *Inbox) store(ctx context.Context, namespace string, arrivals []arrival) error {
	var cases, refused []Case
	for _, a := range arrivals {
		c, err := in.caseOf(ctx, a)
		if err != nil {
			return err
		}
		if c.Asks.IsSet() {
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		return nil
	}
	_, err := in.Store.update(ctx, namespace, func(b *Book) {
		refused = slices.DeleteFunc(slices.Clone(cases), b.add)
	})
	if err != nil {
		return err
	}
	for _, c := range refused {
		c.close(history.Overflow)
		in.Store.announce(ctx, &c)
	}
	return nil
}

// caseOf gives one that asks for nothing if the kill is of no interest.
func (in *Inbox) caseOf(ctx context.Context, a arrival) (Case, error) {
	pools, key, config := in.Pools(), poolkey.PoolOf(a.RunnerPod), runnerpod.Config(a.RunnerPod.Annotations)
	pool, err := pools.find(ctx, key, a.RunnerPod)
	if config == nil || !asksOf(pool).IsSet() {
		return Case{}, err
	}
	c := Case{Key: a.Runner, Pool: key, Access: accessOf(config), Asks: asksOf(pool), At: a.at, Kill: Kill{
		Cause: a.Cause, Runner: a.Runner, StartedBy: a.at, StruckAt: a.StruckAt, Memory: a.Memory,
		Entry: Entry{a.StartedAt, a.EndedAt, a.IsReused, a.IsRunnerSpared},
	}}
	if a.IsReused && a.IsRunnerSpared { // Only such a runner can lose more than one job.
		c.Key += "/" + string(a.Victim.UID)
	}
	if a.Cause == history.WaitLimit { // The wait's start is on the pod, where a team could put it back.
		c.Kill.StartedBy = a.at.Add(-in.WaitLimit)
	}
	if a.Cause == history.OutOfMemory {
		c.Kill.Larger = pools.larger(ctx, pool, in.Sizes)
	}
	if a.Run != 0 {
		c.Run = RunKey{a.Repository, a.Run}
	}
	return c, nil
}
