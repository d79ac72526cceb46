package followup

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
)

// world is a GitHub with workflow runs whose jobs pass, fail and are killed, and a book that hears of the kills.
type world struct {
	*rand.Rand
	now    time.Time
	book   *Book
	limit  int
	runs   []*modelRun
	nextID int64
	// news are the witnesses of kills that have yet to reach the book, by the time at which they do.
	news []news
	// isCalm ends the faults, and wrongs lists what Paddock should not have done.
	isCalm bool
	wrongs []string
	// restarts has a time for each killed job that Paddock has had run again.
	restarts []time.Time
}

type news struct {
	at time.Time
	Case
}

type modelRun struct {
	id int64
	// isMatrix has a failure cancel the other jobs, and isCalled has GitHub refuse to repeat a single one.
	isMatrix, isCalled bool
	// isLost says that something other than a kill has decided the run's end.
	isLost, isReplaced bool
	attempt            int
	jobs               []*modelJob
	repeats            map[string]int
	// views are what GitHub has shown of the run, the latest last. A reader may be given an earlier one.
	views []sight
}

type modelJob struct {
	github.RunJob
	endsAt    time.Time
	fate      string
	cause     history.Cause
	canceller github.Canceller
}

func (r *modelRun) latest() []*modelJob {
	return slices.DeleteFunc(slices.Clone(r.jobs), func(j *modelJob) bool { return j.Attempt != r.attempt })
}

func (r *modelRun) has(conclusions ...string) bool {
	return slices.ContainsFunc(r.latest(), func(j *modelJob) bool { return slices.Contains(conclusions, j.Conclusion) })
}

func (w *world) chance(percent int) bool { return !w.isCalm && w.IntN(100) < percent }

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.Int64N(int64(most/time.Second))) * time.Second
}

func (w *world) startRun() {
	w.nextID++
	r := &modelRun{id: w.nextID, attempt: 1, isMatrix: w.chance(30), isCalled: w.chance(15), repeats: map[string]int{}}
	for i := range 1 + w.IntN(4) {
		w.startJob(r, fmt.Sprint("job ", i), 0)
	}
	w.runs = append(w.runs, r)
	w.show(r)
}

func (w *world) startJob(r *modelRun, name string, least time.Duration) {
	w.nextID++
	j := &modelJob{fate: github.Success, endsAt: w.now.Add(least + w.upTo([]time.Duration{10 * time.Second, 5 * time.Minute}[w.IntN(2)]))}
	j.RunJob = github.RunJob{ID: w.nextID, Attempt: r.attempt, Name: name, Runner: fmt.Sprint("runner-", w.nextID), StartedAt: w.now}
	switch {
	case w.chance(35):
		j.fate, j.cause = []string{"failure", github.Cancelled}[w.IntN(2)], history.NodeLost
	case w.chance(5):
		j.fate, j.cause = "failure", []history.Cause{history.OutOfMemory, history.Forced}[w.IntN(2)]
	case w.chance(15):
		j.fate = "failure"
	}
	r.jobs = append(r.jobs, j)
}

// tick moves the clock, ends the jobs that are due, lets people interfere, and brings news to the book.
func (w *world) tick() {
	w.now = w.now.Add(5 * time.Second)
	for _, r := range w.runs {
		for _, j := range r.latest() {
			if j.Conclusion == "" && !w.now.Before(j.endsAt) {
				w.end(r, j)
			}
		}
		switch {
		case w.IntN(2000) > 1 || w.isCalm:
		case r.has("") && w.chance(50):
			w.cancel(r, github.ByPerson)
		case r.has(""):
			r.isReplaced, r.isLost = true, true
			w.show(r)
		case r.has("failure", github.Cancelled):
			// GitHub's call for a whole run has no precondition, so a person's attempt must outlast a look and a request.
			w.rerun(r, 2*time.Minute, func(j *modelJob) bool { return j.Conclusion != github.Success })
		}
	}
	w.news = slices.DeleteFunc(w.news, func(n news) bool {
		n.At = w.now
		return !w.now.Before(n.at) && w.book.add(n.Case)
	})
}

