package scenarios

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

var pathOfASet = regexp.MustCompile(`/runnerscalesets/\d+$`)

func isSetDeletion(r *http.Request) bool { return isRemoval(r) && pathOfASet.MatchString(r.URL.Path) }

// once applies a fault to the first request that matches. The result tells whether that has come.
func (tm *team) once(matches func(*http.Request) bool, fault githubsim.Fault) (hasCome func() bool) {
	var seen atomic.Bool
	tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool { return matches(r) && !seen.Swap(true) }, fault))
	return seen.Load
}

// untilSets waits for the sets that have a session to be these, each as its name and its labels, beside so many others.
func (tm *team) untilSets(others int, want ...string) {
	tm.Helper()
	untilEqual(tm, "sets with a session, and other sets", []any{want, others}, func() []any {
		var got []string
		sets := tm.GitHub.ScaleSets()
		for _, set := range sets {
			if set.HasSession {
				got = append(got, fmt.Sprint(set.Name, set.Labels))
			}
		}
		slices.Sort(got)
		return []any{got, len(sets) - len(got)}
	})
}

// addInSet makes a pool of any kind that has one spare runner, and room for five.
func (tm *team) addInSet(kind, labels string) (p *pool, relabel func(labels string)) {
	config := inSet + ", " + ownCredential + ", labels: "
	if kind == autoscalingSet {
		config = "maxRunners: 5, runnerScaleSetLabels: "
	}
	if p = tm.add(pool{kind: kind, replicas: 1, config: config + labels}); kind != autoscalingSet {
		p.autoscale(1, 5, "")
	}
	return p, func(labels string) {
		tm.patch(kind, p.name, fmt.Sprintf(map[string]string{
			runnerSet: `{"spec": {"labels": %s}}`, deployment: `{"spec": {"template": {"spec": {"labels": %s}}}}`,
			autoscalingSet: `{"spec": {"runnerScaleSetLabels": %s}}`,
		}[kind], labels))
	}
}

func TestAPoolThatIsMadeAgainWhileItsSetIsBeingDeletedOwnsItsNextSet(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, slow string) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{config: inSet}).autoscale(0, 2, "")
		tm.untilSet(2)
		isUnderWay := tm.once(isSetDeletion, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if slow == "reply" {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			time.Sleep(10 * time.Second)
			next.ServeHTTP(w, r)
		})
		p.delete()
		tm.untilTrue("the set is being deleted", isUnderWay)
		tm.untilGone(runnerSet, "ci")
		p.apply()
		job, _ := tm.holdIn("ci")
		tm.elapse(time.Minute)
		tm.finish(job)

		tm.GitHub.EndSession(tm.untilSet(2).ID)
		tm.runIn("ci")
		assert.Equal(t, 1, tm.locks())
		assert.Empty(t, tm.GitHub.OrphanedJobs())
	}, "request", "reply")
}

func TestPoolsThatSwapTheirSetsNamesEachGetTheOthersAfterItsJobs(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		const named = inSet + ", scaleSetName: "
		first := tm.up(pool{kind: kind, name: "first", replicas: 2, config: named + "a"})
		second := tm.up(pool{kind: kind, name: "second", replicas: 2, config: named + "b"})
		job, _ := tm.holdIn("a")
		first.reconfigure(named + "b")
		second.reconfigure(named + "a")
		tm.afterPasses()
		assert.Regexp(t, "^first-", tm.untilSuccess(tm.queueFor("b", time.Millisecond)).Runner)
		second.untilSays(v1alpha1.ReasonScaleSetTaken, "belongs to "+kind+" "+tm.namespace+"/first")

		tm.finish(job)
		assert.Regexp(t, "^second-", tm.untilSuccess(tm.queueFor("a", time.Millisecond)).Runner)
		first.untilSettled()
		second.untilSettled()
		tm.untilSets(0, "a[a]", "b[b]")
		untilEqual(tm, "locks", 2, tm.locks)
		assert.Empty(t, tm.GitHub.OrphanedJobs())
	}, runnerSet, deployment)
}

func TestOneRefusalDoesNotLeaveASetAtGitHub(t *testing.T) {
	refuse := func(status int, retryAfter string) githubsim.Fault {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "not now")
		}
	}
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		for _, fault := range []githubsim.Fault{
			refuse(http.StatusRequestTimeout, ""), refuse(http.StatusForbidden, "2"), refuse(http.StatusConflict, ""),
		} {
			p := tm.add(pool{config: inSet})
			tm.untilSet(0)
			wasRefused := tm.once(isSetDeletion, fault)
			p.delete()
			tm.untilNoSet()
			require.True(t, wasRefused())
			tm.untilGone(runnerSet, "ci")
		}
	})
}

func TestARenamedSetGoesAfterItsLastJob(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, labels string) {
		tm := startWithSets(t)
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.RelabelsSets = labels == "changed" })
		p := tm.add(pool{kind: autoscalingSet, config: "maxRunners: 3"})
		before := tm.untilSet(3)
		first, _ := tm.holdIn("ci")
		second, _ := tm.holdIn("ci")
		tm.patchSet(`{"runnerScaleSetName": "renamed"}`)
		tm.runIn("renamed")
		if labels == "changed" {
			assert.Equal(t, before.ID, tm.untilSet(3).ID, "the set keeps its id where GitHub can change it")
		}

		p.delete()
		for _, job := range []int64{first, second} {
			tm.restart()
			tm.afterPasses()
			tm.finish(job)
		}
		tm.untilNoSet()
		tm.untilGone(p.kind, p.name)
		assert.Empty(t, tm.GitHub.OrphanedJobs())
	}, "changed", "ignored")
}

