package why

import (
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
)

// noRecord says how a job can have gone unheard, by each pool that could run it as far as its link shows.
func (c *Cluster) noRecord(link Link, pools []*candidate, now time.Time) Answer {
	answer := Answer{Verdict: CannotTell, Cause: NoRecord}
	answer.say("Paddock has no record of it; a new job shows within 30 seconds")
	answer.Fix = fmt.Sprintf("ask with the job's runs-on: paddock why --repository %s --labels LABELS", link.Repository)
	var following, unheard, crowded []string
	var inSets []*candidate
	serving := keep(pools, func(pool *candidate) bool {
		return pool.Serves(&job.Job{Repository: link.Repository, Enterprise: pool.Scope.Name})
	})
	for _, pool := range serving {
		switch name := pool.key.String(); {
		case slices.Contains(pool.backlog.hidden, history.Digest(link.Repository)):
		case pool.backlog.omitted > 0:
			crowded = append(crowded, name)
		case pool.found.Config.InScaleSet():
			inSets = append(inSets, pool)
		case pool.hasTrigger:
			following = append(following, name)
		default:
			unheard = append(unheard, name)
		}
	}
	sayOf := func(format string, names []string) {
		if len(names) > 0 {
			answer.say(format, some(names))
		}
	}
	sayOf("it may be among the jobs for which there is no room in the published queue of %s", crowded)
	answer.explainSets(inSets, link.Repository)
	sayOf("without the receiver, Paddock does not hear which jobs wait for or run in %s", unheard)
	switch {
	case len(following) > 0:
		answer.say("a job is not queued while it waits for an approval, a concurrency group or another job")
		answer.say("if it is queued for %s, its event never arrived; %s", some(following), c.lastDelivery(now))
		answer.Cause, answer.Fix = EventNeverCame, "look at the webhook's recent deliveries at GitHub, and deliver "+
			"this job's again; then "+answer.Fix
	case len(serving) == 0:
		answer.say("no pool serves %s; %s", link.Repository, servedScopes(pools))
	case len(inSets)+len(unheard)+len(crowded) == 0:
		answer.say("no pool that serves %s is in a runner group that admits it", link.Repository)
	}
	return answer
}

// hold is one thing that keeps some scale sets from asking for another job.
type hold struct {
	pools    []string
	sentence string
	cause    Cause
	fix      string
}

// explainSets names only the scale sets that ask for no more jobs, since GitHub would have told any other of it.
func (a *Answer) explainSets(sets []*candidate, repository string) {
	const most = 8
	holds := holdsOf(sets, repository)
	if len(holds) > 0 {
		a.say("GitHub tells a scale set of no job that it has no room for")
	} else if len(sets) > 0 {
		a.say("every scale set that serves %s has room, and would have been told of a job with its labels", repository)
	}
	for _, h := range holds[:min(len(holds), most)] {
		a.say("it may wait for %s: %s", some(h.pools), h.sentence)
	}
	if len(holds) > most {
		a.say("%d more things hold other scale sets", len(holds)-most)
	}
	if len(holds) > 0 && !slices.ContainsFunc(holds, func(h hold) bool { return h.fix != holds[0].fix }) {
		a.Cause, a.Fix = holds[0].cause, holds[0].fix
	}
	if slices.ContainsFunc(sets, func(pool *candidate) bool { return len(pool.lacks([]string{selfHosted})) > 0 }) {
		a.say("if its runs-on has %s, mind that a scale set lacks that label unless its pool lists it", selfHosted)
	}
}

func holdsOf(sets []*candidate, repository string) (holds []hold) {
	for _, pool := range sets {
		var own Answer
		if pool.diagnose(&own, repository, pool.queued()); own.Verdict != Blocked {
			continue
		}
		found := hold{sentence: own.Chain[len(own.Chain)-1], cause: own.Cause, fix: own.Fix}
		i := slices.IndexFunc(holds, func(h hold) bool { return h.sentence == found.sentence && h.fix == found.fix })
		if i < 0 {
			i, holds = len(holds), append(holds, found)
		}
		holds[i].pools = append(holds[i].pools, pool.key.String())
	}
	return holds
}

func (c *Cluster) lastDelivery(now time.Time) string {
	switch {
	case !c.HeardAt.IsZero():
		return fmt.Sprintf("the receiver last heard from GitHub about %s ago", between(c.HeardAt, now))
	case len(c.Missing) > 0:
		return "an administrator can see when the receiver last heard from GitHub"
	default:
		return "the receiver has never heard from GitHub"
	}
}
