package web

import (
	"slices"

	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/spend"
	"github.com/paddock/paddock/internal/report/why"
)

type jobView struct {
	// Link is what the user has pasted, and Mistake what is wrong with it.
	Link, Mistake string
	Answers       []jobAnswer
	Missing       []string
}

type jobAnswer struct {
	why.Answer
	GitHub   string
	Attempts []*why.Job
	// Runs sums the job's recent runs. It may be nil. Gaps says what the totals lack.
	Runs *spend.Item
	Gaps []string
}

func readJob(v *visit) (*jobView, error) {
	view := &jobView{Link: v.query.Get("link")}
	link, mistake := why.ParseLink(view.Link)
	switch {
	case view.Link == "":
		return view, nil
	case mistake != nil:
		view.Mistake = mistake.Error()
		return view, nil //nolint:nilerr // The form shows it.
	}
	cluster, err := why.Read(v.ctx(), v.Cluster, v.Namespace, link.Run, link.Job)
	if err != nil {
		return nil, err
	}
	view.Missing = cluster.Missing
	reports := map[string]*spend.Report{}
	isListed := map[*why.Job]bool{}
	for _, found := range slices.Backward(cluster.Explain(link, v.now)) {
		answer, j := jobAnswer{Answer: found}, found.Job
		if j != nil {
			answer.GitHub = githubOf(cluster.Pools, j)
		}
		if j != nil && j.Kind != "" && !isListed[j] { // Only a job's latest attempt lists them all.
			if reports[j.Namespace] == nil {
				reports[j.Namespace] = v.readRuns(j.Namespace)
			}
			answer.Attempts = cluster.Attempts(j)
			for _, attempt := range answer.Attempts {
				isListed[attempt] = true
			}
			answer.Runs = reports[j.Namespace].OfJob(j.Repository, j.Workflow, j.Name)
			answer.Gaps = reports[j.Namespace].Missing
		}
		view.Answers = slices.Insert(view.Answers, 0, answer)
	}
	return view, nil
}

// readRuns turns an error into a note, since the answer is of use without the totals.
func (v *visit) readRuns(namespace string) *spend.Report {
	today := usage.DayOf(v.now)
	report, err := spend.Read(v.ctx(), v.Cluster, spend.Query{
		Namespace: namespace, Home: v.Home, By: spend.ByJob, Objective: spend.DefaultObjective,
		From: today - usage.ByJob.KeptFor(), To: today, Today: today,
	})
	if err != nil {
		return &spend.Report{Missing: []string{err.Error()}}
	}
	return report
}

func githubOf(pools []inventory.Pool, j *why.Job) string {
	if i := slices.IndexFunc(pools, func(p inventory.Pool) bool { return p.Adapter.Key() == j.PoolKey() }); i >= 0 {
		return pools[i].Record.GitHub
	}
	return ""
}
