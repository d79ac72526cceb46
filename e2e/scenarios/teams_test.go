package scenarios

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// liftGate is what a team can do to its own pods.
func (tm *team) liftGate(pod string) {
	tm.Helper()
	get[corev1.Pod](tm, pod)
	tm.patch("Pod", pod, `{"spec": {"schedulingGates": null}}`)
}

// owned makes a hand-written pod pass for a controller's, which admission lets in whatever the policy.
func (tm *team) owned(manifest string) string {
	owner := get[corev1.ServiceAccount](tm, "default")
	return strings.Replace(manifest, "metadata: {",
		fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: default, uid: %s, controller: true}], ", owner.UID), 1)
}

func TestOneRestrictedTeamGetsNothingOfTheOthers(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		const org = "organization: acme"
		web := startWithHook(t, harness.Options{})
		release := web.other("acme")
		web.GitHub.Configure(func(s *githubsim.Settings) {
			s.Groups = []githubsim.Group{
				{Scope: "acme", Name: "web", Repositories: []string{"acme/app"}}, {Scope: "acme", Name: "release", Repositories: []string{"acme/app"}},
			}
		})
		releaseToken, err := web.GiveToken(web.ctx, web.Name, "release", "acme")
		require.NoError(t, err)
		web.in(web.Name).patch("Secret", "release", `{"metadata": {"labels": {"`+v1alpha1.LabelCredential+`": "true"}}}`)
		web.setPolicy("allowed-scopes=acme", "allowed-groups=web", "allowed-labels=web-*", "max-runners=2")
		release.setPolicy("allowed-groups=release", "allowed-labels=deploy", "credential=release")
		deploy := release.add(pool{name: "deploy", scope: org, config: jit + ", group: release, labels: [deploy]"}).autoscale(0, 3, followJobs)
		const own = jit + ", group: web, labels: [web-a]"
		ci := web.up(pool{replicas: 1, scope: org, config: own})

		// Admission turns each of these down, with the reason.
		attempts := map[string]string{
			jit + ", group: web, labels: [DePloy]":         `may not use label "DePloy"`,
			jit + ", group: Release":                       `may not use runner group "Release"`,
			jit + ", group: default":                       `may not use runner group "default"`,
			"group: web":                                   "set registration: JIT",
			own + ", imageFlavor: SelfRegistering":         "cannot take a JIT config",
			own + ", ephemeral: false":                     "good for one job",
			jit + ", group: web, labels: ['web-a,deploy']": `may not use label "deploy"`,
		}
		for config, refusal := range attempts {
			for _, kind := range []string{runnerSet, statefulSet, deployment} {
				assert.ErrorContains(t, (&pool{tm: web, kind: kind, name: "try", scope: org, config: config}).tryApply(), refusal, kind)
			}
			assert.ErrorContains(t, web.tryCreate(barePod("try", org+", "+config, "")), refusal)
		}

		// A pod that passes for a controller's is admitted. It gets nothing, even if its author lifts the gate.
		for name, config := range map[string]string{"label": jit + ", group: web, labels: [deploy]", "group": jit + ", group: release", "token": "group: web"} {
			web.create(web.owned(barePod(name, org+", "+config, "")))
		}
		web.afterPasses()
		assert.Len(t, web.ungated(), 1)
		err = web.tryAnnotate("Pod", "label", v1alpha1.AnnotationConfig, "{"+org+", "+own+"}")
		assert.ErrorContains(t, err, "cannot change")
		for _, name := range []string{"label", "group", "token"} {
			web.liftGate(name)
		}
		untilEqual(web, "pods", 1, func() int { return len(web.pods()) })

		// Its node selector does not become a label, and neither its variables nor its annotations pick anything.
		sly := strings.Replace(barePod("sly", org+", "+jit+", labels: [web-a]", "nodeSelector: {kubernetes.io/arch: deploy}"), "annotations: {",
			"annotations: {"+v1alpha1.AnnotationCredential+": release, "+v1alpha1.AnnotationGivenGroup+": release, ", 1)
		web.create(strings.Replace(sly, "name: runner,", "name: runner, env: [{name: RUNNER_LABELS, value: deploy}, {name: RUNNER_GROUP, value: release}],", 1))
		untilEqual(web, "the pod's registrations", 1, func() int { return len(web.GitHub.Runners("sly-")) })
		assert.Equal(t, []string{"self-hosted", "Linux", "web-a"}, web.GitHub.Runners("sly-")[0].Labels)
		assert.Equal(t, "web", web.GitHub.Runners("sly-")[0].Group)
		assert.Empty(t, get[corev1.Pod](web, "sly").Annotations[v1alpha1.AnnotationCredential])
		err = web.tryAnnotate("Pod", "sly", v1alpha1.AnnotationCredential, "release")
		assert.ErrorContains(t, err, "cannot change")
		require.NoError(t, web.deletePod("sly"))
		borrower := web.add(pool{name: "borrower", replicas: 1, scope: org, config: own + ", githubAPICredentialsFrom: {secretRef: {name: release}}"})
		borrower.untilSays(v1alpha1.ReasonCredentialInvalid, "Secret "+web.namespace+"/release does not exist")
		borrower.delete()
		untilEqual(web, "pods", 1, func() int { return len(web.pods()) })

		// Beyond its cap, a pod whose gate it lifts has no config, and is removed.
		ci.scale(3)
		ci.untilReason(v1alpha1.ReasonCapped)
		untilEqual(web, "pods, and those ungated", []int{3, 2}, func() []int { return []int{len(web.pods()), len(web.ungated())} })
		for _, pod := range web.ungated() {
			web.hold(pod.Name) // An idle runner might give way in its place.
		}
		untilEqual(web, "busy runners", 2, func() int32 { return ci.status().BusyReplicas })
		pods := web.pods()
		lifted := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return runnerpod.IsGated(&pod.Spec) })]
		web.liftGate(lifted.Name)
		web.untilTrue("that pod has given way", func() bool { return !slices.Contains(web.uids(), lifted.UID) })
		assert.False(t, slices.ContainsFunc(web.starts(), func(start nodesim.Event) bool { return start.Pod.UID == lifted.UID }))
		assert.Empty(t, web.GitHub.Runners(lifted.Name+"-"))

		// A pool from before the policy attracts none of the other team's jobs, however high its priority.
		web.setPolicy("allowed-labels=web-*,deploy")
		greedy := web.add(pool{name: "greedy", scope: org, config: jit + ", group: web, labels: [deploy]"})
		web.setPolicy("allowed-labels=web-*")
		greedy.autoscale(0, 9, followJobs+", priority: 100")
		greedy.untilReason(v1alpha1.ReasonLabelNotAllowed)
		var usesRelease atomic.Int32
		web.GitHub.SetFault(githubsim.When(web.GitHub.Uses(releaseToken), func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if githubsim.IsJITConfig(r) {
				usesRelease.Add(1)
			}
			next.ServeHTTP(w, r)
		}))
		deploy.untilRunsOn(web.queue(githubsim.Held, "deploy"))
		assert.EqualValues(t, 1, usesRelease.Load())
		assert.Zero(t, greedy.status().DesiredReplicas)

		for _, runner := range web.GitHub.Runners("") {
			isOfRelease := strings.HasPrefix(runner.Name, "deploy-")
			assert.Equal(t, []bool{isOfRelease, isOfRelease}, []bool{runner.Group == "release", slices.Contains(runner.Labels, "deploy")}, runner.Name)
		}
		assert.Zero(t, web.calls("/registration-token"))
		for _, secret := range slices.Concat(web.tokenSecrets(), release.tokenSecrets()) {
			assert.NotContains(t, fmt.Sprintf("%s", secret.Data), releaseToken)
		}
	})
}

