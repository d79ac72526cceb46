package followup

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
)

// flaw is a rule that a leader of the model breaks, to show that the model would notice.
type flaw string

const (
	sendsUnstored  flaw = "sends what it has not stored"
	sendsLate      flaw = "sends on an old look"
	believesItSent flaw = "takes a lost request for one that arrived"
)

// errand is one leader's look at a run, and what follows from it. It takes a step now and then, and can die at any.
type errand struct {
	run     *modelRun
	sight   *sight
	request *request
	isSent  bool
	reply   error
}

// step reports whether the errand is over.
func (e *errand) step(w *world, broken flaw) bool {
	switch {
	case broken == sendsLate && e.request != nil && w.now.Sub(e.sight.at) < 2*showsWithin:
		return false
	case w.chance(8):
		return true
	case w.chance(50):
		return false
	case e.request == nil && broken == sendsUnstored:
		e.request = w.book.clone().decide(e.sight, w.now)
		return e.request == nil
	case e.request == nil:
		e.request = w.book.decide(e.sight, w.now)
		return e.request == nil
	case e.isSent:
		w.book.answer(e.request, e.reply)
		return true
	}
	e.isSent, e.reply = true, errors.New("no reply")
	if !w.chance(20) && (broken == sendsLate || w.now.Sub(e.sight.at) <= sendWithin) {
		if reply := w.carryOut(e.run, e.request); !w.chance(30) {
			e.reply = reply
		}
	} else if broken == believesItSent {
		e.reply = nil
	}
	return false
}

// runModel has two leaders follow 60 runs, of which half begin at once. It returns what has gone wrong.
func runModel(seed uint64, broken flaw, outcomes map[history.Outcome]int) []string {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(2e9, 0), book: &Book{}, limit: 1 + int(seed%3)}
	var errands []*errand
	for step := 0; step < 900 || len(w.news)+len(w.book.where((*Case).isOpen)) > 0 ||
		slices.ContainsFunc(w.runs, func(r *modelRun) bool { return r.has("") }); step++ {
		for len(w.runs) < min(30+step/10, 60) {
			w.startRun()
		}
		w.isCalm = step > 900
		w.tick()
		w.book.review(func(c *Case) v1alpha1.FollowUp { return c.Asks }, w.now)
		for _, c := range w.book.where((*Case).isOpen) {
			if w.IntN(6) == 0 { // Errands for one run overlap, as those of two leaders do.
				r := w.runs[slices.IndexFunc(w.runs, func(r *modelRun) bool { return r.id == c.Run.ID })]
				errands = append(errands, &errand{run: r, sight: w.look(r)})
			}
		}
		errands = slices.DeleteFunc(errands, func(e *errand) bool { return e.step(w, broken) })
	}
	for _, c := range w.book.Cases {
		outcomes[c.Kill.Outcome]++
	}
	return append(w.wrongs, w.omissions()...)
}

// omissions are the runs that should have passed, and any storm of re-runs.
func (w *world) omissions() (wrongs []string) {
	for _, r := range w.runs {
		isUsedUp := slices.ContainsFunc(r.latest(), func(last *modelJob) bool {
			starts := map[time.Time]bool{}
			for _, j := range r.jobs {
				if j.Name == last.Name {
					starts[j.StartedAt] = true
				}
			}
			return last.cause != "" && len(starts) > w.limit
		})
		if r.has("failure", github.Cancelled) && !r.isLost && !isUsedUp {
			wrongs = append(wrongs, fmt.Sprintf("run %d has not passed: %+v", r.id, r.views[len(r.views)-1].jobs))
		}
	}
	const widestRun = 4
	for i, first := range w.restarts {
		for k, last := range w.restarts[i:] {
			if k >= burst+widestRun+int((last.Sub(first)+sendWithin)/pace) {
				return append(wrongs, fmt.Sprintf("%d jobs ran again within %s", k+1, last.Sub(first)))
			}
		}
	}
	return wrongs
}

func TestEachKilledJobRunsAgainOnceAndNoOtherDoes(t *testing.T) {
	t.Parallel()
	outcomes := map[history.Outcome]int{}
	for seed := range uint64(15) {
		require.Empty(t, runModel(seed, "", outcomes), "seed %d", seed)
	}
	t.Log(outcomes)
	for _, outcome := range []history.Outcome{
		history.Restarted, history.Overtaken, history.Ineligible, history.Exhausted, history.Cancelled, history.Replaced, history.Entangled,
	} {
		assert.Positive(t, outcomes[outcome], outcome)
	}
	assert.Zero(t, outcomes[history.Expired])
}

func TestTheModelNoticesABrokenRule(t *testing.T) {
	t.Parallel()
	for broken, want := range map[flaw]string{sendsUnstored: "repeats", sendsLate: "repeats", believesItSent: "has not passed"} {
		var wrongs []string
		for seed := uint64(0); seed < 50 && !strings.Contains(fmt.Sprint(wrongs), want); seed++ {
			wrongs = runModel(seed, broken, map[history.Outcome]int{})
		}
		assert.Contains(t, fmt.Sprint(wrongs), want, "a leader that %s", broken)
	}
}
