package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const upToThree = "autoscaling: {maxReplicas: 3}"

func TestOneObjectFollowsItsJobsFromZeroThroughAChangeOfLeader(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{spec: upToThree})
		tm.untilSet(3)
		tm.afterPasses()
		require.Empty(t, tm.starts(), "no pod comes before a job")

		first, _ := tm.holdIn("ci")
		second, _ := tm.holdIn("ci")
		p.untilWhy("2 runners: minimum 0 + 2 jobs assigned to scale set ci")
		tm.restart()
		third, _ := tm.holdIn("ci")
		tm.afterPasses()
		assert.Len(t, tm.starts(), 3, "the new leader starts only the runner that was asked for")
		assert.EqualValues(t, 3, p.status().DesiredReplicas)

		tm.finish(first, second, third)
		p.untilWhy("0 runners: minimum 0 + 0 jobs")
		p.untilScaledTo(0)
		set := get[v1alpha1.RunnerSet](tm, "ci")
		assert.EqualValues(t, 1, set.Generation, "nobody has written the spec")
		assert.Nil(t, set.Spec.Replicas)
		assert.Empty(t, set.Spec.Registration)
		assert.Empty(t, tm.all(autoscalerKind))

		p.delete()
		tm.untilNoSet()
	})
}

func TestOneObjectThatResumesStartsNoRunnerForJobsThatAreOver(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{spec: upToThree})
		job, _ := tm.holdIn("ci")
		p.suspend(true)
		p.untilWhy("Suspended")
		tm.finish(job)
		tm.untilLeft(0, 0)
		p.suspend(false)
		p.untilWhy("0 runners")
		tm.afterPasses()
		assert.Len(t, tm.starts(), 1)
	})
}

func TestOneObjectWithoutAScaleSetFollowsTheReceiver(t *testing.T) {
	for _, registration := range []string{"Token", "JIT"} {
		t.Run(registration, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := startWithHook(t, harness.Options{})
				p := tm.up(pool{config: "labels: [ci], registration: " + registration, spec: upToThree})
				// An autoscaler of the same name, for another pool, is no rival.
				tm.add(pool{kind: deployment, config: "labels: [other]"}).autoscale(0, 1, followJobs)
				job, _ := tm.holdIn("ci")
				p.untilWhy("1 runner: minimum 0 + 1 queued or running jobs")
				tm.restart()
				tm.afterPasses()
				assert.Len(t, tm.starts(), 1)

				tm.finish(job)
				tm.elapse(30 * time.Second)
				assert.Contains(t, p.autoscalerState().Message, "0 runners", "there is no delay")
				p.untilScaledTo(0)
				assert.Empty(t, tm.GitHub.ScaleSets())
			})
		})
	}
}

func TestOneObjectThatNoJobCanReachSaysSo(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := &pool{tm: tm, kind: runnerSet, name: "ci", config: jit, spec: upToThree}
		warnings, err := tm.tryApply(p.manifest())
		require.NoError(t, err)
		assert.Contains(t, warnings, "receiver is off; remove spec.registration")
		p.untilSays(v1alpha1.ReasonNeverScalesUp, "remove spec.registration")
		p.reconfigure("")
		tm.runIn("ci")
		p.untilScaledTo(0)
	})
}

func TestAPoolTradesItsAutoscalerForAutoscalingAndKeepsItsRunners(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{config: inSet}).autoscale(1, 3, "")
		job, _ := tm.holdIn("ci")
		p.untilScaledTo(2)
		pods, set := tm.uids(), tm.untilSet(3)

		const edit = `{"spec": {"registration": null, "autoscaling": {"minReplicas": 1, "maxReplicas": 5}}}`
		assert.ErrorContains(t, tm.tryPatch(runnerSet, "ci", edit), "delete HorizontalRunnerAutoscaler ci, or remove spec.autoscaling")
		tm.remove(autoscalerKind, "ci")
		tm.patch(runnerSet, "ci", edit)
		assert.Equal(t, set.ID, tm.untilSet(5).ID)
		tm.afterPasses()
		assert.ElementsMatch(t, pods, tm.uids())
		assert.ErrorContains(t, tm.tryCreate(p.autoscaler(0, 1, "")), "delete HorizontalRunnerAutoscaler ci, or remove spec.autoscaling")
		tm.finish(job)

		tm.patch(runnerSet, "ci", `{"spec": {"autoscaling": null}}`)
		p.untilScaledTo(1)
		tm.untilTrue("the count has gone from the status", func() bool { return get[v1alpha1.RunnerSet](tm, "ci").Status.Autoscaling == nil })
		untilEqual(tm, "scale sets", 0, func() int { return len(tm.GitHub.ScaleSets()) })
	})
}

