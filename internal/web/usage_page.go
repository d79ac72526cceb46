package web

import (
	"fmt"

	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/report/spend"
	"github.com/paddock/paddock/internal/report/why"
)

func (v *visit) usagePage(view *usageView) content {
	totals := Group{Section(Class("blank"), ID("no-usage"), H2(Text("No usage in these days")),
		P(Text("Totals come within minutes of the first job. "), link(v.href("/"), "The fleet"),
			Text(" shows whether a pool is ready for one.")))}
	if len(view.ByDay.Items) > 0 {
		totals = Group{
			view.tiles(), view.charts(),
			Section(ID("teams"), H2(Text("By team")), table("By team", view.head("Namespace"),
				TBody(Map(view.ByTeam.Items, func(team *spend.Item) Node { return v.teamUsage(view, team) })))),
			Section(ID("savings"), H2(Text("Jobs that would save most in another size")), savings(view.Savings)),
			Section(ID("days"), H2(Text("By day")), table("By day", view.head("Day"),
				TBody(Map(view.ByDay.Items, func(day *spend.Item) Node {
					return Tr(rowHeading(Text(day.Day)), view.cells(day))
				})))),
			v.downloads(view),
		}
	}
	return content{title: "Usage", tab: usageTab, main: Group{
		If(view.IsConfined, partial("you may not read the totals of all teams, so these are those of "+view.Namespace)),
		If(view.IsOld, P(Class("notice"), strong(fmt.Sprintf("These totals are %s old.", v.age(view.AsOf))),
			Text(" Either no runner has run since, or the operator does not store them: "), code("paddock doctor"),
			Text(" tells."))),
		v.usageHeading(view),
		totals,
		If(len(view.Missing) > 0, Section(ID("gaps"),
			H2(Text("What these figures lack")), Ul(Class("chain quiet"), items(view.Missing)))),
	}}
}

// usageHref keeps the view's days and objective.
func (v *visit) usageHref(view *usageView, path string, pairs ...string) string {
	return v.href(path, append(pairs, "days", view.Days, "objective", view.Objective)...)
}

func (v *visit) usageHeading(view *usageView) Node {
	isChosen := view.Namespace != "" && !view.IsConfined
	return Div(Class("heading"),
		Div(H1(Text("Usage"), If(view.Namespace != "", Text(" of "+view.Namespace))),
			P(Class("lead"), Textf("%s to %s, in days of UTC", view.ByDay.From, view.ByDay.To),
				If(!view.AsOf.IsZero(), Text(" · as of "+v.clock(view.AsOf))),
				If(view.ByDay.IsTeamsCopy, Text(" · from the namespace's copy of the totals")),
				If(isChosen, Group{Text(" · "), link(v.usageHref(view, "/usage"), "All teams")}))),
		v.form("/usage", If(isChosen, hiddenField("namespace", view.Namespace)),
			menu("Days back", "days", view.Periods, view.Days),
			menu("Objective", "objective", view.Objectives, view.Objective), Button(Text("Show"))))
}

func menu(label, name string, options []string, chosen string) Node {
	return Label(Text(label+" "), Select(Name(name), Map(options, func(option string) Node {
		return Option(If(option == chosen, Selected()), Text(option))
	})))
}

func (view *usageView) hasPrices() bool { return view.ByDay.Total.Cost != nil }

func wait(seconds *int64) string { return (*why.Seconds)(seconds).String() }

func (view *usageView) tiles() Node {
	total := view.ByDay.Total
	spent := tile("CPU-hours", Text(spend.Hours(total.CPURequestedSeconds)))
	if view.hasPrices() {
		spent = tile("Cost, at the chart's prices", Text(spend.TwoPlaces(*total.Cost)),
			If(total.IdleCost != nil, remark(Text(or("", total.IdleCost, spend.TwoPlaces)+" of it idle"))))
	}
	return Dl(Class("tiles"), ID("totals"), spent,
		tile("Jobs", number(total.Jobs), remark(Textf("%d killed", total.KilledJobs))),
		tile("Median wait", Text(wait(total.WaitMedianSeconds)),
			remark(Text("95th percentile "+wait(total.WaitP95Seconds)))),
		tile("Started within "+view.Objective, Text(or("-", total.WithinObjective, spend.Percent))))
}

