package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/spend"
	"github.com/paddock/paddock/internal/report/why"
)

type item = *spend.Item

// tableColumn is one of the table's.
type tableColumn struct {
	heading cell
	of      func(item) cell
}

func (o usageOptions) print(out output, report *spend.Report) {
	period := fmt.Sprintf("from %s to %s (UTC)", report.From, report.To)
	switch {
	case len(report.Items) > 0:
		printUsage(out, report)
		origin := "the operator's totals"
		if report.IsTeamsCopy {
			origin = "the namespace's copy of the totals"
		}
		out.line("\nThese are the days %s, in %s as of %s.", cell(period), cell(origin), text(report.AsOf))
		if !report.By.HasIdleTime() {
			out.line("Idle and starting runners belong to no job. See them with --by pool.")
		}
	case o.allNamespaces:
		out.line("No usage found %s.", cell(period))
	default:
		out.line("No usage found in namespace %s %s. Add -A to look in every namespace.",
			text(o.namespace), cell(period))
	}
	printMissing(out, report)
}

func printMissing(out output, report *spend.Report) {
	for _, sentence := range report.Missing {
		out.line("%s", text(sentence))
	}
}

func printUsage(out output, report *spend.Report) {
	columns := slices.Concat(amountColumns(report), waitColumns(report))
	if report.By == spend.ByJob {
		columns = append(columns, fitColumns()...)
	}
	line := func(first cell, of func(tableColumn) cell) []cell {
		row := append(make([]cell, 0, 1+len(columns)), first)
		for _, c := range columns {
			row = append(row, of(c))
		}
		return row
	}
	rows := newTable(line(cell(strings.ToUpper(string(report.By))), func(c tableColumn) cell { return c.heading })...)
	for _, i := range report.Items {
		rows.add(line(subjectOf(report.By, i), func(c tableColumn) cell { return c.of(i) })...)
	}
	if len(report.Items) > 1 {
		rows.add(line("TOTAL", func(c tableColumn) cell { return c.of(report.Total) })...)
	}
	rows.print(out)
}

func subjectOf(by spend.Grouping, i item) cell {
	const unknown = "(unknown)"
	repository, workflow := cmp.Or(i.Repository, unknown), cmp.Or(i.Workflow, unknown)
	switch by {
	case spend.ByPool:
		return text(poolkey.Pool{Namespace: i.Namespace, Name: i.Pool}.String())
	case spend.ByRepository:
		return text(repository)
	case spend.ByWorkflow:
		return text(repository + ": " + workflow)
	case spend.ByJob:
		return text(repository + ": " + workflow + " / " + cmp.Or(i.Job, unknown))
	default:
		return text(i.Day + i.Namespace)
	}
}

func amountColumns(report *spend.Report) (columns []tableColumn) {
	add := func(applies bool, heading cell, of func(item) cell) {
		if applies {
			columns = append(columns, tableColumn{heading, of})
		}
	}
	isByJob, hasIdleTime, hasCost := report.By == spend.ByJob, report.By.HasIdleTime(), report.Total.Cost != nil
	add(isByJob, "POOL", func(i item) cell {
		if i.Kind == "" {
			return textOrDash(i.Namespace)
		}
		return subjectOf(spend.ByPool, i)
	})
	add(true, "JOBS", func(i item) cell { return number(i.Jobs) })
	add(true, "BUSY", func(i item) cell { return runnerTime(i.BusySeconds) })
	add(hasIdleTime, "IDLE", func(i item) cell { return runnerTime(i.IdleSeconds) })
	add(hasIdleTime, "STARTING", func(i item) cell { return runnerTime(i.StartingSeconds) })
	// A job's line is long already, so there money stands for its hours.
	hasHours := !isByJob || !hasCost
	add(hasHours, "CPU-HOURS", func(i item) cell { return hours(i.CPURequestedSeconds) })
	add(hasHours, "GIB-HOURS", func(i item) cell { return hours(i.MemoryRequestedGiBSeconds) })
	for _, device := range slices.Sorted(maps.Keys(report.Total.DeviceRequestedSeconds)) {
		add(hasHours, text(strings.ToUpper(device)+"-HOURS"),
			func(i item) cell { return hours(float64(i.DeviceRequestedSeconds[device])) })
	}
	add(hasCost, "COST", func(i item) cell { return money(i.Cost) })
	add(hasCost && hasIdleTime, "OF-IT-IDLE", func(i item) cell { return money(i.IdleCost) })
	add(hasCost && hasIdleTime, "OF-IT-STARTING", func(i item) cell { return money(i.StartingCost) })
	return columns
}

func waitColumns(report *spend.Report) []tableColumn {
	wait := func(seconds *int64) cell { return cell((*why.Seconds)(seconds).String()) }
	objective := span(time.Duration(report.ObjectiveSeconds) * time.Second)
	within := cell("WITHIN-" + objective.String())
	return []tableColumn{
		{"WAIT-P50", func(i item) cell { return wait(i.WaitMedianSeconds) }},
		{"WAIT-P95", func(i item) cell { return wait(i.WaitP95Seconds) }},
		{within, func(i item) cell { return spend.IfSet(i.WithinObjective, "-", percent) }},
	}
}

func fitColumns() []tableColumn {
	ofFit := func(heading cell, of func(*spend.Fit) cell) tableColumn {
		return tableColumn{heading, func(i item) cell { return spend.IfSet(i.Fit, "-", of) }}
	}
	ofAdvice := func(heading cell, of func(*spend.Advice) cell) tableColumn {
		return ofFit(heading, func(f *spend.Fit) cell { return spend.IfSet(f.Advice, "-", of) })
	}
	peakOf := func(peak *float64, request float64) cell {
		return spend.IfSet(peak, "?", twoPlaces) + "/" + twoPlaces(&request)
	}
	return []tableColumn{
		ofFit("CPU-PEAK/REQUEST", func(f *spend.Fit) cell { return peakOf(f.CPUPeak, f.CPURequest) }),
		ofFit("GIB-PEAK/REQUEST", func(f *spend.Fit) cell { return peakOf(f.MemoryPeakGiB, f.MemoryRequestGiB) }),
		ofFit("OOM", func(f *spend.Fit) cell { return number(f.OutOfMemoryJobs) }),
		ofAdvice("BEST-SIZE", func(a *spend.Advice) cell { return text(a.Size) }),
		ofAdvice("RUNS", func(a *spend.Advice) cell { return number(a.Runs) }),
		ofAdvice("SAVING", func(a *spend.Advice) cell {
			inHours := hours(a.CPUSavedSeconds) + " CPU-hours, " + hours(a.MemorySavedGiBSeconds) + " GiB-hours"
			return spend.IfSet(a.Saving, inHours, twoPlaces)
		}),
	}
}

func twoPlaces(value *float64) cell { return cell(spend.TwoPlaces(*value)) }

func money(cost *float64) cell { return spend.IfSet(cost, "-", twoPlaces) }

func hours(seconds float64) cell { return cell(spend.Hours(seconds)) }

func percent(share *float64) cell { return cell(spend.Percent(*share)) }

func runnerTime(seconds int64) cell { return cell(spend.RunnerTime(seconds)) }
