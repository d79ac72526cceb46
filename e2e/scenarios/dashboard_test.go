//go:build browser

package scenarios

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

const hostileName = `=1+1 <img src=//x.test onerror=alert(1)>"><script>alert(2)</script>`

// stable is a team's pool with jobs in every state.
type stable struct {
	*team
	killed, again, waiting int64
}

// The dashboard shows a whole cluster, so this test has its own, and follows it from before Paddock is installed.
func TestDashboard(t *testing.T) {
	onOwnCluster(t)
	w, err := harness.StartEmpty(t.Context(), cluster.Options{})
	require.NoError(t, err)
	t.Cleanup(w.Stop)
	simulated.Store(t, w)
	v := (&team{T: t, Installation: &harness.Installation{World: w}, ctx: t.Context(), shared: &shared{}}).view()
	v.sees("main", "Paddock is not installed in this cluster.*helm install")
	v.look("not-installed")

	require.NoError(t, w.ApplyCRDs(t.Context(), harness.Today().CRDs()))
	tm := startWithHook(t, values("prices.cpu=0.035", "prices.memory=0.0045"))
	v.sees("main", "There are no pools yet.*kubectl label namespace")
	v.look("fleet-empty")
	v.isEmptyOtherwise(tm)

	s := tm.fillStable()
	v.showsFleet(s)
	v.showsPool(s)
	v.explainsJobs(s)
	v.showsUsage(s)
	s.showsADeveloperOnlyItsOwn()
	v.saysWhenItIsNotCurrent(s)
}

func (v *viewer) isEmptyOtherwise(tm *team) {
	v.open("/usage")
	v.sees("main", "No usage in these days")
	v.look("usage-empty")
	v.open("/job")
	v.sees("main", "The link of a job or a run")
	v.look("job-empty")
	tm.add(pool{spec: "autoscaling: {maxReplicas: 2}, sizes: [small, large], " + rerunOnce})
	v.open("/pools/" + tm.namespace + "/runnerset/ci")
	v.sees("main", "ci RunnersOnline.*It has had no job yet.*It has no runner now")
	v.look("pool-empty")
	v.open("/")
	v.sees("#problems", "Nothing needs action")
}

func (tm *team) fillStable() stable {
	queue := func(name, label string, duration time.Duration) int64 {
		return tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{label}, Name: name, Duration: duration})
	}
	tm.allowScopes("acme/app")
	other := tm.other("acme/secret")
	other.add(pool{name: "hidden", replicas: 1, scope: "repository: acme/secret", config: "image: " + nodesim.ImageCrash})
	tm.up(pool{kind: deployment, name: "fixed", replicas: 2, config: "labels: [fixed]"})
	require.NoError(tm, tm.InventWeek(tm.ctx, []string{tm.namespace, other.namespace}, "integration", hostileName, "lint"))

	s := stable{team: tm, killed: queue(hostileName+"\u202e", "ci-small", githubsim.Held)}
	for _, id := range []int64{queue("lint", "ci-small", 2*time.Second), queue("build", "ci-large", 4*time.Second)} {
		tm.untilSuccess(id)
	}
	tm.untilPrints("running", "jobs")
	tm.evictJobs(s.killed)
	tm.untilOutcomes("Evicted:Restarted")
	tm.untilTrue("it runs again", func() bool {
		running := tm.GitHub.Jobs(githubsim.StatusRunning)
		if len(running) == 1 {
			s.again = running[0].ID
		}
		return s.again != 0
	})
	// The simulator's events link to another host than that of its runners. Of this job only the scale set tells.
	tm.GitHub.SetHook(githubsim.Hook{Schedule: func(string) []time.Duration { return nil }})
	tm.untilWorking(queue("integration", "ci-small", githubsim.Held))
	tm.GitHub.SetHook(tm.Hook)
	tm.untilWorking(queue(hostileName, "fixed", githubsim.Held))
	s.waiting = queue("deploy", "ci-small", githubsim.Held)
	queue("typo", "ci-smal", time.Second)
	return s
}

