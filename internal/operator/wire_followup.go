package operator

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/jobs/followup"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/why"
)

// newInbox reads the pools live on a standby, which would otherwise have to cache them all.
func (r *replica) newInbox() *followup.Inbox {
	return &followup.Inbox{
		Store: &followup.Store{
			Live: r.direct, Namespace: r.Namespace, Mark: r.installation.Mark, History: r.journal.Store,
		},
		WaitLimit: r.Pool.BusyWaitLimit, Sizes: r.Defaults.Sizes,
		Pools: func() followup.Pools {
			if r.current.Load().credentials.Options.IsStandby() {
				return followup.Pools{Reader: r.direct, ServesScaleSets: r.ScaleSets}
			}
			return followup.Pools{Reader: r.base.GetClient(), ServesScaleSets: r.ScaleSets}
		},
	}
}

func (p *parts) newFollower() *followup.Follower {
	store, view := *p.inbox.Store, p.tracker.View
	store.Live = p.live // Its writes end with the term.
	return &followup.Follower{
		Store: &store, Pools: followup.Pools{Reader: p.manager.GetClient(), ServesScaleSets: p.ScaleSets},
		Policy: p.policy, Credentials: p.credentials, Interval: p.Pool.Queues(), Explainer: p.explainWaits,
		JobOn: func(ctx context.Context, pool poolkey.Pool, runnerName string) job.Job {
			if told := view.JobOn(ctx, pool, runnerName); told.RunID != 0 {
				return told
			}
			return view.PolledOn(runnerName)
		},
	}
}

func (p *parts) explainWaits(ctx context.Context, namespace string) (followup.Explain, error) {
	public, err := why.ReadPublic(ctx, p.live, namespace, time.Now())
	return func(pool poolkey.Pool, entry history.Entry, ahead int) followup.Answer {
		answer := public.Explain(pool, entry, ahead)
		return followup.Answer{
			Cause: cmp.Or(string(answer.Cause), string(answer.Verdict)), Text: strings.Join(answer.Chain, "; "),
			Fix: answer.Fix,
		}
	}, err
}