// The fake clock starts on Saturday, 1 January 2000, at 01:00 in Berlin.
func TestASchedulesMaximumReachesTheScaleSetAndEndsNoJob(t *testing.T) {
	const window = "{startTime: '1999-07-01T01:%[1]d:00+02:00', endTime: '1999-07-01T01:%[2]d:00+02:00', timeZone: Europe/Berlin, " +
		"minReplicas: %[3]d, maxReplicas: %[4]d, recurrenceRule: {weekdays: [%[5]s]}}"
	schedules := fmt.Sprintf("scheduledOverrides: [%s, %s]", fmt.Sprintf(window, 10, 50, 9, 9, "Friday, Sunday"),
		fmt.Sprintf(window, 10, 20, 2, 4, "Saturday"))
	for name, add := range map[string]func(*team) *pool{
		"built in": func(tm *team) *pool { return tm.add(pool{spec: "autoscaling: {maxReplicas: 1, " + schedules + "}"}) },
		"object":   func(tm *team) *pool { return tm.add(pool{config: inSet}).autoscale(0, 1, schedules) },
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm, midnight := start(t, harness.Options{}), time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
				p := add(tm)
				capacityAt := func(minute time.Duration) int {
					tm.elapse(time.Until(midnight.Add(minute * time.Minute)))
					return tm.GitHub.ScaleSets()[0].Capacity
				}
				require.Equal(t, 1, capacityAt(9))
				assert.Empty(t, tm.starts())
				require.Equal(t, 4, capacityAt(11))
				assert.Len(t, tm.online(""), 2)
				first, _ := tm.holdIn("ci")
				second, _ := tm.holdIn("ci")
				p.untilScaledTo(4)

				require.Equal(t, 1, capacityAt(22))
				assert.Len(t, tm.GitHub.Jobs(githubsim.StatusRunning), 2)
				assert.Len(t, tm.online(""), 2, "only the spare runners have gone")
				tm.finish(first, second)
				p.untilScaledTo(0)
			})
		})
	}
}

func TestReplicasYieldToAutoscalingUnlessTheManifestHasBoth(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	const fix = "remove replicas, or remove autoscaling"
	for _, way := range []string{"--server-side=false", "--server-side=true"} {
		name := "ci-" + strings.TrimPrefix(way, "--server-side=")
		apply := func(name string, fields ...string) error {
			_, err := tm.Kubectl(tm.ctx, fmt.Sprintf("{apiVersion: %s, kind: RunnerSet, metadata: {name: %s}, spec: %s}", legacyAPI, name,
				flow(append(fields, "repository: acme/app, suspend: true")...)), "-n", tm.namespace, "apply", way, "-f", "-")
			return err
		}
		replicas := func() string { return tm.kubectl("get", "runnerset", name, "-o=jsonpath={.spec.replicas}") }

		assert.ErrorContains(t, apply(name, upToThree, "replicas: 1"), fix, way)
		require.NoError(t, apply(name))
		assert.Contains(t, tm.kubectl("get", "runnerset", name, "--subresource=scale", "-o=jsonpath={.spec}"), `"replicas":1`)
		tm.kubectl("scale", "runnerset", name, "--current-replicas=1", "--replicas=2")
		require.NoError(t, apply(name))
		assert.Equal(t, "2", replicas())
		tm.untilTrue("the column has the count", func() bool {
			return strings.Fields(tm.kubectl("get", "runnerset", name, "--no-headers"))[1] == "2"
		})

		require.NoError(t, apply(name, upToThree), way)
		assert.Empty(t, replicas())
		_, err := tm.tryKubectl("scale", "runnerset", name, "--replicas=2")
		assert.ErrorContains(t, err, fix)

		require.NoError(t, apply(name, "replicas: 1"))
		assert.ErrorContains(t, apply(name, upToThree, "replicas: 1"), fix, way)
		require.NoError(t, apply(name, upToThree), way)
	}
}
