package spend

import (
	"io"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/base/sheet"
)

type itemColumn = sheet.Column[*Item]

// WriteCSV writes a row for each item.
func (r *Report) WriteCSV(to io.Writer) error { return sheet.Write(to, usageFields(r), r.Items, true) }

// usageFields are named after the fields of the JSON. The devices come last, so that no other column moves.
func usageFields(report *Report) []itemColumn {
	columns := slices.Concat(subjectFields(report.By), []itemColumn{
		sheet.NewColumn("jobs", func(i *Item) sheet.Field { return sheet.Number(i.Jobs) }),
		sheet.NewColumn("failedJobs", func(i *Item) sheet.Field { return sheet.Number(i.FailedJobs) }),
		sheet.NewColumn("killedJobs", func(i *Item) sheet.Field { return sheet.Number(i.KilledJobs) }),
		sheet.NewColumn("busySeconds", func(i *Item) sheet.Field { return sheet.Number(i.BusySeconds) }),
		sheet.NewColumn("idleSeconds", func(i *Item) sheet.Field { return sheet.Number(i.IdleSeconds) }),
		sheet.NewColumn("startingSeconds", func(i *Item) sheet.Field { return sheet.Number(i.StartingSeconds) }),
		sheet.NewColumn("cpuRequestedSeconds",
			func(i *Item) sheet.Field { return sheet.Number(i.CPURequestedSeconds) }),
		sheet.NewColumn("memoryRequestedGiBSeconds",
			func(i *Item) sheet.Field { return sheet.Number(i.MemoryRequestedGiBSeconds) }),
		sheet.NewColumn("cost", func(i *Item) sheet.Field { return sheet.Known(i.Cost) }),
		sheet.NewColumn("idleCost", func(i *Item) sheet.Field { return sheet.Known(i.IdleCost) }),
		sheet.NewColumn("startingCost", func(i *Item) sheet.Field { return sheet.Known(i.StartingCost) }),
		sheet.NewColumn("timedJobs", func(i *Item) sheet.Field { return sheet.Number(i.TimedJobs) }),
		sheet.NewColumn("waitMedianSeconds", func(i *Item) sheet.Field { return sheet.Known(i.WaitMedianSeconds) }),
		sheet.NewColumn("waitP95Seconds", func(i *Item) sheet.Field { return sheet.Known(i.WaitP95Seconds) }),
		sheet.NewColumn("withinObjective", func(i *Item) sheet.Field { return sheet.Known(i.WithinObjective) }),
		sheet.NewColumn("measuredJobs", func(i *Item) sheet.Field { return sheet.Number(i.MeasuredJobs) }),
		sheet.NewColumn("cpuUsedSeconds", func(i *Item) sheet.Field { return sheet.Known(i.CPUUsedSeconds) }),
		sheet.NewColumn("memoryUsedGiBSeconds",
			func(i *Item) sheet.Field { return sheet.Known(i.MemoryUsedGiBSeconds) }),
	})
	if report.By == ByJob {
		columns = append(columns, fitFields()...)
	}
	for _, device := range slices.Sorted(maps.Keys(report.Total.DeviceRequestedSeconds)) {
		columns = append(columns, sheet.NewColumn(
			string(sheet.Text("deviceRequestedSeconds."+device)),
			func(i *Item) sheet.Field { return sheet.Number(i.DeviceRequestedSeconds[device]) },
		))
	}
	return columns
}

// subjectFields say what a grouping's items are about.
func subjectFields(by Grouping) []itemColumn {
	namespace := sheet.NewColumn("namespace", func(i *Item) sheet.Field { return sheet.Text(i.Namespace) })
	kind := sheet.NewColumn("kind", func(i *Item) sheet.Field { return sheet.Text(i.Kind) })
	pool := sheet.NewColumn("pool", func(i *Item) sheet.Field { return sheet.Text(i.Pool) })
	repository := sheet.NewColumn("repository", func(i *Item) sheet.Field { return sheet.Text(i.Repository) })
	workflow := sheet.NewColumn("workflow", func(i *Item) sheet.Field { return sheet.Text(i.Workflow) })
	job := sheet.NewColumn("job", func(i *Item) sheet.Field { return sheet.Text(i.Job) })
	return map[Grouping][]itemColumn{
		ByNamespace:  {namespace},
		ByPool:       {namespace, kind, pool},
		ByDay:        {sheet.NewColumn("day", func(i *Item) sheet.Field { return sheet.Field(i.Day) })},
		ByRepository: {repository},
		ByWorkflow:   {repository, workflow},
		ByJob:        {namespace, kind, pool, repository, workflow, job},
	}[by]
}

func fitFields() []itemColumn {
	ofFit := func(name string, of func(*Fit) sheet.Field) itemColumn {
		return sheet.NewColumn("fit."+name, func(i *Item) sheet.Field { return IfSet(i.Fit, "", of) })
	}
	ofAdvice := func(name string, of func(*Advice) sheet.Field) itemColumn {
		return ofFit("advice."+name, func(f *Fit) sheet.Field { return IfSet(f.Advice, "", of) })
	}
	return []itemColumn{
		ofFit("size", func(f *Fit) sheet.Field { return sheet.Text(f.Size) }),
		ofFit("cpuRequest", func(f *Fit) sheet.Field { return sheet.Number(f.CPURequest) }),
		ofFit("memoryRequestGiB", func(f *Fit) sheet.Field { return sheet.Number(f.MemoryRequestGiB) }),
		ofFit("cpuMean", func(f *Fit) sheet.Field { return sheet.Known(f.CPUMean) }),
		ofFit("cpuPeak", func(f *Fit) sheet.Field { return sheet.Known(f.CPUPeak) }),
		ofFit("memoryPeakGiB", func(f *Fit) sheet.Field { return sheet.Known(f.MemoryPeakGiB) }),
		ofFit("outOfMemoryJobs", func(f *Fit) sheet.Field { return sheet.Number(f.OutOfMemoryJobs) }),
		ofAdvice("size", func(a *Advice) sheet.Field { return sheet.Text(a.Size) }),
		ofAdvice("runs", func(a *Advice) sheet.Field { return sheet.Number(a.Runs) }),
		ofAdvice("saving", func(a *Advice) sheet.Field { return sheet.Known(a.Saving) }),
		ofAdvice("cpuSavedSeconds", func(a *Advice) sheet.Field { return sheet.Number(a.CPUSavedSeconds) }),
		ofAdvice("memorySavedGiBSeconds", func(a *Advice) sheet.Field { return sheet.Number(a.MemorySavedGiBSeconds) }),
	}
}
