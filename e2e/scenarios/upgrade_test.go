//go:build upgrade

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/release"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/report/doctor"
)

// upgrade is an installation of a release, at work.
type upgrade struct {
	*team
	// hasSets is true of a release with scale sets, JIT configs, caps, queues and histories, which all came together.
	hasSets bool
	// Each of these pools has a busy and an idle runner. Only those that roll use a default that has changed since.
	rolling, staying []*pool
	failing, scaled  *pool
	// late is in a namespace that shares the first one's scope, and capped in one that may have a single runner.
	late, capped *pool
	inSet        *pool
	// running are held on a runner each, and queued wait beyond a pool's maximum.
	running, queued []int64
}

// The upgrade sets no value and edits no manifest, as for someone who has not read the changelog.
func TestUpgrade(t *testing.T) {
	aloneOnCluster(t) // It replaces the cluster's CRDs.
	releases, err := release.List()
	require.NoError(t, err)
	for _, r := range releases {
		t.Run(r.String(), func(t *testing.T) {
			u := startRelease(t, r)
			u.runEveryKind()
			u.addTeams()
			u.queueJobs()
			advice := u.upgradeAdvice()
			u.assertForetold(advice)
			u.afterPasses()
			stored, starts, idle := u.stored(), len(u.starts()), u.idlePods(append(u.rolling, u.late))

			t.Logf("upgrading with %d jobs running and %d queued", len(u.running), len(u.queued))
			require.NoError(t, u.Upgrade(u.ctx, harness.Today()))
			u.untilTakenOver(idle)
			u.afterPasses()
			assert.Empty(t, lost(without(stored, idle), u.stored()))
			u.assertOnlyReplaced(idle, starts)
			assert.Error(t, u.evict("set-0"), "the busy guard knows the release's pods")
			assert.Empty(t, u.upgradeAdvice(), "doctor has no more to say of the upgrade")

			u.finishJobs()
			u.runNewJobs()
			if u.hasSets {
				u.assertHistoryGoesOn(stored)
				u.takeAdvice(advice)
			}
		})
	}
}

func startRelease(t *testing.T, r release.Release) *upgrade {
	t.Helper()
	version := harness.Version{Source: t.TempDir(), Program: filepath.Join(t.TempDir(), "paddock")}
	require.NoError(t, r.Extract(t.Context(), version.Source))
	require.NoError(t, release.Build(t.Context(), version.Source, version.Program))
	require.NoError(t, world.ApplyCRDs(t.Context(), version.CRDs()))
	options := harness.Options{
		Version: version, Values: []string{provideAccount, "enableLeaderElection=true"},
		// With this pause, any further start in the failing pool means that its back-off was lost.
		Args: []string{"--backoff-base=1h", "--backoff-cap=1h"},
	}
	_, err := os.Stat(version.ScaleSetsCRD())
	hasSets := err == nil
	if hasSets {
		require.NoError(t, world.AddScaleSetsCRD()) // So that the installation does not replace the release's.
		require.NoError(t, world.ApplyCRDs(t.Context(), version.ScaleSetsCRD()))
		options.Values = append(options.Values, harness.ScaleSets)
	}
	tm := startWithHook(t, options)
	tm.allowScopes("acme/app")
	tm.GitHub.Spare("2.336.0") // The second release's default, which must run jobs for there to be any to lose.
	// The first release injects this user agent, on which the agent aborts.
	tm.Nodes.IgnoreVariable(tm.namespace, "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT", "paddock")
	return &upgrade{team: tm, hasSets: hasSets}
}

const (
	withoutDocker = "dockerEnabled: false, "
	namedOfficial = "image: ghcr.io/actions/actions-runner, "
)

func (u *upgrade) addPools(pools ...pool) (added []*pool) {
	for _, p := range pools {
		if p.replicas = 2; p.kind != autoscalingSet {
			p.config += "labels: [" + p.name + "]"
		}
		added = append(added, u.add(p))
	}
	return added
}

func (u *upgrade) pools() []*pool { return slices.Concat(u.rolling, u.staying) }