func (w *world) end(r *modelRun, j *modelJob) {
	j.Conclusion, j.EndedAt = j.fate, w.now
	r.isLost = r.isLost || j.fate != github.Success && j.cause != history.NodeLost
	c := Case{Key: j.Runner, Run: RunKey{ID: r.id}, Asks: v1alpha1.FollowUp{RerunKilledJobs: int32(w.limit)}, Kill: Kill{
		Cause: j.cause, Runner: j.Runner, StartedBy: w.now, StruckAt: w.now,
	}}
	for at, i := w.now.Add(w.upTo(7*time.Minute)), 0; j.cause != "" && (i == 0 || w.chance(50)); i++ {
		w.news = append(w.news, news{at, c})
		at, c.Kill.Cause = at.Add(w.upTo(10*time.Minute)), history.Evicted // A later witness sees only the effects.
	}
	if r.isMatrix && j.fate == "failure" {
		w.cancel(r, github.ByMatrix)
	}
	w.show(r)
}

func (w *world) cancel(r *modelRun, by github.Canceller) {
	for _, j := range r.latest() {
		if j.Conclusion == "" {
			j.Conclusion, j.EndedAt, j.canceller, j.cause = github.Cancelled, w.now, by, ""
		}
	}
	r.isLost = r.isLost || by == github.ByPerson
	w.show(r)
}

func (w *world) rerun(r *modelRun, least time.Duration, isChosen func(*modelJob) bool) {
	before := r.latest()
	r.attempt++
	for _, j := range before {
		if isChosen(j) {
			w.startJob(r, j.Name, least)
			continue
		}
		carried := *j
		w.nextID++
		carried.ID, carried.Attempt = w.nextID, r.attempt
		r.jobs = append(r.jobs, &carried)
	}
	w.show(r)
}

func (w *world) show(r *modelRun) {
	view := sight{
		key: RunKey{ID: r.id}, at: w.now, isWhole: true, isReplaced: r.isReplaced, cancellers: map[int64]github.Canceller{},
		run: github.Run{ID: r.id, Attempt: r.attempt, UpdatedAt: w.now},
	}
	if !r.has("") {
		view.run.Conclusion = "ended"
	}
	for _, j := range r.jobs {
		view.jobs, view.cancellers[j.ID] = append(view.jobs, j.RunJob), j.canceller
	}
	r.views = append(r.views, view)
}

// look gives the run as it was up to a minute ago.
func (w *world) look(r *modelRun) *sight {
	i, asOf := len(r.views)-1, w.now
	if w.chance(30) {
		asOf = asOf.Add(-w.upTo(time.Minute))
	}
	for i > 0 && r.views[i].at.After(asOf) {
		i--
	}
	view := r.views[i]
	view.at = w.now
	return &view
}

func refusal(message string) error {
	return &github.Error{Reason: v1alpha1.ReasonGitHubRefused, Status: http.StatusForbidden, Message: message}
}

// carryOut answers a request as GitHub does, and judges it.
func (w *world) carryOut(r *modelRun, sent *request) error {
	isChosen := func(j *modelJob) bool { return j.ID == sent.job || sent.job == 0 && j.Conclusion != github.Success }
	switch {
	case r.has(""):
		return refusal("This workflow is already running")
	case !slices.ContainsFunc(r.latest(), isChosen):
		return refusal("Only jobs from the current attempt can be re-run")
	case sent.job != 0 && r.isCalled:
		return refusal("Jobs in this workflow run cannot be re-run")
	}
	for _, j := range r.latest() {
		if !isChosen(j) {
			continue
		}
		isKilled := j.cause == history.NodeLost
		if isKilled {
			r.repeats[j.Name], w.restarts = r.repeats[j.Name]+1, append(w.restarts, w.now)
		}
		isCancelled := slices.ContainsFunc(r.latest(), func(o *modelJob) bool { return o.canceller == github.ByPerson })
		if !isKilled && j.canceller != github.ByMatrix || r.repeats[j.Name] > w.limit || r.isReplaced || isCancelled {
			w.wrongs = append(w.wrongs, fmt.Sprintf("run %d repeats %+v, %d times now", r.id, *j, r.repeats[j.Name]))
		}
	}
	w.rerun(r, 0, isChosen)
	return nil
}
