package web

import (
	"cmp"
	"fmt"

	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/report/fleet"
	"github.com/paddock/paddock/internal/report/inventory"
)

func (v *visit) poolPage(view *poolView) content {
	parent := v.poolHref(view.Parent)
	return content{title: view.Namespace + "/" + view.Name, tab: fleetTab, main: Group{
		P(Class("crumbs"), link(v.href("/"), "Fleet"), Text(" / "+view.Namespace),
			If(parent != "", Group{Text(" / "), link(parent, view.Parent.Name)})),
		H1(Text(view.Name+" "), stateMark(view.State)),
		P(Class("lead"), Text(view.Kind), If(view.Scope != "", Text(" for "+view.Scope)),
			Text(" · "+cmp.Or(view.Message, "the operator has not reported on this pool"))),
		If(len(view.Problems) > 0, Ul(Class("problems"), ID("problems"), Map(view.Problems, v.problem))),
		v.loadTiles(view.Load),
		Section(ID("sizing"), H2(Text("Why it has this many runners")), v.sizing(view.Pool)),
		Section(ID("timeline"), v.recentJobs(view)),
		Section(ID("runners"), v.runners(view)),
		If(view.ByHour != "", Section(ID("rush"), Class("charts"), chartFigure("Jobs by hour of the day",
			quiet(fmt.Sprintf("Of the last %s, most came between %s %s.",
				plural.Count(view.Jobs, "job"), view.BusiestHour, v.zoneName())), view.ByHour, ""))),
	}}
}

func (v *visit) sizing(p *fleet.Pool) Node {
	if len(p.Parts) == 0 {
		return P(Class("card"), Text(cmp.Or(p.Sizing, p.Message)))
	}
	return table("Sizes", loadHead("Size"), TBody(Map(p.Parts, func(size *fleet.Pool) Node {
		return Tr(rowHeading(v.sizeName(size), quiet(cmp.Or(size.Sizing, "The operator has not made this size."))),
			v.loadCells(size))
	})))
}

func (v *visit) recentJobs(view *poolView) Node {
	total, jobs := view.Jobs, nothing("It has had no job yet.")
	if view.OnlyKilled {
		total, jobs = view.Killed, nothing("The platform has killed none of its recent jobs.")
	}
	if view.Timeline.Shown > 0 {
		jobs = table("Recent jobs", Class("timeline"),
			head(headings("Job"), Th(Class("legend"), swatch("waiting", "Waiting"), Text(" "),
				swatch("scheduling", "Scheduling"), Text(" "), swatch("running", "Running")),
				figureHeadings("Waited", "Scheduling", "Ran"), headings("Ending")),
			Map(view.Timeline.Bursts, v.burstRows))
	}
	choice := func(text, which string, isChosen bool) Node {
		return A(Href(v.poolHref(view.Key(), "jobs", which)), If(isChosen, Aria("current", "true")), Text(text))
	}
	return Group{
		Div(Class("heading"),
			H2(Text("Recent jobs"), If(view.Timeline.Shown > 0, remark(Textf("%d of %d", view.Timeline.Shown, total)))),
			Nav(Class("tabs"), Aria("label", "Which jobs"), choice("All", "", !view.OnlyKilled),
				choice(fmt.Sprintf("Killed (%d)", view.Killed), "killed", view.OnlyKilled))),
		If(view.Key().IsLoose(), quiet("These, and the queue, are those of all the namespace's bare pods and Jobs.")),
		jobs,
	}
}

func (v *visit) burstRows(b *burst) Node {
	axis := Div(Class("axis"), Span(Text(v.clock(b.From))), Span(Text(v.clock(b.To))))
	return TBody(Tr(Class("group"), Td(), Td(axis), Td(ColSpan("4"))), Map(b.Lanes, v.laneRow))
}

func (v *visit) laneRow(l lane) Node {
	isKilled := l.Cause != ""
	return Tr(ID(fmt.Sprintf("job:%s:%s:%d", l.URL, l.Name, l.QueuedAt.Unix())), If(isKilled, Class("killed")),
		rowHeading(Class("name"), v.jobLink(l.Job), remark(isolated(l.Repository))),
		Td(Class("lane"), SVG(Aria("hidden", "true"),
			Map(l.Bars, func(b bar) Node { return El("rect", Class(b.Phase), Attr("x", b.X), Width(b.Width)) }),
			If(isKilled, El("text", Attr("x", l.End), Attr("dx", "8"), Attr("y", "15"), Text("✕"))))),
		figures(l.Queued.String(), l.Scheduling.String(), l.Ran.String()), Td(ending(l.Job)))
}

func (v *visit) runners(view *poolView) Node {
	if len(view.Shown) == 0 {
		return Group{H2(Text("Runners")), nothing("It has no runner now.")}
	}
	isCut := len(view.Shown) < len(view.Runners)
	return Group{
		H2(Text("Runners"), remark(If(isCut, Textf("%d of ", len(view.Shown))), number(len(view.Runners)))),
		table("Runners", head(headings("Pod", "State"), figureHeadings("Age"), headings("Node", "Job")),
			TBody(Map(view.Shown, func(r inventory.Runner) Node { return v.runnerRow(r, view.GitHub) }))),
		If(isCut, P(Class("quiet"), Text("To list them all: "),
			code(fmt.Sprintf("paddock status -n %s %s", view.Namespace, view.Reference())))),
	}
}

func (v *visit) runnerRow(r inventory.Runner, github string) Node {
	address := onGitHub(github, r.Job)
	return Tr(ID("pod:"+r.Pod),
		rowHeading(Text(r.Pod)), cell(string(r.State)), figures(v.age(r.Created)), cell(r.Node),
		Td(Class("name"), linkIfAny(v.jobHref(r.Job), isolated(cmp.Or(r.JobName, r.Job, "–"))),
			If(address != "", remark(link(address, "On GitHub ↗")))))
}
