package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func TestALostVolumeStopsNoPool(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	const size = "accessModes: [ReadWriteOnce], storageClassName: local"
	tm.create(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {%s, capacity: {storage: 1Gi}, local: {path: /cache},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [gone]}]}]}}}}`, tm.namespace, size))
	tm.create(fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: cache-ci-0}, spec: {%s, volumeName: %s, resources: {requests: {storage: 1Gi}}}}",
		size, tm.namespace))
	p := tm.add(pool{config: inSet, spec: caches("Retain", "Retain", "cache")}).autoscale(0, 3, "")
	job, pod := tm.holdIn("ci")
	assert.Equal(t, "ci-1", pod)
	message := p.untilReason(v1alpha1.ReasonSlotSetAside)
	tm.untilSet(3)

	_, command, _ := strings.Cut(message, ": kubectl ")
	require.Contains(t, command, "pvc/cache-ci-0", message)
	tm.kubectl(strings.Fields(command)...)
	tm.runIn("ci")
	tm.finish(job)
}

func TestOnePodThatCannotStartStopsNoPool(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		p := pool{kind: kind, config: inSet}
		if kind == autoscalingSet {
			p.config = "maxRunners: 3"
		}
		created := tm.add(p)
		if kind != autoscalingSet {
			created.autoscale(0, 3, "")
		}
		tm.untilSet(3)
		tm.Nodes.FailPulls(tm.namespace, 1)
		began := time.Now()
		first, _ := tm.holdIn("ci")
		created.untilSays(v1alpha1.ReasonSlotSetAside, "Back-off pulling image")
		tm.untilSet(3)
		second, _ := tm.holdIn("ci")
		assert.Less(t, time.Since(began), 2*time.Minute)

		tm.GitHub.SeizeSession(tm.GitHub.ScaleSets()[0].ID)
		tm.afterPasses()
		assert.Len(t, tm.ungated(), 3, "a pool that has lost its count does not grow")
		tm.GitHub.EndSession(tm.GitHub.ScaleSets()[0].ID)
		tm.finish(first, second)
		tm.untilLeft(0, 0)
		created.untilReason(v1alpha1.ReasonRunnersOnline)
	}, runnerSet, deployment, autoscalingSet)
}

func TestPodsThatCannotStartGiveWayUnderTheCap(t *testing.T) {
	t.Parallel()
	for name, unfit := range map[string]pool{
		"no node":  {pod: "nodeSelector: {nowhere: at-all}"},
		"no image": {pod: "containers: [{name: runner, image: " + nodesim.ImageMissing + "}]"},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := startWithHook(t, harness.Options{})
				tm.setPolicy("max-runners=3")
				unfit.name, unfit.config = "gpu", "labels: [gpu]"
				tm.add(unfit).autoscale(0, 3, followJobs+", priority: 9")
				tm.add(pool{config: "labels: [plain]"}).autoscale(0, 3, followJobs)
				for range 3 {
					tm.queue(time.Second, "gpu")
				}
				untilEqual(tm, "ungated pods", 3, func() int { return len(tm.ungated()) })
				jobs := []int64{tm.queue(githubsim.Held, "plain"), tm.queue(githubsim.Held, "plain")}
				tm.elapse(3 * time.Minute)
				tm.finish(jobs...)
			})
		})
	}
}

func TestACappedPoolThatLacksNothingForAJobIsReady(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		tm.setPolicy("max-runners=2")
		tm.add(pool{name: "first", config: inSet}).autoscale(2, 2, "").untilScaledTo(2)
		p := tm.add(pool{kind: kind, config: inSet}).autoscale(2, 4, "")
		tm.afterPasses()
		assert.Equal(t, v1alpha1.ReasonSparesCapped, p.state().Reason)

		own, _ := tm.holdIn("ci")
		other, _ := tm.holdIn("first")
		waiting := tm.queueFor("ci", time.Second)
		p.untilReason(v1alpha1.ReasonCapped)
		tm.finish(own, other)
		tm.untilSuccess(waiting)
	}, runnerSet, deployment)
}

func TestAFullQuotaOnSecretsStallsAPool(t *testing.T) {
	forWays(t, func(tm *team, way pool) {
		tm.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {secrets: '1'}}}")
		way.replicas = 1
		p := tm.add(way)
		p.untilSays(v1alpha1.ReasonSecretRefused, "exceeded quota: few")
		if len(tm.GitHub.ScaleSets()) > 0 {
			tm.untilSet(0)
		}
		tm.remove("ResourceQuota", "few")
		p.untilSettled()
	})
}

func TestTheTemplatesGracePeriodHolds(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		p := tm.add(pool{kind: kind, replicas: 1, config: map[string]string{runnerSet: jit}[kind],
			pod: "terminationGracePeriodSeconds: 300, containers: [{name: runner, image: " + nodesim.ImageHang + "}]"})
		tm.elapse(time.Minute)
		name := p.podNames()[0]
		p.replicas = 0
		p.apply()
		tm.untilTrue("the pod is deleted", func() bool { return get[corev1.Pod](tm, name).DeletionTimestamp != nil })
		assert.EqualValues(t, 300, *get[corev1.Pod](tm, name).DeletionGracePeriodSeconds)
	}, runnerSet, autoscalingSet)
}
