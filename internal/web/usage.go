package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/report/spend"
)

const (
	mostSavings = 10
	// oldAfter is twice the longest that an operator with a runner goes without storing its totals.
	oldAfter = 40 * time.Minute
)

type usageView struct {
	// Namespace is empty for all. IsConfined says that the user may not read those.
	Days, Objective, Namespace string
	IsConfined                 bool
	Periods, Objectives        []string

	ByDay, ByTeam *spend.Report
	Savings       []*spend.Item
	Missing       []string
	AsOf          time.Time
	IsOld         bool

	SpendChart, WaitChart svg
}

// usageQuery reads the address. Its days are those of "paddock usage --since".
func (v *visit) usageQuery(by spend.Grouping) (spend.Query, error) {
	longest := int(usage.ByRepository.KeptFor())
	days, err := strconv.Atoi(cmp.Or(v.query.Get("days"), "7"))
	if err != nil || days < 0 || days > longest {
		return spend.Query{}, badAddress(fmt.Sprintf("days must be a number from 0 to %d.", longest))
	}
	objective, err := time.ParseDuration(cmp.Or(v.query.Get("objective"), spend.DefaultObjective.String()))
	if err != nil || objective < 0 {
		return spend.Query{}, badAddress("objective must be a length of time, such as 30s or 2m.")
	}
	today := usage.DayOf(v.now)
	q := spend.Query{
		Namespace: v.query.Get("namespace"), Home: v.Home, By: by, Objective: objective,
		From: today - usage.Day(days), To: today, Today: today,
	}
	if err := q.Check(); err != nil {
		return q, badAddress(err.Error())
	}
	return q, nil
}

// report confines the query to the user's own namespace if all are too much to ask for.
func (v *visit) report(q *spend.Query) (*spend.Report, error) {
	report, err := spend.Read(v.ctx(), v.Cluster, *q)
	if apierrors.IsForbidden(err) && q.Namespace == "" {
		q.Namespace = v.Namespace
		return spend.Read(v.ctx(), v.Cluster, *q)
	}
	return report, err
}

func readUsage(v *visit) (*usageView, error) {
	q, err := v.usageQuery(spend.ByDay)
	if err != nil {
		return nil, err
	}
	view := &usageView{
		Days: fmt.Sprint(int(q.To - q.From)), Objective: cmp.Or(v.query.Get("objective"), q.Objective.String()),
	}
	view.Periods = appendNew([]string{"1", "7", "14", "30", "90"}, view.Days)
	view.Objectives = appendNew([]string{"10s", "30s", "1m", "2m", "5m"}, view.Objective)
	var byJob *spend.Report
	for _, part := range []struct {
		by   spend.Grouping
		into **spend.Report
	}{{spend.ByDay, &view.ByDay}, {spend.ByNamespace, &view.ByTeam}, {spend.ByJob, &byJob}} {
		q.By = part.by
		if *part.into, err = v.report(&q); err != nil {
			return nil, err
		}
		for _, sentence := range (*part.into).Missing {
			view.Missing = appendNew(view.Missing, sentence)
		}
	}
	view.Namespace, view.IsConfined = q.Namespace, q.Namespace != v.query.Get("namespace")
	savings := byJob.Savings()
	view.Savings = savings[:min(len(savings), mostSavings)]
	view.AsOf, _ = time.Parse(time.RFC3339, view.ByDay.AsOf) // It is empty without totals.
	view.IsOld = !view.AsOf.IsZero() && v.now.Sub(view.AsOf) > oldAfter
	return view, view.draw(q)
}

func appendNew(list []string, one string) []string {
	if slices.Contains(list, one) {
		return list
	}
	return append(list, one)
}

// draw gives each day a place, so that a day without jobs shows as a gap. Without prices, hours stand for money.
func (view *usageView) draw(q spend.Query) (err error) {
	var labels []string
	var onJobs, unused, median, beyond []float64
	for day := q.From; day <= q.To; day++ {
		item := &spend.Item{}
		if i := slices.IndexFunc(view.ByDay.Items, func(i *spend.Item) bool { return i.Day == day.String() }); i >= 0 {
			item = view.ByDay.Items[i]
		}
		busy, idle := float64(item.BusySeconds)/3600, float64(item.IdleSeconds+item.StartingSeconds)/3600
		if view.ByDay.Total.Cost != nil {
			idle = ptr.Deref(item.IdleCost, 0) + ptr.Deref(item.StartingCost, 0)
			busy = max(ptr.Deref(item.Cost, 0)-idle, 0)
		}
		p50, p95 := ptr.Deref(item.WaitMedianSeconds, 0), ptr.Deref(item.WaitP95Seconds, 0)
		labels, onJobs, unused = append(labels, day.Start().Format("2 Jan")), append(onJobs, busy), append(unused, idle)
		median, beyond = append(median, float64(p50)), append(beyond, float64(p95-p50))
	}
	if view.SpendChart, err = barChart(labels, "", onJobs, unused); err != nil {
		return err
	}
	view.WaitChart, err = barChart(labels, " s", median, beyond)
	return err
}

func serveCSV(v *visit) {
	by := spend.Grouping(cmp.Or(v.query.Get("by"), string(spend.ByPool)))
	q, err := v.usageQuery(by)
	if !slices.Contains(spend.Groupings(), by) {
		err = badAddress("by must be one that the usage page offers, such as pool or job.")
	}
	var report *spend.Report
	if err == nil {
		report, err = v.report(&q)
	}
	if err != nil {
		v.fail(err)
		return
	}
	v.response.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.response.Header().Set("Content-Disposition",
		fmt.Sprintf(`attachment; filename="paddock-usage-by-%s-%s.csv"`, by, report.To))
	_ = report.WriteCSV(v.response) // The browser has gone.
}