func (v *viewer) showsFleet(s stable) {
	v.sees("#problems", `Needs action \d Broken team-\d+/hidden .*CrashLoop.* Fix: kubectl .*`+
		`Jobs wait No pool can run a job .*typo of acme/app has waited .*nearest: "ci-small".* Fix: `)
	v.sees("#pools .tiles", "Queued jobs 2 ") // One of them has no pool.
	v.sees("#pools", `ci RunnerSet · acme/app 2 0 0 0 .* small runs-on: ci-small 2 0 0 0 .* large runs-on: ci-large 0 0 0 0 0 – `+
		`.*fixed RunnerDeployment · acme/app 1 1 0 0 0 – RunnersOnline`)
	s.untilPrints(`runnerdeployment/fixed +acme/app +2 +0 +1 +1 +0 +RunnersOnline`, "status")
	assert.Equal(v, v.origin+"/", v.eval("location.href"), "a bookmark has no key")
	v.look("fleet")

	// By keyboard, and with the focus kept while the page changes around it.
	v.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab))
	assert.Regexp(v, "/hidden$", v.eval("document.activeElement.innerText"))
	lists := v.way.lists.Load()
	first, second := s.queueIn("acme/app", "fixed"), s.queueIn("acme/app", "fixed")
	v.sees("#pools", `fixed RunnerDeployment · acme/app 2 0 0 0 1 \d+s `)
	v.afterRefreshes(2)
	assert.Equal(v, lists, v.way.lists.Load(), "an open page lists nothing again")
	v.do(chromedp.KeyEvent(kb.Enter))
	v.sees("main", `hidden CrashLoop.* Fix: kubectl .*Its spec.replicas is 1`)
	s.GitHub.Cancel(second)
	s.finish(first)
}

func (v *viewer) showsPool(s stable) {
	v.open("/pools/" + s.namespace + "/runnerset/ci")
	v.sees("#sizing", `small runs-on: ci-small Its autoscaling keeps it between 0 and 2, and now wants 2 runners: `)
	v.sees("#timeline .killed", regexp.QuoteMeta(hostileName)+` acme/app .* Killed: Evicted`)
	v.sees("#timeline", `Waiting Scheduling Running .* CI / lint acme/app \d+s \d+s \ds success`)
	v.sees("#runners", `ci-small-\d busy \S+ node-\w CI / `+regexp.QuoteMeta(hostileName))
	v.sees("footer", "Times are in IST")
	zone, err := time.LoadLocation(viewerZone)
	require.NoError(v, err)
	v.sees("#rush", fmt.Sprintf("most came between (%s|%s):00", s.GitHub.Job(s.killed).Created.In(zone).Format("15"), time.Now().In(zone).Format("15")))
	assert.Equal(v, "0", v.eval("document.querySelectorAll('main img, main script').length"))
	assert.NotContains(v, v.eval("document.body.textContent"), "\u202e")
	assert.Regexp(v, `^(`+regexp.QuoteMeta(s.GitHubURL)+`/acme/app/actions/runs/\d+,?)+$`, v.linksAway())
	v.look("pool")
	v.follow("Killed (1)")
	v.sees("#timeline", `Recent jobs ?1 of 1 `)

	v.open("/pools/" + s.namespace + "/runnerdeployment/fixed")
	v.sees("#runners", regexp.QuoteMeta(hostileName))
	assert.Empty(v, v.linksAway())
	v.open("/pools/" + s.namespace + "/runnerset/none")
	v.sees("main", "There is no such pool")
}

func (v *viewer) linksAway() string {
	return v.eval("[...document.links].filter(a => a.origin !== location.origin).map(a => a.href)")
}

func (v *viewer) ask(link string) {
	v.open("/job")
	v.sees("main", "Copy the address")
	v.untilTrue("the field has the focus", func() bool { return v.eval("document.activeElement.name") == "link" })
	v.do(chromedp.KeyEvent(link[:4]))
	v.afterRefreshes(1)
	v.do(chromedp.KeyEvent(link[4:] + kb.Enter))
}

func (v *viewer) explainsJobs(s stable) {
	v.ask(`"><img src=x onerror=alert(3)>`)
	v.sees("#mistake", "that is not the link of a job or a run")

	run, _, _ := strings.Cut(s.link(s.killed), "/job/")
	v.ask(run)
	v.sees(".attempts", `attempt 1 .* Killed: Evicted .* attempt 2 .* running`)
	v.sees(".fit", `CPU, in cores \S+ at its peak, of \d`)
	shown := v.sees("main", "It ran, and was killed.*It is running")
	said, _ := s.untilPrints("It ran, and was killed", "why", run)
	for line := range strings.Lines(said) {
		if step, isStep := strings.CutPrefix(line, "  - "); isStep {
			assert.Contains(v, shown, strings.Join(strings.Fields(step), " "))
		}
	}
	v.look("job")

	v.ask(s.link(s.waiting))
	v.sees("main", "at its maximum of 2")
}