func (view *usageView) charts() Node {
	spent := "Runner-hours"
	if view.hasPrices() {
		spent = "Cost"
	}
	legend := func(lower, upper string) Node {
		return P(Class("legend"), swatch("running", lower), Text(" "), swatch("scheduling", upper))
	}
	return Section(Class("charts"), ID("charts"),
		chartFigure(spent+" by day", legend("Busy", "Idle and starting"), view.SpendChart, "It is zero so far."),
		chartFigure("Waiting by day", legend("Median", "Up to the 95th percentile"), view.WaitChart,
			"No job is known to have waited."))
}

func (view *usageView) head(first string) Node {
	return head(headings(first), figureHeadings("Jobs", "Median wait", "95th percentile", "Within "+view.Objective,
		"Busy", "Idle", "CPU-hours", "GiB-hours"), If(view.hasPrices(), figureHeadings("Cost", "Of it idle")))
}

func (view *usageView) cells(item *spend.Item) Node {
	return Group{
		figures(fmt.Sprint(item.Jobs), wait(item.WaitMedianSeconds), wait(item.WaitP95Seconds),
			or("-", item.WithinObjective, spend.Percent),
			spend.RunnerTime(item.BusySeconds), spend.RunnerTime(item.IdleSeconds),
			spend.Hours(item.CPURequestedSeconds), spend.Hours(item.MemoryRequestedGiBSeconds)),
		If(view.hasPrices(), Group{
			Td(Class("n"), strong(or("-", item.Cost, spend.TwoPlaces))),
			figures(or("-", item.IdleCost, spend.TwoPlaces)),
		}),
	}
}

func (v *visit) teamUsage(view *usageView, team *spend.Item) Node {
	name := Text(team.Namespace)
	if view.Namespace == "" {
		name = link(v.usageHref(view, "/usage", "namespace", team.Namespace), team.Namespace)
	}
	return Tr(ID("team:"+team.Namespace), rowHeading(name), view.cells(team))
}

// savings takes jobs that have advice.
func savings(jobs []*spend.Item) Node {
	if len(jobs) == 0 {
		return nothing("No measured job would cost less in another size.")
	}
	return table("Savings", head(headings("Job", "Size", "Best size"),
		figureHeadings("CPU: peak / request", "GiB: peak / request", "Runs", "Saving")), TBody(Map(jobs, savingRow)))
}

func savingRow(job *spend.Item) Node {
	name, fit := job.Job, job.Fit
	if job.Workflow != "" {
		name = job.Workflow + " / " + name
	}
	beside := func(peak *float64, request float64) string {
		return or("?", peak, spend.TwoPlaces) + " / " + spend.TwoPlaces(request)
	}
	return Tr(
		rowHeading(Class("name"), isolated(name),
			remark(isolated(job.Repository), Textf(" · %s/%s", job.Namespace, job.Pool))),
		cell(fit.Size), Td(strong(fit.Advice.Size)),
		figures(beside(fit.CPUPeak, fit.CPURequest), beside(fit.MemoryPeakGiB, fit.MemoryRequestGiB),
			fmt.Sprint(fit.Advice.Runs)),
		Td(Class("n"), strong(saving(fit.Advice))))
}

func (v *visit) downloads(view *usageView) Node {
	return Section(ID("csv"), Class("heading"), H2(Text("Download as CSV, by")),
		Nav(Class("tabs"), Aria("label", "CSV files"), Map(spend.Groupings(), func(by spend.Grouping) Node {
			return link(v.usageHref(view, "/usage.csv", "by", string(by), "namespace", view.Namespace), string(by))
		})))
}
