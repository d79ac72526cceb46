package scenarios

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const (
	upToTwo       = "autoscaling: {maxReplicas: 2}"
	smallAndLarge = upToTwo + ", sizes: [small, large]"
)

func (p *pool) respecify(spec string) {
	p.tm.Helper()
	p.spec = spec
	p.apply()
}

// untilNamed waits until the objects of a kind have exactly these names.
func (tm *team) untilNamed(kind string, names ...string) {
	tm.Helper()
	untilEqual(tm, kind+"s", names, func() (got []string) {
		for _, object := range tm.all(kind) {
			got = append(got, object.GetName())
		}
		return got
	})
}

// revisions change with every write to an object of those kinds.
func (tm *team) revisions(kinds ...string) map[string]string {
	revisions := map[string]string{}
	for _, object := range tm.all(kinds...) {
		revisions[object.GetKind()+"/"+object.GetName()] = object.GetResourceVersion()
	}
	return revisions
}

func TestAJobRunsInTheSizeThatItNames(t *testing.T) {
	t.Parallel()
	for _, registration := range []string{"ScaleSet", "JIT", "Token"} {
		t.Run(registration, func(t *testing.T) {
			inMemory(t, func(t *testing.T) {
				tm := startWithHook(t, harness.Options{})
				p := tm.up(pool{config: "registration: " + registration, spec: smallAndLarge})
				var jobs []int64
				for _, size := range []string{"large", "small", "large"} {
					job, pod := tm.holdIn("ci-" + size)
					assert.Equal(t, size, get[corev1.Pod](tm, pod).Labels[v1alpha1.LabelSize])
					jobs = append(jobs, job)
				}
				untilEqual(tm, "desired and busy", []int32{3, 3}, func() []int32 { return []int32{p.status().DesiredReplicas, p.status().BusyReplicas} })
				beyond := tm.queueFor("ci-large", tick)
				tm.afterPasses()
				assert.Equal(t, githubsim.StatusQueued, tm.GitHub.Job(beyond).Status, "the maximum is that of each size")
				tm.finish(jobs...)
				tm.untilSuccess(beyond)

				p.untilSettled()
				tm.afterPasses()
				before, sets := tm.revisions(runnerSet, statefulSet, "ConfigMap"), tm.revisions(runnerSet)
				tm.afterPasses()
				assert.Equal(t, before, tm.revisions(runnerSet, statefulSet, "ConfigMap"), "an idle pool causes no write")
				tm.restart()
				tm.afterPasses()
				assert.Equal(t, sets, tm.revisions(runnerSet), "a new operator finds the sizes as they should be")
				assert.EqualValues(t, 1, get[v1alpha1.RunnerSet](tm, "ci").Generation)
				tm.untilNamed(statefulSet, "ci-large", "ci-small")
			})
		})
	}
}

func TestSizesComeAndGoWithoutEndingAJob(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{spec: upToTwo})
		unsized, _ := tm.holdIn("ci")

		t.Log("A running pool gets sizes")
		p.spec = smallAndLarge
		warnings, err := tm.tryApply(p.manifest())
		require.NoError(t, err)
		assert.Contains(t, warnings, "runs-on: ci will find no runner any more")
		small, _ := tm.holdIn("ci-small")
		large, _ := tm.holdIn("ci-large")
		untilEqual(tm, "busy runners", 3, func() int32 { return p.status().BusyReplicas })
		tm.finish(unsized)
		tm.untilNamed(statefulSet, "ci-large", "ci-small")
		untilEqual(tm, "scale sets", 2, func() int { return len(tm.GitHub.ScaleSets()) })

		t.Log("One size is added, one changed and one removed, and the other is not touched")
		p.respecify("autoscaling: {maxReplicas: 2, perSize: {medium: {minReplicas: 1}}}, sizes: [medium, small]")
		p.untilSays(v1alpha1.ReasonScalingDown, "size large: it is no longer listed")
		untilEqual(tm, "pods", []string{"ci-large-0", "ci-medium-0", "ci-small-0"}, p.podNames)
		assert.EqualValues(t, 1, get[v1alpha1.RunnerSet](tm, "ci-small").Generation)

		t.Log("A size that is listed again does not wait for its last job")
		p.respecify(smallAndLarge)
		tm.runIn("ci-large")
		tm.untilNamed(runnerSet, "ci", "ci-large", "ci-small")

		p.suspend(true)
		p.untilSays(v1alpha1.ReasonDraining, "sizes small, large: the pool is suspended")
		waiting := tm.queueFor("ci-small", tick)
		tm.afterPasses()
		assert.Equal(t, githubsim.StatusQueued, tm.GitHub.Job(waiting).Status)
		p.suspend(false)
		tm.untilSuccess(waiting)

		t.Log("The field is removed")
		p.respecify(upToTwo)
		tm.runIn("ci")
		tm.afterPasses()
		tm.finish(small, large)
		tm.untilNamed(runnerSet, "ci")
		tm.untilSet(2)
	})
}

