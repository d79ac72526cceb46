package spend

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// source is one installation's totals, or a team's copy of them. Its prices are known only once all of it is read.
type source struct {
	usage.Result
	isCopy bool
	// hasRows is true if the query has selected any of its rows.
	hasRows bool
}

// tally sums rows as they are read.
type tally struct {
	Query
	// from and to are those days of the query that can have totals.
	from, to usage.Day
	sources  []*source
	sums     map[Subject]*sum
	total    sum
	// hasOther is true if a name that the grouping shows was folded.
	hasOther bool

	day  usage.Day
	date string
}

// sum is what will be an item.
type sum struct {
	usage.Totals
	lots []lot
	// latest is kept only for a job.
	latest latestRuns
}

// lot is the part of a sum that has one price.
type lot struct {
	from                 *source
	size                 string
	busy, idle, starting usage.Spell
	// wasOutOfMemory is true if this size has been too small for a job.
	wasOutOfMemory bool
}

// latestRuns are those in the pool in which a job ran most often on its last day.
type latestRuns struct {
	from             *source
	day              usage.Day
	jobs             int64
	kind, pool, size string
	mode             v1alpha1.Mode
	request          usage.Resources
}

func newTally(q Query) *tally {
	return &tally{Query: q, from: max(q.From, q.earliest()), to: min(q.To, q.Today), sums: map[Subject]*sum{}}
}

func (t *tally) add(from *source, day usage.Day, row *usage.Row) {
	from.hasRows = true
	if !t.By.HasIdleTime() {
		if row.Idle, row.Starting = (usage.Spell{}), (usage.Spell{}); row.Jobs == 0 && row.Busy.Seconds == 0 {
			return
		}
	}
	if day != t.day {
		t.day, t.date = day, day.String()
	}
	subject := t.By.subjectOf(t.date, row.Key)
	t.hasOther = t.hasOther || subject.Pool == usage.Other || subject.Repository == usage.Other
	s := t.sums[subject]
	if s == nil {
		s = &sum{}
		t.sums[subject] = s
	}
	s.add(from, row)
	t.total.add(from, row)
	if t.By == ByJob && row.Jobs > 0 && (day > s.latest.day || day == s.latest.day && row.Jobs > s.latest.jobs) {
		s.latest = latestRuns{from, day, row.Jobs, row.Kind, row.Pool, row.Size, row.Mode, row.Request}
	}
}

func (s *sum) add(from *source, row *usage.Row) {
	s.Add(row.Totals)
	i := slices.IndexFunc(s.lots, func(l lot) bool { return l.from == from && l.size == row.Size })
	if i < 0 {
		i, s.lots = len(s.lots), append(s.lots, lot{from: from, size: row.Size})
	}
	l := &s.lots[i]
	l.busy, l.idle, l.starting = l.busy.Plus(row.Busy), l.idle.Plus(row.Idle), l.starting.Plus(row.Starting)
	l.wasOutOfMemory = l.wasOutOfMemory || row.OutOfMemory > 0
}

// report turns the sums into items, the costliest first, or else by day. allowed has the sizes of each namespace.
func (t *tally) report(allowed map[string]v1alpha1.Patterns) *Report {
	report := &Report{
		From: t.from.String(), To: t.to.String(), By: t.By, ObjectiveSeconds: int64(t.Objective / time.Second),
		Items: make([]*Item, 0, len(t.sums)), Total: t.total.item(Subject{}, t.Objective),
	}
	for subject, s := range t.sums {
		item := s.item(subject, t.Objective)
		if s.latest.from != nil && subject.Job != "" && subject.Repository != usage.Other {
			item.Kind, item.Pool, item.Fit = s.latest.kind, s.latest.pool, s.fit(allowed[subject.Namespace])
		}
		report.Items = append(report.Items, item)
	}
	slices.SortFunc(report.Items, inOrder)
	if relevant := t.relevantSources(); len(relevant) > 0 {
		oldest := slices.MinFunc(relevant, func(a, b *source) int { return a.At.Compare(b.At) })
		report.AsOf, report.IsTeamsCopy = oldest.At.UTC().Format(time.RFC3339), oldest.isCopy
	}
	report.Missing = t.missing(report)
	return report
}

func inOrder(a, b *Item) int {
	order := cmp.Or(strings.Compare(a.Day, b.Day), cmp.Compare(ptr.Deref(b.Cost, 0), ptr.Deref(a.Cost, 0)),
		cmp.Compare(b.CPURequestedSeconds, a.CPURequestedSeconds), cmp.Compare(b.BusySeconds, a.BusySeconds))
	if order != 0 {
		return order
	}
	names := func(i *Item) []string { return []string{i.Namespace, i.Repository, i.Workflow, i.Job, i.Pool, i.Kind} }
	return slices.Compare(names(a), names(b))
}

// relevantSources are those that have rows, or else all that have stored anything.
func (t *tally) relevantSources() []*source {
	anyHasRows := slices.ContainsFunc(t.sources, func(s *source) bool { return s.hasRows })
	return slices.DeleteFunc(slices.Clone(t.sources), func(s *source) bool {
		return !s.hasRows && (anyHasRows || s.At.IsZero())
	})
}

func (s *sum) item(subject Subject, objective time.Duration) *Item {
	requested := s.Busy.Plus(s.Idle).Plus(s.Starting).Requested
	item := &Item{
		Subject: subject, Jobs: s.Jobs, FailedJobs: s.Failed, KilledJobs: s.Killed,
		BusySeconds: s.Busy.Seconds, IdleSeconds: s.Idle.Seconds, StartingSeconds: s.Starting.Seconds,
		CPURequestedSeconds: cores(requested), MemoryRequestedGiBSeconds: gibibytes(requested),
		DeviceRequestedSeconds: requested.Devices, TimedJobs: s.Waits.Count(), MeasuredJobs: s.Use.Runs,
	}
	item.Cost, item.IdleCost, item.StartingCost = costsOf(s.lots)
	if item.TimedJobs > 0 {
		item.WaitMedianSeconds = new(int64(s.Waits.Quantile(0.5) / time.Second))
		item.WaitP95Seconds = new(int64(s.Waits.Quantile(0.95) / time.Second))
		item.WithinObjective = new(rounded(float64(s.Waits.Within(objective)) / float64(item.TimedJobs)))
	}
	if item.MeasuredJobs > 0 {
		item.CPUUsedSeconds, item.MemoryUsedGiBSeconds = new(cores(s.Use.Used)), new(gibibytes(s.Use.Used))
	}
	return item
}
