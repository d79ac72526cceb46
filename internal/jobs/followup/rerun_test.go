package followup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/sizes"
)

var struck = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func killOn(runner string) Case {
	return Case{
		Key: runner, At: struck, Run: RunKey{"acme/app", 7}, Asks: v1alpha1.FollowUp{RerunKilledJobs: 1, ReportToGitHub: true},
		Kill: Kill{Cause: history.SpotInterruption, Runner: runner, StartedBy: struck, StruckAt: struck},
	}
}

// ranOn is a job that is named after its runner. Its times are seconds from the kill.
func ranOn(id int64, runner, conclusion string, start, end time.Duration) github.RunJob {
	return github.RunJob{
		ID: id, Attempt: 1, Name: runner, Runner: runner, Conclusion: conclusion,
		StartedAt: struck.Add(start * time.Second), EndedAt: struck.Add(end * time.Second),
	}
}

func endedRun(after time.Duration, jobs ...github.RunJob) *sight {
	return &sight{
		key: RunKey{"acme/app", 7}, at: struck.Add(after), isWhole: true, jobs: jobs,
		run: github.Run{ID: 7, Attempt: 1, Conclusion: "failure", UpdatedAt: struck, Commit: "abc"},
	}
}

func TestWhatFollowsFromARunThatHasEnded(t *testing.T) {
	a, b := ranOn(1, "a", "failure", -60, 1), ranOn(2, "b", github.Cancelled, -60, 1)
	honest, gate, stopped := ranOn(3, "x", "failure", -60, -9), ranOn(3, "x", "failure", 5, 9), ranOn(3, "x", github.Cancelled, -60, 2)
	const soon, late = time.Minute, 11 * time.Minute
	for name, c := range map[string]struct {
		killed string
		sight  *sight
		by     github.Canceller
		want   string
	}{
		"one":                           {"a", endedRun(soon, a), 0, "job 1 []"},
		"one that counts as cancelled":  {"b", endedRun(soon, b), 0, "job 2 []"},
		"two":                           {"ab", endedRun(soon, a, b), 0, "job 0 [ ]"},
		"one beside a failure":          {"a", endedRun(soon, a, honest), 0, "job 1 []"},
		"two beside what may be a kill": {"ab", endedRun(soon, a, b, honest), 0, "nothing [ ]"},
		"two beside a failure":          {"ab", endedRun(late, a, b, honest), 0, "nothing [Entangled Entangled]"},
		"two before a gate":             {"ab", endedRun(late, a, b, gate), 0, "job 1 [ ]"},
		"one of a matrix":               {"a", endedRun(soon, a, stopped), github.ByMatrix, "job 0 []"},
		"one beside a time-out":         {"a", endedRun(soon, a, stopped), github.ByTimeLimit, "job 1 []"},
		"cancelled by a person":         {"a", endedRun(soon, a, stopped), github.ByPerson, "nothing [Cancelled]"},
		"cancelled by nobody yet":       {"a", endedRun(soon, a, stopped), github.ByUnknown, "nothing []"},
		"cancelled by nobody":           {"a", endedRun(late, a, stopped), github.ByUnknown, "nothing [Cancelled]"},
		"succeeded":                     {"a", endedRun(soon, ranOn(1, "a", github.Success, -60, 9)), 0, "nothing [Survived]"},
		"failed before the kill":        {"a", endedRun(late, ranOn(1, "a", "failure", -60, -9)), 0, "nothing [Unconfirmed]"},
		"started after the kill":        {"a", endedRun(late, ranOn(1, "a", "failure", 9, 60)), 0, "nothing [Unconfirmed]"},
		"on another runner":             {"a", endedRun(late, honest), 0, "nothing [Unconfirmed]"},
		"among its runner's jobs":       {"a", endedRun(soon, ranOn(4, "a", "failure", -90, -2), ranOn(5, "a", "failure", -1, 1), ranOn(6, "a", "failure", 2, 9)), 0, "job 5 []"},
	} {
		book := &Book{}
		for _, runner := range strings.Split(c.killed, "") {
			kill := killOn(runner)
			kill.Kill.IsSought = true
			book.add(kill)
		}
		c.sight.cancellers = map[int64]github.Canceller{3: c.by}
		sent, outcomes := "nothing", []history.Outcome{}
		if next := book.decide(c.sight, c.sight.at); next != nil {
			sent = fmt.Sprint("job ", next.job)
		}
		for _, kill := range book.Cases {
			outcomes = append(outcomes, kill.Kill.Outcome)
		}
		assert.Equal(t, c.want, fmt.Sprint(sent, " ", outcomes), name)
	}
}