func TestTighteningAPolicyTakesTheTokenAtOnceAndEndsNoJob(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := start(t, args("--token-retention=1h", "--busy-wait-limit=1s"))
		p := tm.up(pool{kind: kind, replicas: 2, config: "labels: [gpu]"})
		busy := p.podNames()[0]
		job := tm.hold(busy)
		tm.setPolicy("allowed-labels=gpu")
		assert.Contains(t, p.untilReason(v1alpha1.ReasonTokenNotAllowed), "set registration: JIT")
		tm.untilLeft(1, 0)
		tm.afterPasses()
		assert.Equal(t, []string{busy}, p.podNames())
		tm.finish(job)

		p.reconfigure(jit + ", labels: [gpu]")
		p.untilSettled()
		tm.setPolicy("allowed-labels=cpu")
		assert.Contains(t, p.untilReason(v1alpha1.ReasonLabelNotAllowed), "allowed-labels=cpu,gpu")
		tm.untilLeft(0, 0)
	})
}

func TestABadPolicyAnnotationFailsClosedAndSaysItsForm(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 1, config: jit})
		for change, form := range map[string]string{
			"max-runners=ten": "a whole number", `allowed-labels=["a"]`: "commas between them", "allowed-groups=- a": "commas between them",
			"credential=paddock-system/x": "only the name of a Secret",
		} {
			key, _, _ := strings.Cut(change, "=")
			tm.setPolicy(change)
			p.untilSays(v1alpha1.ReasonInvalidPolicy, key+".*"+form)
			tm.untilLeft(0, 0)
			assert.ErrorContains(t, (&pool{tm: tm, kind: runnerSet, name: "new", config: jit}).tryApply(), form)
			_, failed := tm.untilPrints("FAIL  policy: .*"+form, "doctor")
			assert.True(t, failed)
			tm.setPolicy(key + "-")
		}
		p.untilSettled()
	})
}

