package scenarios

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func isRemoval(r *http.Request) bool { return r.Method == http.MethodDelete }

func TestScaleDownRemovesOnlyIdleRunners(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: kind, replicas: 5})
		pods := p.podNames()
		jobs := []int64{tm.hold(pods[2]), tm.hold(pods[4])}

		p.scale(2)
		want := []string{pods[2], pods[4]}
		if kind == statefulSet { // Its controller keeps the lowest ordinals, whatever else still runs.
			want = []string{pods[0], pods[1], pods[2], pods[4]}
		}
		untilEqual(tm, "ungated pods", want, p.podNames)
		tm.afterPasses()
		assert.Equal(t, want, p.podNames())

		tm.finish(jobs...)
		untilEqual(tm, "ungated pods", pods[:2], p.podNames)
		untilEqual(tm, "pods, parked ones included", 2, func() int { return len(tm.pods()) })
		p.untilSettled()
		assert.Len(t, tm.GitHub.Runners(""), 2)
	})
}

func TestJobThatLandsOnTheChosenRunnerIsNeverSignalled(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: kind, replicas: 2})
		chosen := get[corev1.Pod](tm, p.podNames()[1])
		landed := make(chan int64, 1)
		land := sync.OnceFunc(func() {
			landed <- tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Duration: githubsim.Held, OnlyOn: chosen.Name + "-"})
		})
		tm.GitHub.SetFault(githubsim.When(isRemoval, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			land()
			next.ServeHTTP(w, r)
		}))

		p.scale(1)
		job := <-landed
		if kind != statefulSet {
			untilEqual(tm, "ungated pods", []string{chosen.Name}, p.podNames)
		}
		tm.afterPasses()
		assert.False(t, tm.wasSignalled(chosen.UID))
		tm.finish(job)
		p.untilSettled()
	})
}

func TestStartingRunnerIsNotTakenForIdle(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		resume := tm.Nodes.Pause(tm.namespace)
		p := tm.add(pool{kind: kind, replicas: 1})
		tm.untilTrue("a bound pod", func() bool { return len(tm.ungated()) == 1 && tm.ungated()[0].Spec.NodeName != "" })
		job := tm.queue(githubsim.Held)

		p.scale(0)
		tm.afterPasses()
		resume()
		tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(job).Worked })
		tm.afterPasses()
		tm.finish(job)
		untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
	})
}

func TestRolloutSparesJobsAndStopsAtABrokenTemplate(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: kind, replicas: 8, config: "labels: [old]"})
		job := tm.hold(p.podNames()[0])

		p.reconfigure("labels: [broken], image: " + nodesim.ImageMissing)
		p.untilReason(v1alpha1.ReasonImagePullFailed)
		tm.afterPasses()
		// A quarter of eight goes. A plain StatefulSet's own controller replaces one too, whose successor may count
		// towards that quarter, or fail before Paddock has taken any.
		spared := map[string][]int{runnerSet: {6}, statefulSet: {5, 6, 7}, deployment: {8}}[kind]
		assert.Contains(t, spared, len(tm.online("old")), "no more go until a new runner is online")

		p.reconfigure("labels: [new]")
		tm.untilOnline("old", 1)
		if kind != statefulSet {
			p.untilReason(v1alpha1.ReasonRollingOut)
			untilEqual(tm, "outdated runners", 1, func() int32 { return p.status().OutdatedReplicas })
		}
		tm.finish(job)
		tm.untilOnline("new", 8)
		p.untilSettled()
	})
}

func TestRolloutEndsUnderAFullQueue(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: kind, replicas: 4, config: "labels: [old]"})
		stop := tm.keepQueueFull(700 * time.Millisecond)
		defer stop()
		p.reconfigure("labels: [new]")
		tm.untilTrue("no old pod is left", func() bool {
			return !slices.ContainsFunc(tm.pods(), func(pod corev1.Pod) bool { return strings.Contains(pod.Annotations[v1alpha1.AnnotationConfig], "old") })
		})
		p.untilReason(v1alpha1.ReasonRunnersOnline)
	})
}