func TestOneJobOfAMatrixShowsWhetherAFailureIsItsGate(t *testing.T) {
	killed, sibling, other := ranOn(1, "a", "failure", -60, 1), ranOn(2, "s", github.Cancelled, -60, 2), ranOn(3, "t", github.Cancelled, -60, 2)
	gate := ranOn(4, "gate", "failure", 5, 9)
	carried := func(j github.RunJob) github.RunJob { j.ID, j.Attempt = j.ID+10, 2; return j }
	passed, failed, gateAgain := carried(ranOn(2, "s", github.Success, 70, 90)), carried(ranOn(2, "s", "failure", 70, 90)), carried(ranOn(4, "gate", "failure", 95, 99))
	sibling.Name, other.Name, passed.Name, failed.Name = "test (s)", "test (t)", "test (s)", "test (s)"
	for name, c := range map[string]struct {
		second []github.RunJob
		want   string
	}{
		"it is":                     {[]github.RunJob{carried(killed), passed, carried(other), gateAgain}, "job 0"},
		"it is not":                 {[]github.RunJob{carried(killed), passed, carried(other), carried(gate)}, "job 11"},
		"that job fails":            {[]github.RunJob{carried(killed), failed, carried(other), gateAgain}, "job 11"},
		"a person repeats the gate": {[]github.RunJob{carried(killed), carried(sibling), carried(other), gateAgain}, "job 11"},
	} {
		book := &Book{Cases: []Case{killOn("a")}}
		look := func(after time.Duration, second ...github.RunJob) *request {
			s := endedRun(after, append([]github.RunJob{killed, sibling, other, gate}, second...)...)
			s.cancellers = map[int64]github.Canceller{2: github.ByMatrix, 3: github.ByMatrix}
			s.run.Attempt = s.jobs[len(s.jobs)-1].Attempt
			return book.decide(s, s.at)
		}
		first := look(time.Minute)
		require.NotNil(t, first, name)
		assert.Equal(t, sibling.ID, first.job, name)
		book.answer(first, nil)
		assert.Nil(t, look(2*time.Minute), "%s: GitHub may not show that request yet", name)
		next := look(11*time.Minute, c.second...)
		require.NotNil(t, next, name)
		assert.Equal(t, c.want, fmt.Sprint("job ", next.job), name)
		book.answer(next, nil)
		assert.Equal(t, history.Restarted, book.Cases[0].Kill.Outcome, name)
	}
}

func TestACaseEndsWhenItsPoolStopsAskingOrADayHasPassed(t *testing.T) {
	both := v1alpha1.FollowUp{RerunKilledJobs: 1, ReportToGitHub: true}
	for _, c := range []struct {
		asks  v1alpha1.FollowUp
		after time.Duration
		want  history.Outcome
	}{{both, time.Hour, ""}, {v1alpha1.FollowUp{ReportToGitHub: true}, 0, history.Withdrawn}, {both, caseLife + 1, history.Expired}} {
		book, asks := &Book{Cases: []Case{killOn("a")}}, func(*Case) v1alpha1.FollowUp { return c.asks }
		book.review(asks, struck.Add(c.after))
		assert.Equal(t, c.want, book.Cases[0].Kill.Outcome)
		book.review(asks, struck.Add(keptFor+1))
		assert.Empty(t, book.Cases)
	}
}

func TestAFullBookFitsItsConfigMapAndKeepsItsOpenCases(t *testing.T) {
	long, book := func(n int) string { return strings.Repeat("n", n) }, &Book{}
	for i := range maxCases + 1 {
		c := killOn(fmt.Sprint(long(60), i))
		c.Pool, c.Run.Repository = poolkey.Pool{Kind: long(20), Namespace: long(63), Name: long(63)}, long(140)
		c.Access, c.Job = Access{long(140), long(63), v1alpha1.Route{URL: long(60), Via: long(63)}}, Job{1 << 40, long(80), long(40)}
		c.Kill.Entry, c.Kill.SentAt, c.Notice = Entry{struck, struck, true, true}, struck, Notice{1 << 40, struck, long(8)}
		require.Equal(t, i < maxCases, book.add(c))
	}
	assert.Less(t, len(state.Encode(book)), 1<<20)
	book.Cases[5].close(history.Restarted)
	assert.True(t, book.add(killOn("new")))
	assert.Len(t, book.where((*Case).isOpen), maxCases)
}

