package web

import (
	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/report/doctor"
	"github.com/paddock/paddock/internal/report/mirror"
	"github.com/paddock/paddock/internal/report/why"
)

// tab is one of the views that the header links to.
type tab string

const fleetTab, jobTab, usageTab tab = "Fleet", "Job", "Usage"

// content is what sets one page apart from the others.
type content struct {
	title string
	tab   tab
	main  Group
}

// layout is what every page has around its content. An outage, or the lack of a leader, means that the figures are old.
func (v *visit) layout(page content, outage *mirror.Outage, leaderless doctor.Result) Node {
	pulse := mark(why.Good, ID("live"), Text("Live"))
	if outage != nil || leaderless.Verdict != "" {
		pulse = mark(why.Bad, Text("Not current"))
	}
	view := func(name tab, path string) Node {
		return A(Href(v.href(path)), If(name == page.tab, Aria("current", "page")), Text(string(name)))
	}
	return document(page.title+" · Paddock",
		Group{Script(Src("/static/access.js")), Script(Src("/static/live.js"), Defer())},
		A(Class("skip"), Href("#main"), Text("Skip to the content")),
		Header(
			A(Class("brand"), Href(v.href("/")),
				Img(Src("/static/icon.svg"), Alt(""), Width("22"), Height("22")), Text("Paddock")),
			Nav(Aria("label", "Views"), view(fleetTab, "/"), view(jobTab, "/job"), view(usageTab, "/usage")),
			P(Class("pulse"), isolated(v.Name), Text(" "), pulse)),
		Main(ID("main"), TabIndex("-1"),
			Div(Role("status"), ID("notices"),
				P(Class("notice bad"), ID("stopped"), Attr("hidden"), strong("The dashboard has stopped"),
					Textf(", so this page is as of %s. Run ", v.clock(v.now)), code("paddock dashboard"),
					Text(" again, and open its new link.")),
				v.whyOld(outage, leaderless)),
			page.main),
		Footer(Textf("Times are in %s. This page was computed at %s.", v.zoneName(), v.clock(v.now))),
		hatching())
}

func document(title string, scripts Node, body ...Node) Node {
	return Doctype(HTML(Lang("en"),
		Head(Meta(Charset("utf-8")), Meta(Name("viewport"), Content("width=device-width, initial-scale=1")),
			TitleEl(Text(title)), Link(Rel("icon"), Href("/static/icon.svg")),
			Link(Rel("stylesheet"), Href("/static/style.css")), scripts),
		Body(body...)))
}

func (v *visit) whyOld(outage *mirror.Outage, leaderless doctor.Result) Node {
	if outage != nil {
		return P(Class("notice bad"), strong("The cluster cannot be reached."),
			If(!outage.Since.IsZero(), Textf(" The figures are as of %s.", v.clock(outage.Since))),
			Text(" The dashboard keeps trying."), remark(Textf("%v", outage.Cause)))
	}
	return If(leaderless.Verdict != "", Div(Class("notice bad"),
		strong("The figures are old:"), Textf(" %s. ", leaderless.Detail), stepOf(leaderless.Fix).show()))
}

// hatching has the patterns that the style sheet fills bars with.
func hatching() Node {
	return SVG(Class("patterns"), Aria("hidden", "true"),
		El("pattern", ID("hatch"), Width("5"), Height("5"), Attr("patternUnits", "userSpaceOnUse"),
			Attr("patternTransform", "rotate(45)"),
			El("rect", Width("5"), Height("5")), El("rect", Width("2"), Height("5"))),
		El("pattern", ID("large-hatch"), Href("#hatch"), Attr("patternTransform", "rotate(45) scale(3)")))
}

// lockedPage tells nothing of the cluster. Its script tries the key that the browser has kept.
func lockedPage() Node {
	return document("Paddock", Script(Src("/static/access.js"), Attr("data-locked")),
		Main(Class("blank"), H1(Text("This page needs the dashboard's link")),
			P(Text("Open the link that "), code("paddock dashboard"), Text(" has printed. It is new each time "+
				"the command starts. After that, your bookmarks work again in this browser."))))
}