func TestPersistentRunnerIsReplacedAfterItsJob(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 1, config: "ephemeral: false"})
		job := tm.hold("ci-0")
		p.reconfigure("ephemeral: false, labels: [new]")
		tm.afterPasses()
		tm.finish(job)
		tm.untilOnline("new", 1)
	})
}

func claimTemplate(name string) string {
	return "volumeClaimTemplates: [{metadata: {name: " + name + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
}

func TestImmutableFieldsChangeWithoutLosingAJob(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 2, spec: "selector: {matchLabels: {a: b}}"})
	job, before := tm.hold("ci-0"), tm.uids()

	p.spec = "selector: {matchLabels: {c: d}}"
	p.apply()
	p.untilSettled()
	assert.Equal(t, before, tm.uids(), "a selector shapes no pod")

	p.spec = claimTemplate("cache")
	p.apply()
	assert.Contains(t, p.untilReason(v1alpha1.ReasonRecreating), "drain first")
	untilEqual(tm, "ungated pods", []string{"ci-0"}, p.podNames)
	tm.finish(job)
	p.untilSettled()
	assert.Len(t, get[appsv1.StatefulSet](tm, "ci").Spec.VolumeClaimTemplates, 1)
}

func TestRestartReplacesNoRunnerUnlessADefaultInEffectChanges(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		for _, kind := range []string{runnerSet, statefulSet, deployment} {
			tm.up(pool{kind: kind, name: strings.ToLower(kind), replicas: 1})
		}
		tm.up(pool{name: "no-docker", replicas: 1, config: "dockerEnabled: false"})
		before, spared := tm.uids(), get[corev1.Pod](tm, "no-docker-0").UID

		tm.restart()
		tm.afterPasses()
		assert.Equal(t, before, tm.uids())

		tm.restart("--rootless-docker-image=mirror.test/docker:29-dind-rootless")
		untilEqual(tm, "pods that were kept", []types.UID{spared}, func() []types.UID {
			return slices.DeleteFunc(tm.uids(), func(uid types.UID) bool { return !slices.Contains(before, uid) })
		})
		tm.untilOnline("", 4)
		assert.Len(t, tm.starts(), 7)
	})
}

func TestCachesStayWithTheirOrdinal(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	claims := func() (uids []types.UID) {
		var list corev1.PersistentVolumeClaimList
		tm.list(&list)
		for _, claim := range list.Items {
			uids = append(uids, claim.UID)
		}
		return uids
	}
	p := tm.up(pool{
		replicas: 3, pod: "containers: [{name: docker, volumeMounts: [{name: cache, mountPath: /var/lib/docker}]}]",
		spec: claimTemplate("cache") + ", persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Retain}",
	})
	before := claims()
	require.Len(t, before, 3)
	tm.run(6)
	p.reconfigure("labels: [new]")
	tm.untilOnline("new", 3)
	assert.Equal(t, before, claims())

	p.scale(2)
	untilEqual(tm, "claims after scaling", before[:2], claims)
	p.delete()
	untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
	assert.Equal(t, before[:2], claims())
}

func TestAHoleBelowARunnerThatWasStartingClosesAndFreesItsClaim(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 2, spec: claimTemplate("cache") + ", persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"})
	resume := tm.Nodes.Pause(tm.namespace)
	p.scale(3)
	tm.untilTrue("the third pod is starting", func() bool { return get[corev1.Pod](tm, "ci-2").Spec.NodeName != "" })
	p.scale(2)
	untilEqual(tm, "ungated pods", []string{"ci-0", "ci-2"}, p.podNames)

	resume()
	untilEqual(tm, "ungated pods", []string{"ci-0", "ci-1"}, p.podNames)
	untilEqual(tm, "claims", "persistentvolumeclaim/cache-ci-0\npersistentvolumeclaim/cache-ci-1\n", func() string { return tm.kubectl("get", "pvc", "-o=name") })
}
