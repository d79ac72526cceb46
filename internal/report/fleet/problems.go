package fleet

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/doctor"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
)

// Problem is something that a person should act on, in the words of doctor or why.
type Problem struct {
	Severity Severity
	// Pool has no kind if the problem is that no pool can run the job.
	Pool poolkey.Pool
	// Autoscaler is set in place of a pool that does not exist.
	Autoscaler string
	// Job is the first of those that wait, if that is the problem.
	Job            *why.Job
	Details        []string
	Fix, Otherwise string
}

// Severity orders problems, the worst first.
type Severity int

// The severities.
const (
	Broken Severity = iota
	HoldsJobs
	Warning
)

func (s Severity) String() string { return [...]string{"Broken", "Jobs wait", "Warning"}[s] }

// IsWarning is true if nothing has gone wrong yet.
func (p Problem) IsWarning() bool { return p.Severity == Warning }

// Problems has at most one for each pool and size, and one for each kind of job that no pool can run.
func (f *Fleet) Problems(ctx context.Context, cluster client.Reader) (problems []Problem) {
	add := func(p Problem, found doctor.Result) {
		if found.Verdict == doctor.Warn {
			p.Severity = Warning
		}
		p.Details, p.Otherwise = []string{found.Detail}, found.Otherwise
		if p.Fix = cmp.Or(found.Fix, "paddock doctor -n "+p.Pool.Namespace); found.Verdict != "" {
			problems = append(problems, p)
		}
	}
	pools := map[poolkey.Pool]*inventory.Pool{}
	for i, p := range f.cluster.Pools {
		pools[keyOf(p)] = &f.cluster.Pools[i]
		add(Problem{Pool: keyOf(p)}, doctor.GlanceAtPool(ctx, cluster, p, f.now))
	}
	for _, autoscaler := range f.autoscalers() {
		p := Problem{Pool: autoscaler.TargetKey()}
		if pools[p.Pool] == nil {
			p.Autoscaler = autoscaler.Reference()
		}
		add(p, doctor.GlanceAtAutoscaler(ctx, cluster, autoscaler, pools[p.Pool]))
	}
	for _, answer := range f.cluster.Holdups(f.now) {
		problems = append(problems, Problem{
			Severity: HoldsJobs, Pool: answer.Job.PoolKey(), Job: answer.Job, Details: answer.Chain, Fix: answer.Fix,
		})
	}
	return joinSizes(worstOfEach(problems), pools)
}

func worstOfEach(problems []Problem) (worst []Problem) {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Severity, b.Severity) })
	isTold := map[poolkey.Pool]bool{}
	for _, problem := range problems {
		if problem.Pool.Kind == "" || !isTold[problem.Pool] {
			worst, isTold[problem.Pool] = append(worst, problem), true
		}
	}
	return worst
}

// joinSizes makes one problem of their pool out of the same one in several sizes.
func joinSizes(problems []Problem, pools map[poolkey.Pool]*inventory.Pool) (joined []Problem) {
	type sameness struct {
		whole  poolkey.Pool
		detail string
	}
	first := map[sameness]int{}
	for _, problem := range problems {
		if pool := pools[problem.Pool]; pool != nil && problem.Job == nil {
			key := sameness{problem.Pool, problem.Details[0]}
			key.whole.Name = cmp.Or(pool.SizeOf(), pool.Name)
			if i, isTold := first[key]; isTold {
				joined[i].Pool = key.whole
				continue
			}
			first[key] = len(joined)
		}
		joined = append(joined, problem)
	}
	return joined
}
