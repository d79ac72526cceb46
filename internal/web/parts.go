package web

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/report/fleet"
	"github.com/paddock/paddock/internal/report/spend"
	"github.com/paddock/paddock/internal/report/why"
)

// step is a fix, with the part that can be pasted into a shell set apart.
type step struct{ Words, Command string }

var endsInCommand = regexp.MustCompile(`(?s)^(|.*?: )((?:kubectl|paddock|helm) .*)$`)

func stepOf(fix string) step {
	if parts := endsInCommand.FindStringSubmatch(fix); parts != nil {
		return step{parts[1], parts[2]}
	}
	return step{Words: strings.TrimPrefix(fix, "# ")}
}

func (s step) show() Node { return Group{Text(s.Words), If(s.Command != "", command(s.Command))} }

func remedy(lead, fix string) Node { return P(strong(lead), Text(" "), stepOf(fix).show()) }

// partial says what is hidden from the user, if anything is.
func partial(missing ...string) Node {
	return If(len(missing) > 0,
		P(Class("notice"), strong("This view is partial:"), Textf(" %s.", strings.Join(missing, ". Also, "))))
}

// form asks for the page at that path again, with other values.
func (v *visit) form(path string, fields ...Node) Node {
	access := v.access()
	return Form(Action(path), Class("ask"), ID("ask"),
		Map(slices.Sorted(maps.Keys(access)), func(name string) Node { return hiddenField(name, access.Get(name)) }),
		Group(fields))
}

func hiddenField(name, value string) Node { return Input(Type("hidden"), Name(name), Value(value)) }

func stateMark(state condition.State) Node {
	return mark(why.ToneOf(state), Text(cmp.Or(string(state.Reason), "Unknown")))
}

func jobTitle(j *why.Job) Node { return isolated(cmp.Or(j.Title(), "A job without a name")) }

func (v *visit) jobLink(j *why.Job) Node { return linkIfAny(v.jobHref(j.URL), jobTitle(j)) }

func ending(j *why.Job) Node {
	switch {
	case j.Cause != "":
		return mark(why.Bad, strong("Killed:"), Textf(" %s", j.Cause))
	case j.HasFailed():
		return mark(why.Unsure, Text(j.Ending()))
	case j.Result == history.ResultSuccess:
		return mark(why.Good, Text(j.Ending()))
	default:
		return mark(why.Neutral, Text(j.Ending()))
	}
}

func (v *visit) problem(p fleet.Problem) Node {
	tone := why.Bad
	if p.IsWarning() {
		tone = why.Unsure
	}
	subject := linkIfAny(v.poolHref(p.Pool), Text(p.Pool.String()))
	if p.Autoscaler != "" {
		subject = Text(p.Pool.Namespace + " " + p.Autoscaler)
	} else if p.Pool.Kind == "" {
		subject = Text("No pool can run a job")
	}
	return Li(Class("problem "+string(tone)),
		Div(H3(mark(tone, Text(p.Severity.String())), Text(" "), subject),
			v.waiting(p.Job), Map(p.Details, quiet)),
		Div(remedy("Fix:", p.Fix), If(p.Otherwise != "", remedy("If that will not do:", p.Otherwise))))
}

func (v *visit) waiting(j *why.Job) Node {
	if j == nil {
		return nil
	}
	return P(v.jobLink(j), Text(" of "), isolated(cmp.Or(j.Repository, "a hidden repository")),
		Textf(" has waited %s.", j.Queued))
}

func (v *visit) longestWait(queue why.Queue) string {
	if queue.Since.IsZero() {
		return "–"
	}
	return v.age(queue.Since)
}

func (v *visit) loadTiles(load fleet.Load) Node {
	return Dl(Class("tiles"), tile("Busy", number(load.Busy)), tile("Idle", number(load.Idle)),
		tile("Starting", number(load.Starting)), tile("Draining", number(load.Draining)),
		tile("Queued jobs", number(load.Queue.Length)), tile("Longest wait", Text(v.longestWait(load.Queue))))
}

// loadHead begins a table of pools or sizes. A narrow window leaves out its rare column.
func loadHead(first string) Node {
	return head(headings(first), figureHeadings("Busy", "Idle", "Starting"), Th(Class("n rare"), Text("Draining")),
		figureHeadings("Queued", "Longest wait"), headings("State"))
}

func (v *visit) loadCells(p *fleet.Pool) Node {
	fading := func(class, figure string) Node {
		if figure == "0" || figure == "–" {
			class += " zero"
		}
		return Td(Class(class), Text(figure))
	}
	return Group{
		fading("n", fmt.Sprint(p.Busy)), fading("n", fmt.Sprint(p.Idle)), fading("n", fmt.Sprint(p.Starting)),
		fading("n rare", fmt.Sprint(p.Draining)), fading("n", fmt.Sprint(p.Queue.Length)),
		fading("n", v.longestWait(p.Queue)), Td(stateMark(p.State)),
	}
}

func (v *visit) sizeName(size *fleet.Pool) Node {
	return Group{
		linkIfAny(v.poolHref(size.Key()), Text(size.Size)),
		If(size.RunsOn != "", remark(Text("runs-on: "+size.RunsOn))),
	}
}

func saving(advice *spend.Advice) string {
	return or(fmt.Sprintf("%s CPU-hours, %s GiB-hours",
		spend.Hours(advice.CPUSavedSeconds), spend.Hours(advice.MemorySavedGiBSeconds)), advice.Saving, spend.TwoPlaces)
}

// chartFigure hides the chart from screen readers, which get its figures from the caption or a table.
func chartFigure(heading string, caption Node, chart svg, ifEmpty string) Node {
	drawing := Div(Aria("hidden", "true"), Raw(string(chart)))
	if chart == "" {
		drawing = quiet(ifEmpty)
	}
	return Figure(FigCaption(H2(Text(heading)), caption), drawing)
}