func TestNewLabelsTakeEffectAtOnceAndEndNoJob(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		_, relabel := tm.addInSet(kind, `["old"]`)
		job, _ := tm.holdIn("old")
		tm.untilOnline("", 2)
		relabel(`["new"]`)
		tm.untilSets(1, "ci[ci new]")

		began, stray := time.Now(), tm.queueFor("old", time.Millisecond)
		for _, label := range []string{"new", "ci", "ci", "ci", "ci", "ci"} {
			tm.runIn(label)
		}
		assert.Less(t, time.Since(began), 4*time.Minute, "no job waits for the old set, or for the job that runs there")
		tm.restart()
		tm.afterPasses()
		assert.Zero(t, tm.GitHub.Job(stray).Assigned, "a label that is gone draws no job")

		tm.finish(job)
		tm.untilSets(0, "ci[ci new]")
		untilEqual(tm, "locks", 1, tm.locks)
		tm.untilLeft(1, 0)
		assert.Empty(t, tm.GitHub.OrphanedJobs())
	}, runnerSet, deployment, autoscalingSet)
}

// The second release wrote no set's id on a pod, and left a set with the labels that it was made with.
func TestASetWithOldLabelsIsReplacedUnderPodsThatDoNotNameIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.addInSet(runnerSet, `["gpu"]`)
		job, _ := tm.holdIn("ci")
		tm.untilOnline("", 2)
		tm.Replicas[0].Kill()
		for _, pod := range tm.pods() {
			tm.annotate("Pod", pod.Name, "actions.summerwind.dev/scale-set-id", "")
		}
		tm.Args = append(tm.Args, "--common-runner-labels=common")
		tm.startReplica()
		tm.untilSets(1, "ci[ci gpu common]")
		tm.runIn("common")
		tm.afterPasses()
		tm.finish(job)
		tm.untilSets(0, "ci[ci gpu common]")
		assert.Empty(t, tm.GitHub.OrphanedJobs())
	})
}

func TestLabelsThatGitHubDropsAreReportedAndCostOneNewSet(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.DropsSetLabels = true })
		adopted := tm.GitHub.AddScaleSet("acme/app", "ci")
		p, relabel := tm.addInSet(autoscalingSet, `["gpu"]`)
		assert.Contains(t, tm.untilEvent("LabelsDropped"), "runnerScaleSetLabels")
		p.untilSays(v1alpha1.ReasonRunnersOnline, `lacks the labels \["gpu"\]`)
		made := tm.untilSet(5).ID
		assert.NotEqual(t, adopted, made)

		tm.restart()
		tm.elapse(10 * time.Minute)
		tm.runIn("ci")
		relabel("[]")
		p.untilSays(v1alpha1.ReasonRunnersOnline, "at GitHub$")
		assert.Equal(t, made, tm.untilSet(5).ID)
	})
}

func TestATokenPoolsRunnersAreSweptAlthoughItsNamespaceWentWhileTheOperatorWasDown(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 2})
		tm.Replicas[0].Kill()
		secrets := tm.tokenSecrets()
		tm.emptyNamespace(tm.namespace)
		for _, secret := range secrets {
			tm.remove("Secret", secret.Name)
		}
		tm.untilOnline("", 0)
		require.Len(t, tm.GitHub.Runners(""), 2)
		tm.startReplica()
		tm.untilLeft(0, 0)
	})
}

func TestAnEditThatTheAPIServerRefusesLeavesTheSetAsItIs(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	pools := []*pool{
		tm.add(pool{name: "set", replicas: 1, config: inSet}), tm.add(pool{kind: deployment, name: "deploy", replicas: 1, config: inSet}),
	}
	for _, p := range pools {
		p.untilSettled()
		p.pod = "hostAliases: [{ip: nonsense}]"
		p.reconfigure(inSet + ", scaleSetName: new-" + p.name)
	}
	for _, p := range pools {
		p.untilSays(v1alpha1.ReasonInvalidSpec, "hostAliases")
		tm.runIn(p.name)
		tm.runIn(p.name)
	}
	tm.untilSets(0, "deploy[deploy]", "set[set]")
}

func TestASetFollowsItsRepositoryToItsNewName(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, credential string) {
		tm := startWithSets(t)
		tm.allowScopes("acme/app, acme/renamed")
		p := tm.up(pool{replicas: 2, config: inSet + map[string]string{"own": ", " + ownCredential}[credential]})
		set := tm.untilSet(2)
		job, _ := tm.holdIn("ci")
		tm.GitHub.Rename("acme/app", "acme/renamed")
		p.scope = "repository: acme/renamed"
		p.apply()
		tm.elapse(3 * time.Minute)
		tm.untilSuccess(tm.GitHub.Queue(githubsim.Job{Repository: "acme/renamed", Labels: []string{"ci"}}))
		require.Equal(t, set.ID, tm.untilSet(2).ID)

		if credential == "own" {
			tm.finish(job)
			untilEqual(tm, "locks", 1, tm.locks)
			assert.Equal(t, set.ID, tm.untilSet(2).ID)
			p.delete()
		} else {
			p.delete()
			tm.restart()
			tm.elapse(3 * time.Minute)
			tm.finish(job)
		}
		tm.untilNoSet()
		assert.Empty(t, tm.GitHub.OrphanedJobs())
	}, "own", "operator's")
}

func TestAPoolThatIsMadeAgainOverItsPodsKeepsItsSetAndItsIdleRunners(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		p := tm.up(pool{replicas: 2, config: inSet})
		set, starts := tm.untilSet(2), len(tm.starts())
		tm.orphan(runnerSet, "ci")
		tm.elapse(5 * time.Second)
		p.apply()
		tm.elapse(time.Minute)
		assert.Equal(t, set.ID, tm.untilSet(2).ID)
		assert.Len(t, tm.starts(), starts)
		tm.runIn("ci")
	})
}