func TestOneSizeInTroubleStopsNoOther(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		other := tm.add(pool{name: "ci-large"})
		p := &pool{tm: tm, kind: runnerSet, name: "ci", spec: smallAndLarge}
		other.untilSettled()
		warnings, err := tm.tryApply(p.manifest())
		require.NoError(t, err)
		assert.Contains(t, warnings, "spec.sizes[1]: the size needs the name ci-large")
		p.untilSays(v1alpha1.ReasonNameConflict, "^size large: it needs the name ci-large")
		assert.Equal(t, "kubectl -n "+tm.namespace+" edit runnerset/ci", tm.diagnose("sizes", "NameConflict"))
		tm.runIn("ci-small")
		other.delete()
		tm.runIn("ci-large")

		tm.setPolicy("allowed-sizes=small")
		p.untilSays(v1alpha1.ReasonSizeNotAllowed, `^size large: namespace \S+ may not use size "large"`)
		tm.runIn("ci-small")
		tm.setPolicy("allowed-sizes-")
		p.untilSettled()

		t.Log("A spec that is stored and cannot be applied leaves the sizes as they are")
		tm.patchNamespace(`{"labels": {"` + v1alpha1.LabelOptIn + `": "elsewhere"}}`)
		p.untilReason(v1alpha1.ReasonNotOptedIn)
		p.respecify(upToTwo + ", sizes: [small, small]")
		tm.patchNamespace(`{"labels": {"` + v1alpha1.LabelOptIn + `": "` + tm.OptIn + `"}}`)
		p.untilSays(v1alpha1.ReasonInvalidSpec, "Duplicate")
		tm.runIn("ci-small")
		tm.runIn("ci-large")
	})
}

func TestAPoolWithSizesCanBeDeletedInEveryWay(t *testing.T) {
	t.Parallel()
	for _, cascade := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(cascade), func(t *testing.T) {
			inMemory(t, func(t *testing.T) {
				tm := start(t, harness.Options{})
				p := tm.up(pool{spec: smallAndLarge})
				job, _ := tm.holdIn("ci-large")
				before := get[v1alpha1.RunnerSet](tm, "ci-large").UID

				tm.orphan(runnerSet, "ci")
				tm.runIn("ci-small")
				p.apply()
				p.untilReason(v1alpha1.ReasonRunnersOnline)
				large := get[v1alpha1.RunnerSet](tm, "ci-large")
				assert.Equal(t, []any{before, "ci"}, []any{large.UID, large.SizeOf()})

				require.NoError(t, tm.Client.Delete(tm.ctx, p.object(), client.PropagationPolicy(cascade)))
				tm.untilNamed(runnerSet, "ci", "ci-large")
				tm.afterPasses()
				p.untilReason(v1alpha1.ReasonDraining)
				tm.finish(job)
				tm.untilNoPodsOrPools()
				tm.untilNoSet()
			})
		})
	}
}

func TestEachSizeHasItsOwnCachesAndFollowsOnlyItsPool(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	const window = "2020-01-06T00:30:00+02:00"
	p := tm.up(pool{replicas: 2, spec: "sizes: [small, large], autoscaling: {minReplicas: 1, maxReplicas: 1, " +
		"scheduledOverrides: [{startTime: '" + window + "', endTime: '2020-01-06T01:00:00+02:00'}]}, " +
		"persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, " +
		"volumeClaimTemplates: [{metadata: {name: cache}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"})
	tm.untilNamed("PersistentVolumeClaim", "cache-ci-large-0", "cache-ci-small-0")
	assert.Equal(t, window, tm.kubectl("get", "runnerset/ci-large", "-o=jsonpath={.spec.autoscaling.scheduledOverrides[0].startTime}"))
	assert.Len(t, strings.Fields(tm.kubectl("get", "pods", "-o=name", "-l", p.status().Selector)), 2)

	assert.ErrorContains(t, tm.tryPatch(runnerSet, "ci-large", `{"spec": {"suspend": true}}`), "edit runnerset/ci")
	for _, target := range []string{"ci", "ci-large"} {
		assert.ErrorContains(t, tm.tryCreate((&pool{kind: runnerSet, name: target}).autoscaler(0, 1, "")), "spec.autoscaling")
	}
	fixed := tm.up(pool{name: "fixed", spec: "sizes: [small]"})
	tm.kubectl("scale", "runnerset/fixed-small", "--replicas=5")
	untilEqual(tm, "replicas", 0, func() int32 { return *get[v1alpha1.RunnerSet](tm, "fixed-small").Spec.Replicas })
	fixed.scale(1)
	fixed.untilSettled()

	p.respecify(strings.Replace(p.spec, "[small, large]", "[large]", 1))
	tm.untilNamed("PersistentVolumeClaim", "cache-ci-large-0")
	p.delete()
	tm.untilNamed("PersistentVolumeClaim")
}

