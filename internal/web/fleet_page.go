package web

import (
	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/report/fleet"
	"github.com/paddock/paddock/internal/report/why"
)

func (v *visit) fleetPage(view *fleetView) content {
	page := content{title: "Fleet", tab: fleetTab, main: Group{partial(view.Missing...)}}
	switch {
	case len(view.Missing) > 0 && len(view.Seen) == 0:
		page.main = append(page.main, Section(Class("blank"),
			H1(Text("You may read none of the namespaces that were tried")),
			P(Text("Name one in which you have the role "), code("view"), Text(".")),
			command("paddock dashboard -n NAMESPACE")))
	case len(view.Pools) == 0:
		page.main = append(page.main, If(len(view.Problems) > 0, v.needsAction(view)), firstSteps())
	default:
		page.main = append(page.main, v.needsAction(view), Section(ID("pools"),
			H2(Text("Pools"), remark(Textf("%s in %s",
				plural.Count(len(view.Pools), "pool"), plural.Count(len(view.Teams), "namespace")))),
			v.loadTiles(view.Total), table("Pools", loadHead("Pool"), Map(view.Teams, v.teamRows))))
	}
	return page
}

func (v *visit) needsAction(view *fleetView) Node {
	problems := Group{P(Class("calm"), mark(why.Good, Text("Nothing needs action.")))}
	if folded := len(view.MoreProblems); len(view.Problems) > 0 {
		problems = Group{
			H2(Text("Needs action"), remark(number(len(view.Problems)+folded))),
			Ul(Class("problems"), Map(view.Problems, v.problem)),
			If(folded > 0, Details(ID("more"), Summary(Textf("%d more", folded)),
				Ul(Class("problems"), Map(view.MoreProblems, v.problem)))),
		}
	}
	return Group{H1(Text("Fleet")), Section(ID("problems"), problems)}
}

func (v *visit) teamRows(pools []*fleet.Pool) Node {
	team := pools[0].Namespace
	return TBody(ID("team:"+team),
		Tr(Class("group"), Th(ColSpan("8"), Scope("rowgroup"), Text(team))), Map(pools, v.poolRows))
}

func (v *visit) poolRows(p *fleet.Pool) Node {
	return Group{
		Tr(ID("pool:"+p.Namespace+"/"+p.Reference()),
			rowHeading(link(v.poolHref(p.Key()), p.Name), remark(Text(p.Kind), If(p.Scope != "", Text(" · "+p.Scope)))),
			v.loadCells(p)),
		Map(p.Parts, func(size *fleet.Pool) Node {
			return Tr(Class("size"), rowHeading(v.sizeName(size)), v.loadCells(size))
		}),
	}
}

const firstPool = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: ci}
spec:
  repository: OWNER/REPO
  autoscaling: {maxReplicas: 20}
  sizes: [small, large]`

func firstSteps() Node {
	return Section(Class("blank"), ID("first-steps"), H1(Text("There are no pools yet")), Ol(
		Li(Text("An administrator opts a namespace in, and allows it a repository or an organization."),
			command("kubectl label namespace NAMESPACE actions.summerwind.dev/runners=enabled"),
			command("kubectl annotate namespace NAMESPACE actions.summerwind.dev/allowed-scopes=OWNER/REPO")),
		Li(Text("Apply a pool there, with "), code("kubectl -n NAMESPACE apply -f ci.yaml"), Text("."),
			command(firstPool)),
		Li(Text("Write "), code("runs-on: ci-small"),
			Text(" in a workflow. This page shows the pool as soon as it exists."))))
}