func TestAJobsNameStaysTextInACheckRun(t *testing.T) {
	for name, want := range map[string]string{
		"build":                       "`build`",
		"@team [x](http://e) <b> #12": "`@team [x](http://e) <b> #12`",
		"a` **b** ``c":                "```a` **b** ``c```",
		"`a":                          "`` `a ``",
		"a\n# b":                      "`a # b`",
	} {
		c := killOn("a")
		c.confirm(github.RunJob{ID: 1, Name: name}, endedRun(0))
		c.Kill.Attempt = 1
		title, summary := render([]*Case{&c}, "https://github.com/")
		assert.Equal(t, "1 job was killed", title)
		assert.Contains(t, summary, "[The job](https://github.com/acme/app/actions/runs/7/job/1) "+want+" was killed. The cloud")
		assert.Contains(t, summary, "as attempt 2 of at most 2.")
	}
	assert.Equal(t, `group \<b\>\@x`, plain("group <b>@x"))
}

func TestEveryCauseIsExplainedAndASummaryIsBounded(t *testing.T) {
	var cases []*Case
	for i := range maxCases {
		c := killOn("a")
		c.Kill.Cause = history.Causes()[i%len(history.Causes())]
		require.NotEmpty(t, c.Kill.explain(), c.Kill.Cause)
		cases = append(cases, &c)
	}
	_, summary := render(cases, "https://github.com/")
	assert.Less(t, len(summary), 65535)
	assert.Regexp(t, `no room for \d+ more\.$`, summary)
}

func TestOnlyOneLeaderMayMakeACommitsCheckRun(t *testing.T) {
	book := &Book{Cases: []Case{killOn("a")}}
	book.Cases[0].confirm(github.RunJob{ID: 1}, endedRun(0))
	claim := func(after time.Duration) string {
		return fmt.Sprint(book.takeCheckRun(book.Cases[0].commit(), struck.Add(after)))
	}
	assert.Equal(t, []string{"0 true", "0 false", "0 true"}, []string{claim(0), claim(time.Minute), claim(showsWithin)})
	book.noteShown(9, map[string]string{"a": book.Cases[0].digest()})
	assert.Equal(t, "9 true", claim(showsWithin))
	assert.False(t, book.Cases[0].isUnshown())
	book.Cases[0].close(history.Restarted)
	assert.True(t, book.Cases[0].isUnshown())
}

func TestTheNextSizeHasMoreMemoryAndTheSameHardware(t *testing.T) {
	limits := func(resources corev1.ResourceList) corev1.ResourceRequirements {
		resources[corev1.ResourceMemory] = resource.MustParse("6Gi")
		return corev1.ResourceRequirements{Limits: resources}
	}
	catalog := sizes.BuiltIn().With(map[string]*sizes.Size{
		"gpu": {Runner: limits(corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")})},
		"arm": {Runner: limits(corev1.ResourceList{}), NodeSelector: map[string]string{corev1.LabelArchStable: "arm64"}},
	})
	for present, want := range map[string]string{"small": "medium", "medium": "large", "large": "", "gpu": ""} {
		assert.Equal(t, want, nextSize(catalog, present, catalog.Names(), v1alpha1.ModeDockerSidecar), present)
	}
}

func TestALackNamesThePermission(t *testing.T) {
	both := v1alpha1.FollowUp{RerunKilledJobs: 1, ReportToGitHub: true}
	for granted, want := range map[github.Permissions]string{
		{}: `^rerunKilledJobs .*scope repo.*Checks: read.*; reportToGitHub needs a GitHub App`, {IsApp: true}: `Actions: write; .*Checks: write$`,
		{IsApp: true, WritesActions: true}: `Checks: read.*Checks: write$`, {IsApp: true, ReadsActions: true, WritesActions: true, ReadsChecks: true, WritesChecks: true}: `^$`,
		{IsApp: true, ReadsChecks: true, WritesChecks: true}: `Actions: write; reportToGitHub .*Actions: read`,
	} {
		assert.Regexp(t, want, describeLack(both, granted))
	}
}
