package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/fleet"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
)

const mostRunners = 200

type poolView struct {
	*fleet.Pool
	// Parent is set for a size.
	Parent   poolkey.Pool
	GitHub   string
	Problems []fleet.Problem
	// Shown are the first of the runners, those with a job first.
	Shown []inventory.Runner

	Jobs, Killed int
	OnlyKilled   bool
	Timeline     timeline
	ByHour       svg
	BusiestHour  string
}

func readPool(v *visit) (*poolView, error) {
	all, err := fleet.Read(v.ctx(), v.Cluster, v.Namespace, v.now)
	if err != nil {
		return nil, err
	}
	part := v.request.PathValue
	key := poolkey.Pool{Kind: part("kind"), Namespace: part("namespace"), Name: part("name")}
	pool := all.Find(key)
	if pool == nil {
		return nil, failure{status: http.StatusNotFound, Heading: "There is no such pool", Detail: fmt.Sprintf(
			"Namespace %s has no %s/%s, or you may not read it.", key.Namespace, key.Kind, key.Name)}
	}
	jobs, err := pool.Jobs(v.ctx(), v.Cluster, v.now)
	if err != nil {
		return nil, err
	}
	view := &poolView{
		Pool: pool, Parent: poolkey.Pool{Kind: pool.Kind, Namespace: pool.Namespace, Name: pool.SizeOf()},
		GitHub: pool.Record.GitHub, Shown: busyFirst(pool.Runners), Jobs: len(jobs),
		OnlyKilled: v.query.Get("jobs") == "killed",
	}
	view.Problems = slices.DeleteFunc(all.Problems(v.ctx(), v.Cluster), func(p fleet.Problem) bool {
		return !pool.Has(p.Pool) && p.Pool != view.Parent
	})
	for _, size := range pool.Parts {
		view.GitHub = cmp.Or(view.GitHub, size.Record.GitHub)
	}
	if view.ByHour, view.BusiestHour, err = v.chartByHour(jobs); err != nil {
		return nil, err
	}
	killed := slices.DeleteFunc(slices.Clone(jobs), func(j *why.Job) bool { return j.Cause == "" })
	if view.Killed = len(killed); view.OnlyKilled {
		jobs = killed
	}
	view.Timeline = newTimeline(jobs, v.now)
	return view, nil
}

func busyFirst(runners []inventory.Runner) []inventory.Runner {
	var busy, others []inventory.Runner
	for _, runner := range runners {
		if runner.Job != "" {
			busy = append(busy, runner)
		} else {
			others = append(others, runner)
		}
	}
	return append(busy, others...)[:min(len(runners), mostRunners)]
}

// chartByHour counts the jobs by the hour of the viewer's day in which they came. It is empty without any.
func (v *visit) chartByHour(jobs []*why.Job) (chart svg, busiest string, err error) {
	labels, counts := make([]string, 24), make([]float64, 24)
	for hour := range labels {
		labels[hour] = fmt.Sprintf("%02d", hour)
	}
	for _, j := range jobs {
		if came := cmp.Or(j.QueuedAt, j.At()); !came.IsZero() {
			counts[came.In(v.zone).Hour()]++
		}
	}
	chart, err = barChart(labels, "", counts)
	hour := slices.Index(counts, slices.Max(counts))
	return chart, fmt.Sprintf("%02d:00 and %02d:00", hour, hour+1), err
}
