package cli

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/report/spend"
)

type (
	item       = *spend.Item
	itemColumn = column[item]
)

// usageFields are named after the fields of the JSON. The devices come last, so that no other column moves.
func usageFields(report *spend.Report) []itemColumn {
	columns := slices.Concat(subjectFields(report.By), []itemColumn{
		{"jobs", func(i item) csvField { return csvNumber(i.Jobs) }},
		{"failedJobs", func(i item) csvField { return csvNumber(i.FailedJobs) }},
		{"killedJobs", func(i item) csvField { return csvNumber(i.KilledJobs) }},
		{"busySeconds", func(i item) csvField { return csvNumber(i.BusySeconds) }},
		{"idleSeconds", func(i item) csvField { return csvNumber(i.IdleSeconds) }},
		{"startingSeconds", func(i item) csvField { return csvNumber(i.StartingSeconds) }},
		{"cpuRequestedSeconds", func(i item) csvField { return csvNumber(i.CPURequestedSeconds) }},
		{"memoryRequestedGiBSeconds", func(i item) csvField { return csvNumber(i.MemoryRequestedGiBSeconds) }},
		{"cost", func(i item) csvField { return csvKnown(i.Cost) }},
		{"idleCost", func(i item) csvField { return csvKnown(i.IdleCost) }},
		{"startingCost", func(i item) csvField { return csvKnown(i.StartingCost) }},
		{"timedJobs", func(i item) csvField { return csvNumber(i.TimedJobs) }},
		{"waitMedianSeconds", func(i item) csvField { return csvKnown(i.WaitMedianSeconds) }},
		{"waitP95Seconds", func(i item) csvField { return csvKnown(i.WaitP95Seconds) }},
		{"withinObjective", func(i item) csvField { return csvKnown(i.WithinObjective) }},
		{"measuredJobs", func(i item) csvField { return csvNumber(i.MeasuredJobs) }},
		{"cpuUsedSeconds", func(i item) csvField { return csvKnown(i.CPUUsedSeconds) }},
		{"memoryUsedGiBSeconds", func(i item) csvField { return csvKnown(i.MemoryUsedGiBSeconds) }},
	})
	if report.By == spend.ByJob {
		columns = append(columns, fitFields()...)
	}
	for _, device := range slices.Sorted(maps.Keys(report.Total.DeviceRequestedSeconds)) {
		columns = append(columns, itemColumn{
			string(csvText("deviceRequestedSeconds." + device)),
			func(i item) csvField { return csvNumber(i.DeviceRequestedSeconds[device]) },
		})
	}
	return columns
}

// subjectFields say what a grouping's items are about.
func subjectFields(by spend.Grouping) []itemColumn {
	namespace := itemColumn{"namespace", func(i item) csvField { return csvText(i.Namespace) }}
	kind := itemColumn{"kind", func(i item) csvField { return csvText(i.Kind) }}
	pool := itemColumn{"pool", func(i item) csvField { return csvText(i.Pool) }}
	repository := itemColumn{"repository", func(i item) csvField { return csvText(i.Repository) }}
	workflow := itemColumn{"workflow", func(i item) csvField { return csvText(i.Workflow) }}
	job := itemColumn{"job", func(i item) csvField { return csvText(i.Job) }}
	return map[spend.Grouping][]itemColumn{
		spend.ByNamespace:  {namespace},
		spend.ByPool:       {namespace, kind, pool},
		spend.ByDay:        {{"day", func(i item) csvField { return csvField(i.Day) }}},
		spend.ByRepository: {repository},
		spend.ByWorkflow:   {repository, workflow},
		spend.ByJob:        {namespace, kind, pool, repository, workflow, job},
	}[by]
}

func fitFields() []itemColumn {
	ofFit := func(name string, of func(*spend.Fit) csvField) itemColumn {
		return itemColumn{"fit." + name, func(i item) csvField { return ifSet(i.Fit, "", of) }}
	}
	ofAdvice := func(name string, of func(*spend.Advice) csvField) itemColumn {
		return ofFit("advice."+name, func(f *spend.Fit) csvField { return ifSet(f.Advice, "", of) })
	}
	return []itemColumn{
		ofFit("size", func(f *spend.Fit) csvField { return csvText(f.Size) }),
		ofFit("cpuRequest", func(f *spend.Fit) csvField { return csvNumber(f.CPURequest) }),
		ofFit("memoryRequestGiB", func(f *spend.Fit) csvField { return csvNumber(f.MemoryRequestGiB) }),
		ofFit("cpuMean", func(f *spend.Fit) csvField { return csvKnown(f.CPUMean) }),
		ofFit("cpuPeak", func(f *spend.Fit) csvField { return csvKnown(f.CPUPeak) }),
		ofFit("memoryPeakGiB", func(f *spend.Fit) csvField { return csvKnown(f.MemoryPeakGiB) }),
		ofFit("outOfMemoryJobs", func(f *spend.Fit) csvField { return csvNumber(f.OutOfMemoryJobs) }),
		ofAdvice("size", func(a *spend.Advice) csvField { return csvText(a.Size) }),
		ofAdvice("runs", func(a *spend.Advice) csvField { return csvNumber(a.Runs) }),
		ofAdvice("saving", func(a *spend.Advice) csvField { return csvKnown(a.Saving) }),
		ofAdvice("cpuSavedSeconds", func(a *spend.Advice) csvField { return csvNumber(a.CPUSavedSeconds) }),
		ofAdvice("memorySavedGiBSeconds", func(a *spend.Advice) csvField { return csvNumber(a.MemorySavedGiBSeconds) }),
	}
}

// ifSet shows a value, or gives otherwise for nil.
func ifSet[T any, Shown ~string](value *T, otherwise Shown, of func(*T) Shown) Shown {
	if value == nil {
		return otherwise
	}
	return of(value)
}