func TestTheCommandsKnowSizesWithoutAReceiver(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		app := "acme/" + tm.namespace
		p := tm.up(pool{scope: "repository: " + app, spec: "autoscaling: {maxReplicas: 1}, sizes: [small, large]"})
		ask := func(labels string) []string { return []string{"--repository", app, "--labels", labels} }
		tm.why(0, `would go to pool \S+/ci-large`, ask("ci-large")...)
		assert.Equal(t, "write one of these in runs-on: ci-large, ci-small", tm.why(1, `/ci has sizes`, ask("ci")...))
		assert.Regexp(t, `write runs-on: ci-small .* edit runnerset/ci$`, tm.why(1, `/ci-small lacks self-hosted`, ask("self-hosted,ci-small")...))
		habit := tm.queueIn(app, "self-hosted", "ci-small")
		tm.why(2, `every scale set that serves \S+ has room.*\n.*a scale set lacks that label`, tm.link(habit))
		tm.GitHub.Cancel(habit)

		first := tm.queueIn(app, "ci-large")
		tm.untilPrints(`runnerset/ci +`+app+` +1 +0 +0 +1 +0 +RunnersOnline +\S+\n$`, "status")
		tm.untilPrints(`small +ci-small +0 +0 +0 +0 +0 +RunnersOnline\nlarge +ci-large +1 +0 +0 +1 +0 +RunnersOnline\n\n.*\n`+
			`ci-large-0 +busy .*/actions/runs/\d+ \(ci / build \d+\)`, "status", "ci")

		second := tm.queueIn(app, "ci-large")
		fix := tm.why(2, `it may wait for [^,\s]+/ci-large: the pool is at its maximum of 1`, tm.link(second))
		patch := `{"spec": {"autoscaling": {"perSize": {"large": {"maxReplicas": 2}}}}}`
		assert.Contains(t, fix, "patch runnerset/ci --type=merge -p '"+patch+"'")
		tm.setPolicy("max-runners=1")
		tm.patch(runnerSet, "ci", patch)
		assert.Contains(t, tm.why(2, `it may wait for \S+/ci-large, \S+/ci-small: the pool is capped`, tm.link(second)), "max-runners=N")
		tm.why(1, `may have 1 runner, .* 1 job running`, ask("ci-small")...)
		tm.setPolicy("max-runners-")
		tm.untilWorking(second)

		p.suspend(true)
		assert.Contains(t, tm.why(1, "suspended", ask("ci-small")...), "patch runnerset/ci --type")
		p.suspend(false)
		tm.untilPrints(`ok +runnerset/ci sizes(?s:.*)ok +runnerset/ci-large scale set: .*runs-on: ci-large`, "doctor")
		output, failed := tm.untilPrints("run: paddock restart -n "+tm.namespace+" runnerset/ci\n", "restart", "ci-large")
		assert.True(t, failed, output)
		tm.untilPrints("^runnerset/ci is restarting.*\n$", "restart", "ci")
		untilEqual(tm, "outdated runners", 2, func() int32 { return p.status().OutdatedReplicas })
		tm.finish(first, second)
	})
}

func TestRestartChoosesPoolsAcrossNamespaces(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values(trustEachOther))
		other, label := tm.other(allowedScopes), "fleet="+tm.namespace
		for _, p := range []*pool{tm.add(pool{spec: "sizes: [small]"}), other.add(pool{kind: deployment})} {
			p.tm.patch(p.kind, p.name, `{"metadata": {"labels": {"fleet": "`+tm.namespace+`"}}}`)
		}
		tm.add(pool{name: "spared"})
		restarted := func() (names []string) {
			for _, object := range append(tm.all(runnerSet), other.all(deployment)...) {
				if strings.Contains(toJSON(object.Object["spec"]), v1alpha1.AnnotationRestartedAt) {
					names = append(names, object.GetKind()+"/"+object.GetName())
				}
			}
			return names
		}
		for _, args := range [][]string{{}, {"-A", ""}, {"-A", "-l", ""}, {"-l", "fleet=none"}, {"-l", "=="}} {
			_, err := tm.paddock(append([]string{"restart"}, args...)...)
			assert.Error(t, err, args)
		}
		assert.Empty(t, restarted())
		tm.untilPrints("is restarting", "restart", "-l", label)
		untilEqual(tm, "restarted", []string{"RunnerSet/ci", "RunnerSet/ci-small"}, restarted)
		tm.untilPrints("is restarting.*\n.*is restarting.*\n$", "restart", "-A", "-l", label)
		untilEqual(tm, "restarted", []string{"RunnerSet/ci", "RunnerSet/ci-small", "RunnerDeployment/ci"}, restarted)
	})
}
