package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func TestOutageJudgesNothingAndHealsUnaided(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := start(t, args("--backoff-base=1h"))
		p := tm.up(pool{kind: kind, replicas: 3})
		pods := p.podNames()
		long, short := tm.hold(pods[0]), tm.hold(pods[1])

		tm.GitHub.SetFault(githubsim.Outage())
		assert.Contains(t, p.untilReason(v1alpha1.ReasonGitHubUnavailable), "503")
		tm.finish(short)
		tries := func() int { return len(tm.Nodes.History(tm.namespace, nodesim.FailedToInit)) }
		tm.untilTrue("three tries show that registration is down too", func() bool { return tries() >= 3 })
		untilEqual(tm, "ungated pods", []string{pods[0], pods[2]}, p.podNames)
		tm.elapse(11 * time.Minute) // Past the start deadline.
		assert.Equal(t, 3, tries(), "and then pods wait")
		assert.Len(t, tm.online(""), 2)

		tm.GitHub.SetFault(nil)
		p.untilSettled()
		tm.finish(long)
	})
}

func TestRateLimitsAreObeyed(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*team, time.Time){
		"primary":   func(tm *team, until time.Time) { tm.GitHub.SpendBudget(tm.Token, until) },
		"secondary": func(tm *team, until time.Time) { tm.GitHub.SetFault(githubsim.SecondaryLimit(until)) },
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := start(t, harness.Options{})
				p := tm.up(pool{replicas: 3})
				limit(tm, time.Now().Add(5*time.Minute).Truncate(time.Second))
				tm.untilEvent(v1alpha1.ReasonRateLimited)
				tm.run(4) // Runners register with the token that there is.
				p.scale(1)
				p.untilSettled()
				assert.Equal(t, 1, tm.requests(func(r githubsim.Request) bool { return r.Status == http.StatusForbidden }), "one refusal is enough")
			})
		})
	}
}

func TestRunnerMissingFromAListIsNotJudgedByIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		for i := range 150 {
			tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme/app", Name: fmt.Sprint("other-", i)})
		}
		p := tm.up(pool{replicas: 1})
		before := tm.uids()
		isSecondPage := func(r *http.Request) bool { return r.URL.Query().Get("page") == "2" }

		tm.GitHub.SetFault(githubsim.When(isSecondPage, githubsim.Outage()))
		p.untilReason(v1alpha1.ReasonGitHubUnavailable)
		// As when pages shift, every list is now whole and yet lacks our runner.
		tm.GitHub.SetFault(githubsim.When(isSecondPage, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.URL.RawQuery = "per_page=100&page=3"
			next.ServeHTTP(w, r)
		}))
		tm.untilTrue("it is asked for by name", func() bool {
			return tm.requests(func(r githubsim.Request) bool { return strings.Contains(r.Path, "name=ci-0-") }) > 0
		})
		tm.afterPasses()
		assert.Equal(t, before, tm.uids())
	})
}

func TestOneTeamsSlowHostDelaysNoOther(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		slow := githubsim.New()
		slow.SetFault(githubsim.Hang())
		const address = "http://slow.test"
		worldOf(t).Network.Add("slow.test", slow)
		// A request to it never ends, so whatever waited for one would fail this test.
		tm := start(t, args("--allowed-github-hosts="+address, "--github-timeout=1h"))
		stuck := tm.other("")
		stuck.putSecret(stuck.namespace, "github", map[string]string{"github_token": "t", "github_enterprise_url": address})
		const moreThanWorkers, queue = 40, "metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}]"
		var last *pool
		for i := range moreThanWorkers {
			last = stuck.add(pool{name: fmt.Sprint("stuck", i), replicas: 1, scope: fmt.Sprint("repository: slow/app", i), config: ownCredential})
			stuck.create(last.autoscaler(1, 2, queue+", "+ownCredential))
		}
		last.untilReason(v1alpha1.ReasonWaitingForToken)
		p := tm.up(pool{replicas: 2})
		tm.run(3)
		p.autoscale(1, 2, queue).untilScaledTo(1)
	})
}

func TestRegistrationsStayWithinASlidingWindow(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const limit, window = 4, 5 * time.Minute
		tm := start(t, args(fmt.Sprint("--registration-limit=", limit)))
		first, second := tm.add(pool{replicas: 5}), tm.add(pool{kind: deployment, name: "more", replicas: 5})
		tm.untilEvent(v1alpha1.ReasonRegistrationLimited)
		first.untilSettled()
		second.untilSettled()
		times := tm.GitHub.Registrations("acme/app")
		for i := limit; i < len(times); i++ {
			assert.GreaterOrEqual(t, times[i].Sub(times[i-limit]), window)
		}
	})
}

func TestAnAppInTroubleCostsOnlyItsTeamAndNoJob(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		troubled := tm.other("")
		app, err := tm.GiveApp(tm.ctx, troubled.namespace, "github", "acme")
		require.NoError(t, err)
		own := troubled.up(pool{name: "own", replicas: 1, config: ownCredential})
		job := troubled.hold("own-0")

		tm.GitHub.SetFault(githubsim.When(tm.GitHub.Uses(app), githubsim.Hang()))
		own.untilReason(v1alpha1.ReasonGitHubUnavailable)
		assert.True(t, apierrors.IsTooManyRequests(troubled.deletePod("own-0")))
		shared := tm.up(pool{replicas: 2})

		tm.GitHub.RevokeAppTokens(app)
		tm.GitHub.SpendBudget(app, time.Now().Add(time.Hour))
		tm.GitHub.SetFault(nil)
		own.untilReason(v1alpha1.ReasonRateLimited) // The limit is the installation's, so a new token does not lift it.
		shared.scale(1)
		shared.untilSettled()
		troubled.finish(job)
	})
}
