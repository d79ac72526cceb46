package web

import (
	"fmt"

	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/report/spend"
	"github.com/paddock/paddock/internal/report/why"
)

func (v *visit) jobPage(view *jobView) content {
	hasMistake := view.Mistake != ""
	return content{title: "Job", tab: jobTab, main: Group{
		H1(Text("Why does a job wait, or how did it end?")),
		v.form("/job",
			Label(Text("The link of a job or a run on GitHub "),
				Input(Name("link"), Value(view.Link), Required(), AutoComplete("off"), Attr("spellcheck", "false"),
					Placeholder("https://github.com/OWNER/REPO/actions/runs/RUN/job/JOB"),
					If(len(view.Answers) == 0, AutoFocus()),
					If(hasMistake, Group{Aria("invalid", "true"), Aria("describedby", "mistake")}))),
			Button(Text("Explain"))),
		If(hasMistake, P(Class("notice bad"), ID("mistake"), Text(view.Mistake))),
		If(view.Link == "", P(Class("quiet"),
			Text("Copy the address from the job's page on GitHub, or choose a job on a pool's page. "+
				"The answer is that of "), code("paddock why"), Text("."))),
		partial(view.Missing...),
		Map(view.Answers, v.answerCard),
	}}
}

func (v *visit) answerCard(a jobAnswer) Node {
	headline := a.Headline()
	return Article(Class("card answer"),
		jobHeading(a.Job, a.GitHub),
		P(Class("headline"), mark(headline.Tone, Text(headline.Sentence))),
		Ul(Class("chain"), items(a.Chain)),
		If(a.Fix != "", remedy("Fix:", a.Fix)),
		If(len(a.Attempts) > 0, Group{
			H3(Text("Attempts")),
			table("Attempts", Class("attempts"),
				head(headings("Queued", "Pool", "Pod", "Node"), figureHeadings("Waited", "Ran"), headings("Ending")),
				TBody(Map(a.Attempts, v.attemptRow))),
			recentRuns(a.Runs),
			If(a.Runs == nil || a.Runs.MeasuredJobs == 0, Map(a.Gaps, quiet)),
		}))
}

func jobHeading(j *why.Job, github string) Node {
	if j == nil {
		return nil
	}
	address := onGitHub(github, j.URL)
	return Div(Class("heading"),
		H2(jobTitle(j), remark(isolated(j.Repository))), If(address != "", link(address, "On GitHub ↗")))
}

func (v *visit) attemptRow(j *why.Job) Node {
	queued := "–"
	if !j.QueuedAt.IsZero() {
		queued = v.clock(j.QueuedAt)
	}
	return Tr(If(j.Cause != "", Class("killed")),
		rowHeading(Text(queued), If(j.Attempt > 0, remark(Textf("attempt %d", j.Attempt)))),
		Td(linkIfAny(v.poolHref(j.PoolKey()), Text(j.PoolKey().String()))), cell(j.Pod), cell(j.Node),
		figures(j.Queued.String(), j.Ran.String()), Td(ending(j)))
}

func recentRuns(runs *spend.Item) Node {
	const heading = "Requested beside used"
	if runs == nil {
		return Group{H3(Text(heading)), quiet("No ended run of this job is in the totals yet.")}
	}
	return Group{
		H3(Text(heading), remark(Textf("%s, %d measured, most lately in %s/%s",
			plural.Count(int(runs.Jobs), "recent run"), runs.MeasuredJobs, runs.Namespace, runs.Pool))),
		fitTiles(runs.Fit),
	}
}

func fitTiles(fit *spend.Fit) Node {
	if fit == nil {
		return nil
	}
	best := Text("?")
	if fit.Advice != nil {
		best = Group{Text(fit.Advice.Size), remark(Text(whyBest(fit)))}
	}
	return Dl(Class("tiles fit"), peakTile("CPU, in cores", fit.CPUPeak, fit.CPURequest),
		peakTile("Memory, in GiB", fit.MemoryPeakGiB, fit.MemoryRequestGiB), tile("Best size", best))
}

func peakTile(name string, peak *float64, request float64) Node {
	value := Group{
		Text(or("?", peak, spend.TwoPlaces)), remark(Textf("at its peak, of %s requested", spend.TwoPlaces(request))),
	}
	if peak != nil {
		value = append(value, Meter(Value(fmt.Sprint(*peak)), Max(fmt.Sprint(request)), Aria("hidden", "true")))
	}
	return tile(name, value)
}

func whyBest(fit *spend.Fit) (text string) {
	if fit.Size != "" {
		text = "in place of " + fit.Size + ", "
	}
	switch {
	case fit.Advice.Size == fit.Size:
		return "which it has"
	case fit.Advice.Saves():
		return text + "with a saving of " + saving(fit.Advice)
	case fit.OutOfMemoryJobs > 0:
		return fmt.Sprintf("%ssince %d of them ran out of memory", text, fit.OutOfMemoryJobs)
	default:
		return text + "to hold its peaks"
	}
}