func (v *viewer) showsUsage(s stable) {
	v.open("/usage?days=14")
	v.sees("#savings", regexp.QuoteMeta(hostileName)+` acme/`+s.namespace+` · \S+ large small 0.78 / 4.00 `)
	v.until(func() error { // Totals may be stored between the two.
		table, _ := s.paddock("usage", "-A", "--by", "namespace", "--since", "14d")
		row := regexp.MustCompile(s.namespace + ` +(\d+) +(\S+) +(\S+) +\S+ +(\S+) +(\S+) +(\S+) +(\S+) +\S+ +(\S+) +(\S+) +(\S+)\n`)
		want := string(row.ExpandString(nil, s.namespace+" $1 $8 $9 $10 $2 $3 $4 $5 $6 $7", table, row.FindStringSubmatchIndex(table)))
		if got := v.sees("#teams", s.namespace); !strings.Contains(got, want) {
			return fmt.Errorf("the page has %q, and the command:\n%s", got, table)
		}
		csv, _ := s.Command(s.ctx, "paddock", "usage", "-A", "--by", "job", "--since", "14d", "-o", "csv").Output()
		if got := v.download(v.eval("document.querySelector('#csv a:last-child').href")); got != string(csv) || !strings.Contains(got, "'=1+1") {
			return fmt.Errorf("the page's CSV is:\n%s\nand the command's:\n%s", got, csv)
		}
		return nil
	})
	assert.Equal(v, "2", v.eval("document.querySelectorAll('#charts figure > div > svg').length"))
	v.look("usage")
	v.open("/usage?days=90")
	v.look("usage-90")
	v.follow(s.namespace)
	v.sees("main", "Usage of "+s.namespace+" .*All teams")
}

func (v *viewer) download(address string) string {
	response, err := http.Get(address)
	require.NoError(v, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v, err)
	return string(body)
}

func (s stable) showsADeveloperOnlyItsOwn() {
	v := s.view("--as=developer", "-n", s.namespace)
	v.sees("main", "You may read none of the namespaces")
	v.open("/usage")
	v.sees("main", "You may not read this.*paddock dashboard -n")
	s.kubectl("create", "rolebinding", "read", "--clusterrole=view", "--user=developer")
	s.until(func() error {
		_, err := s.tryKubectl("auth", "can-i", "list", "runnersets", "--as=developer")
		return err
	})
	for _, c := range [][3]string{
		{"/", "fleet", "This view is partial: you may not list namespaces.* 2 pools in 1 namespace"},
		{"/pools/" + s.namespace + "/runnerset/ci", "pool", "Killed: Evicted"},
		{"/job?link=" + s.link(s.waiting), "job", "This view is partial.*at its maximum of 2"},
		{"/usage", "usage", "This view is partial: you may not read the totals of all teams.*the namespace's copy.*By team"},
	} {
		v.open(c[0])
		assert.NotRegexp(s, "hidden|acme/secret", v.sees("main", c[2]))
		lists := v.way.lists.Load()
		v.afterRefreshes(1)
		assert.Equal(s, lists, v.way.lists.Load(), "what is forbidden is not asked for again and again")
		v.look("restricted-" + c[1])
	}
}

func (v *viewer) saysWhenItIsNotCurrent(s stable) {
	v.open("/")
	v.sees(".pulse", "Live")
	v.way.isCut.Store(true)
	v.way.CloseClientConnections()
	v.sees("main", `The cluster cannot be reached. The figures are as of \d\d:\d\d.* fixed RunnerDeployment`)
	v.sees(".pulse", "Not current")
	v.look("outage")
	s.add(pool{name: "meanwhile"})
	v.way.isCut.Store(false)
	v.sees("#pools", "meanwhile")
	v.sees(".pulse", "Live")

	v.process.Kill()
	v.sees("main", "The dashboard has stopped")
	v.startDashboard("--port", cluster.Port(strings.TrimPrefix(v.origin, "http://")))
	v.open("/usage")
	v.sees("main", "This page needs the dashboard's link")
	v.look("locked")
	v.do(chromedp.Navigate(v.link))
	v.open("/usage")
	v.sees("main", "By team")
}