// runEveryKind leaves each pool with a busy and an idle runner, since an outdated runner is replaced only when idle.
func (u *upgrade) runEveryKind() {
	// The autoscaler comes first, since only the jobs that it could run are stored.
	u.scaled = u.add(pool{name: "scaled", kind: deployment, config: "labels: [scaled]"}).autoscale(0, 2, followJobs)
	u.rolling = u.addPools(pool{name: "set", spec: claimTemplate("cache")},
		pool{name: "plain", kind: statefulSet, spec: claimTemplate("tools")}, pool{name: "deploy", kind: deployment})
	u.staying = u.addPools(pool{name: "replicas", kind: replicaSet, config: withoutDocker}, pool{name: "hooks", config: oldHooks + ", "},
		pool{name: "official", config: namedOfficial, pod: "containers: [{name: docker, image: 'docker:27-dind'}]"})
	if u.hasSets {
		u.giveToken()
		u.rolling = append(u.rolling, u.addPools(pool{name: "jit", config: withoutDocker + jit + ", "})...)
		u.staying = append(u.staying, u.addPools(pool{name: "arc", kind: autoscalingSet},
			pool{name: "named", kind: deployment, config: withoutDocker + namedOfficial + jit + ", "})...)
		u.inSet = u.add(pool{name: "queue", config: withoutDocker + namedOfficial + inSet}).autoscale(0, 1, "")
		u.run(1, "scaled") // For the history.
		u.runIn("queue")
	}
	u.failing = u.add(pool{name: "failing", replicas: 2, config: withoutDocker + "image: " + nodesim.ImageCrash})
	u.create(runnerManifest("ephemeral: false", "labels: [one]"))
	u.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod,
		metadata: {name: bare, labels: {%s: "true"}, annotations: {%s: "{repository: acme/app}"}},
		spec: {restartPolicy: Never, containers: [{name: runner, image: summerwind/actions-runner}]}}`,
		v1alpha1.LabelRunner, v1alpha1.AnnotationConfig))

	for _, p := range u.pools() {
		if p.untilSettled(); p.kind == autoscalingSet {
			job, _ := u.holdIn(p.name)
			u.running = append(u.running, job)
		} else {
			u.running = append(u.running, u.hold(p.podNames()[0]))
		}
	}
	u.running = append(u.running, u.hold("one"), u.hold("bare"))
	require.NotEmpty(u, u.jobPods())
	u.failing.untilReason(v1alpha1.ReasonCrashLoop)
	u.failing.untilAllBackOff()
}

func (u *upgrade) addTeams() {
	late := u.other("acme/app")
	u.Nodes.IgnoreVariable(late.namespace, "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT", "paddock")
	u.late = late.add(pool{name: "late", replicas: 2, config: withoutDocker + "labels: [late]"})
	if u.hasSets {
		capped := u.other("acme/web")
		capped.setPolicy("max-runners=1")
		u.capped = capped.add(pool{name: "capped", replicas: 2, scope: "repository: acme/web", config: withoutDocker + namedOfficial + jit})
		job := u.queueIn("acme/web", "self-hosted")
		u.untilWorking(job)
		u.running = append(u.running, job)
		u.capped.untilReason(v1alpha1.ReasonCapped)
	}
	u.late.untilSettled()
	u.running = append(u.running, u.hold("late-0"))
}

func (u *upgrade) queueJobs() {
	ofScaled := []int64{u.queue(githubsim.Held, "scaled"), u.queue(githubsim.Held, "scaled")}
	for _, id := range ofScaled {
		u.untilWorking(id)
	}
	u.running, u.queued = append(u.running, ofScaled...), []int64{u.queue(0, "scaled"), u.queue(0, "scaled")}
	keys := []string{
		fmt.Sprint("job ", ofScaled[0], ".2"), fmt.Sprint("job ", ofScaled[1], ".2"),
		fmt.Sprint("job ", u.queued[0], ".1"), fmt.Sprint("job ", u.queued[1], ".1"),
	}
	// The first release also counts the jobs that other pools run, since this pool's runners would suit them.
	counted := len(u.running) + len(u.queued)
	if u.hasSets {
		counted = 4
		job, _ := u.holdIn("queue")
		u.running = append(u.running, job)
		keys = append(keys, fmt.Sprint("queue scaled ", u.queued[0]), fmt.Sprint("queue scaled ", u.queued[1]),
			fmt.Sprint("queue scaled ", ofScaled[0]), "queue queue ", "queue arc ", "history scaled ", "history queue ",
			"paddock-scope-", "lock arc", "lock queue")
		u.queued = append(u.queued, u.queueFor("queue", 0))
	}
	u.scaled.untilWhy(fmt.Sprintf("minimum 0 + %d queued or running jobs", counted))
	u.scaled.untilScaledTo(2)
	u.untilStored(keys)
	u.untilQueuesAreCurrent()
}

// upgradeAdvice is what today's doctor says of an upgrade.
func (u *upgrade) upgradeAdvice() (results []doctor.Result) {
	output, _ := u.Command(u.ctx, "paddock", "doctor", "-A", "-o", "json").Output() // One pool fails on purpose.
	require.NoError(u, json.Unmarshal(output, &results), string(output))
	return slices.DeleteFunc(results, func(r doctor.Result) bool { return !strings.HasSuffix(r.Check, "upgrade") })
}

// assertForetold holds doctor to what the rest of the test finds to happen.
func (u *upgrade) assertForetold(advice []doctor.Result) {
	saying := func(text string) (checks []string) {
		for _, result := range advice {
			if strings.Contains(result.Detail, text) {
				checks = append(checks, strings.TrimSuffix(result.Check, " upgrade"))
			}
		}
		return checks
	}
	replaced := []string{u.namespace + " runner/one", u.namespace + " " + u.scaled.reference()}
	for _, p := range u.rolling {
		replaced = append(replaced, u.namespace+" "+p.reference())
	}
	assert.ElementsMatch(u, replaced, saying("replaced once"))
	assert.ElementsMatch(u, []string{u.namespace, u.late.tm.namespace}, saying("shares a scope"))
}

// idlePods has one for each of those pools.
func (u *upgrade) idlePods(pools []*pool) (idle []corev1.Pod) {
	for _, p := range pools {
		idle = append(idle, *get[corev1.Pod](p.tm, p.podNames()[1]))
	}
	return idle
}

// untilTakenOver waits until the new version leads, which its answer to a changed autoscaler shows, and has done its work.
func (u *upgrade) untilTakenOver(idle []corev1.Pod) {
	u.kubectl("patch", "hra", u.scaled.name, "--type=merge", `--patch={"spec":{"minReplicas":1}}`)
	u.scaled.untilWhy("minimum 1 + 4 queued or running jobs") // The two that it runs, and the two that wait for it.
	u.untilTrue("the idle runners whose defaults have changed are gone, and so is that of the late team", func() bool {
		uids := slices.Concat(u.uids(), u.late.tm.uids())
		return !slices.ContainsFunc(idle, func(pod corev1.Pod) bool { return slices.Contains(uids, pod.UID) })
	})
	for _, p := range u.rolling {
		u.untilOnline(p.name, 2)
	}
	for _, p := range u.staying {
		p.untilSettled()
	}
	u.late.untilReason(v1alpha1.ReasonScopeShared)
	u.failing.untilReason(v1alpha1.ReasonCrashLoop)
	if u.hasSets {
		u.capped.untilReason(v1alpha1.ReasonCapped)
	}
}

// assertOnlyReplaced takes the number of starts before the upgrade.
func (u *upgrade) assertOnlyReplaced(idle []corev1.Pod, starts int) {
	var want, started []string
	var mayStop []types.UID
	for _, pod := range idle {
		if mayStop = append(mayStop, pod.UID); pod.Namespace == u.namespace {
			want = append(want, pod.Name)
		}
	}
	for _, start := range u.starts()[starts:] {
		started = append(started, start.Pod.Name)
	}
	assert.ElementsMatch(u, want, started, "no other runner starts, not even in the pool that backs off")
	assert.Len(u, u.late.tm.starts(), 2)
	for _, tm := range u.teams() {
		for _, stop := range u.Nodes.History(tm.namespace, nodesim.Signalled) {
			assert.Contains(u, mayStop, stop.Pod.UID, "%s is stopped", stop.Pod.Name)
		}
	}
}

func (u *upgrade) teams() []*team {
	if u.hasSets {
		return []*team{u.team, u.late.tm, u.capped.tm}
	}
	return []*team{u.team, u.late.tm}
}

// finishJobs also shows that today's version cleans up after the release's pods, and keeps their caches.
func (u *upgrade) finishJobs() {
	cache, persistent := get[corev1.PersistentVolumeClaim](u.team, "cache-set-0").UID, get[corev1.Pod](u.team, "one").UID
	u.finish(u.running...)
	for _, id := range slices.Concat(u.running, u.queued) {
		u.untilSuccess(id)
	}
	u.scaled.untilScaledTo(1)
	for _, p := range u.pools() {
		p.untilSettled()
	}
	u.untilTrue("the bare pod, the job pods and the outdated persistent runner are gone", func() bool {
		isOver := func(pod corev1.Pod) bool { return pod.Name == "bare" || pod.UID == persistent }
		return len(u.jobPods()) == 0 && !slices.ContainsFunc(u.pods(), isOver)
	})
	assert.Equal(u, cache, get[corev1.PersistentVolumeClaim](u.team, "cache-set-0").UID)
}

// runNewJobs gives each pool more jobs than the release has left it runners.
func (u *upgrade) runNewJobs() {
	labels := []string{"one", u.scaled.name}
	for _, p := range u.pools() {
		labels = append(labels, p.name)
	}
	var ids []int64
	for _, label := range labels {
		ids = append(ids, u.queueFor(label, 0), u.queueFor(label, 0))
	}
	u.failing.reconfigure("")
	for _, id := range ids {
		u.untilSuccess(id)
	}
	u.failing.untilSettled()
}

// assertHistoryGoesOn shows that the jobs which ran through the upgrade join those that had ended before it.
func (u *upgrade) assertHistoryGoesOn(before map[string]string) {
	u.until(func() error {
		jobs := slices.Concat(u.history(), u.late.tm.history(), u.capped.tm.history())
		for _, id := range u.running {
			runner := u.GitHub.Job(id).Runner
			if !slices.ContainsFunc(jobs, func(job history.Job) bool { return job.Runner == runner && job.Cause == "" }) {
				return fmt.Errorf("no history has the job of runner %s", runner)
			}
		}
		return nil
	})
	for _, loss := range lost(before, u.stored()) {
		assert.NotRegexp(u, "^(history|lock|scale set) ", loss)
	}
}

// takeAdvice runs the commands with which doctor has said that one team keeps what it had.
func (u *upgrade) takeAdvice(advice []doctor.Result) {
	tm := u.capped.tm
	// The pod that has waited behind the cap is still the release's. Whether it has got the room, or the successor
	// of the busy one, is a race. A job in the second case would hand the room to the release's pod after all.
	var runner string
	u.untilTrue("the capped pool has a runner again", func() bool {
		for _, online := range u.online("") {
			if online.Scope == "acme/web" {
				runner = online.Name
			}
		}
		return runner != ""
	})
	if pod := get[corev1.Pod](tm, podOf(runner)); runnerOf(pod).Resources.Requests.Cpu().IsZero() {
		u.Logf("the release's pod %s has got the room", pod.Name)
		u.untilSuccess(u.GitHub.Queue(githubsim.Job{Repository: "acme/web", Labels: []string{"self-hosted"}}))
	}
	assert.Equal(u, 1, tm.mostAtOnce(), "the cap has held throughout")
	has := func(token, requests bool) func() bool {
		return func() bool {
			pods := tm.ungated()
			return len(pods) == 1 && strings.Contains(toJSON(pods[0].Spec.Volumes), "kube-api-access") == token &&
				runnerOf(&pods[0]).Resources.Requests.Cpu().IsZero() != requests
		}
	}
	u.untilTrue("the runner has requests, and no account's token", has(false, true))
	for _, result := range slices.Backward(advice) { // The namespace's step comes last, and replaces no pod.
		if strings.HasPrefix(result.Check, tm.namespace+" ") {
			tm.runFix(result.Keep)
		}
	}
	u.untilTrue("it is as under the release", has(true, false))
}