func TestDoctorNamesTheNamespacesThatCouldTakeALabel(t *testing.T) {
	onCluster(t) // The doctor reads when each field was written.
	// No other test's namespace has this scope, but some have an enterprise, which might hold it.
	tm := start(t, harness.Options{})
	open, apart := tm.other("island/app"), tm.other("elsewhere")
	tm.setPolicy("allowed-scopes=island", "allowed-labels=deploy", "allowed-label=typo")
	isolation := func() string {
		output, _ := tm.paddock("doctor", "-A")
		return strings.Join(regexp.MustCompile(`(?m)^.* `+tm.namespace+` (isolation|policy): .*$`).FindAllString(output, -1), "\n") + ","
	}
	found := isolation()
	assert.Regexp(t, `FAIL .* can take its labels or groups: .*\b`+open.namespace+`\b`, found)
	assert.NotRegexp(t, `\b`+apart.namespace+`\b`, found)
	assert.Contains(t, found, "allowed-label has no effect")

	open.setPolicy("allowed-labels=*")
	assert.Regexp(t, `are allowed some of its labels or groups: .*\b`+open.namespace+`\b`, isolation())
	open.setPolicy("allowed-labels=web")
	found = isolation()
	assert.NotRegexp(t, `can take its labels or groups: .*\b`+open.namespace+`\b`, found)
	assert.Regexp(t, `may still be good: .*\b`+open.namespace+` until`, found)
}

func TestOneAppServesEachOrganizationThatInstallsIt(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := install(t, values("authSecret.create=false", "authSecret.name=app"))
		app, err := tm.GiveAppOfMany(tm.ctx, tm.Name, "app", "acme", "second")
		require.NoError(t, err)
		tm.startReplica()
		tm.namespace = tm.addNamespace("*, */*")
		tm.up(pool{name: "first", replicas: 1})
		tm.up(pool{name: "second", replicas: 1, scope: "organization: second", config: jit})
		third := tm.add(pool{name: "third", replicas: 1, scope: "organization: third"})
		third.untilSays(v1alpha1.ReasonGitHubRefused, "the GitHub App is not installed on third")
		tm.GitHub.InstallApp(app, "third")
		third.untilSettled()

		// One installation's limit pauses no other.
		ofSecond := func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/orgs/second/") }
		tm.GitHub.SetFault(githubsim.When(ofSecond, githubsim.SecondaryLimit(time.Now().Add(time.Hour))))
		tm.untilEvent(v1alpha1.ReasonRateLimited)
		tm.up(pool{name: "fourth", replicas: 1, scope: "organization: acme", config: jit})
	})
}

func TestANamespacePicksAnotherOfTheOperatorsCredentials(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	server, host := githubsim.New(), "enterprise."+tm.Name+".test"
	tm.Network.Add(host, server)
	t.Cleanup(func() { tm.Network.Remove(host) })
	tm.putSecret(tm.Name, "server", map[string]string{"github_token": server.AddToken("acme"), "github_enterprise_url": "http://" + host})
	withToken, withJIT := tm.up(pool{name: "token", replicas: 2}), tm.up(pool{name: "jit", replicas: 1, config: jit})
	job := tm.hold("token-0")

	tm.setPolicy("credential=server")
	for _, p := range []*pool{withToken, withJIT} {
		p.untilSays(v1alpha1.ReasonCredentialInvalid, "annotation "+v1alpha1.AnnotationCredential+".*with the label")
	}
	assert.Empty(t, server.Requests())
	tm.cure(tm.diagnose("credential", "not labelled as a credential"))

	// Each runner is removed at the GitHub that it registered with.
	atBoth := func() []int { return []int{len(tm.GitHub.Runners("")), len(server.Runners(""))} }
	untilEqual(tm, "runners at the two hosts", []int{1, 2}, atBoth)
	tm.finish(job)
	untilEqual(tm, "runners at the two hosts", []int{0, 3}, atBoth)
	id := server.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"self-hosted"}, Duration: time.Millisecond})
	untilEqual(tm, "the job there", githubsim.ConclusionSuccess, func() string { return server.Job(id).Conclusion })
}
