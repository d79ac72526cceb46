package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/report/why"
)

func (tm *team) jobs(args ...string) (jobs []why.Job) {
	tm.Helper()
	output, err := tm.paddock(append([]string{"jobs", "-o", "json"}, args...)...)
	require.NoError(tm, err, output)
	require.NoError(tm, json.Unmarshal([]byte(output), &jobs))
	return jobs
}

// history is what is stored, without what the queues add to it.
func (tm *team) history() (jobs []history.Job) {
	var list corev1.ConfigMapList
	tm.list(&list, history.Logs.Labels(""))
	for i := range list.Items {
		jobs = append(jobs, history.ReadLog(&list.Items[i]).Jobs...)
	}
	return jobs
}

func TestEachFailureOfThePlatformIsNamedBeforeItsPodGoes(t *testing.T) {
	type fault struct {
		cause history.Cause
		says  string
		do    func(tm *team, p *pool, pod, node string)
	}
	faults := map[string]fault{
		"memory": {history.OutOfMemory, "container runner of pod ci-0 ran out of memory, at its limit of 512Mi",
			func(tm *team, _ *pool, pod, _ string) { tm.Nodes.RunOutOfMemory(tm.namespace, pod) }},
		"disk": {history.Evicted, "low on resource: ephemeral-storage",
			func(tm *team, _ *pool, pod, _ string) { tm.Nodes.Evict(tm.namespace, pod) }},
		"node": {history.NodeLost, "has stopped reporting", func(tm *team, _ *pool, _, node string) { tm.Nodes.Lose(node) }},
		"spot": {history.SpotInterruption, "the cloud is taking node", func(tm *team, _ *pool, pod, node string) {
			tm.taint(node, spotInterruption)
			require.NoError(tm, tm.evict(pod))
		}},
		"priority": {history.Preempted, "higher priority pod", func(tm *team, p *pool, _, _ string) {
			tm.create("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: " + tm.namespace + "}, value: 1000}")
			placement, _, _ := strings.Cut(p.pod, ", containers")
			tm.until(func() error {
				return tm.tryCreate("{apiVersion: v1, kind: Pod, metadata: {name: urgent}, spec: {priorityClassName: " + tm.namespace + ", " +
					placement + ", containers: [{name: app, image: app, resources: {requests: {cpu: 10000}}}]}}")
			})
		}},
		"force": {history.Forced, "deleted pod ci-0 by force", func(tm *team, _ *pool, pod, _ string) {
			require.NoError(tm, tm.deletePod(pod, client.GracePeriodSeconds(0)))
		}},
		"limit": {history.WaitLimit, "the wait limit is 3s", func(tm *team, _ *pool, pod, _ string) {
			tm.requireRefusal(tm.evict(pod), "is running a job")
			tm.until(func() error { return tm.evict(pod) })
		}},
	}
	scenario := func(t *testing.T, name string) {
		// Nothing but the failure itself brings a write within 20 s.
		tm, f := startWithHook(t, args("--busy-wait-limit=3s")), faults[name]
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.ZombieTime = time.Hour })
		nodes, placement := tm.addNodes("a")
		app := "acme/" + tm.namespace
		p := tm.add(pool{scope: "repository: " + app, pod: placement + ", containers: [{name: runner, resources: {limits: {cpu: 1, memory: 512Mi}}}]"}).
			autoscale(0, 1, followJobs)
		job := tm.mayKill(tm.queueIn(app, "self-hosted"))
		tm.untilWorking(job)
		untilEqual(tm, "jobs that have started", 1, func() float64 { return tm.metric("github_workflow_jobs_started_total") })
		uid := get[corev1.Pod](tm, "ci-0").UID

		f.do(tm, p, "ci-0", nodes[0])
		tm.untilTrue("the pod is deleted", func() bool {
			return !slices.ContainsFunc(tm.pods(), func(pod corev1.Pod) bool { return pod.UID == uid && pod.DeletionTimestamp == nil })
		})
		stored := tm.history()
		require.Len(t, stored, 1)
		assert.Equal(t, f.cause, stored[0].Cause)
		tm.why(0, `It ran, and was killed.\n.*pod ci-0 on node `+nodes[0]+`\n.*`+string(f.cause)+`: .*`+f.says+`.*\n +fix: \w`, tm.link(job))
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonJobKilled), f.says)
		assert.Regexp(t, `RunnerSet/ci Warning JobKilled`, tm.describe())
		assert.InDelta(t, 1, tm.metric("paddock_jobs_killed_total", string(f.cause)), 0)
		assert.InDelta(t, 1, tm.metric("paddock_jobs_killed_total"), 0)
	}
	t.Parallel()
	for name := range faults {
		where := place(inMemory)
		if name == "node" || name == "priority" { // These are the work of Kubernetes' own controllers.
			where = withCluster
		}
		t.Run(name, func(t *testing.T) { where(t, func(t *testing.T) { scenario(t, name) }) })
	}
}

func TestAJobsOwnPodThatRunsOutOfMemoryIsNamed(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.up(pool{replicas: 1, config: kubernetesMode + ", jobPodTemplate: {resources: {limits: {memory: 1Gi}}}"})
	job := tm.hold("ci-0")
	tm.runOutOfMemory("ci-0-workflow", 0)
	tm.GitHub.Cancel(job)
	tm.untilPrints(`build \d+ .*OutOfMemory: container job of pod ci-0-workflow ran out of memory, at its limit of 1Gi`, "jobs", "--failed")
}

// runOutOfMemory speaks in the place of the simulated node, which runs nothing in a job's pod.
func (tm *team) runOutOfMemory(jobPod string, container int) {
	tm.Helper()
	tm.kubectl("patch", "pod", jobPod, "--subresource=status", "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", `+
		`"path": "/status/containerStatuses/%d/state", "value": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]`, container))
}

func TestAServiceThatRunsOutOfMemoryIsBlamedOnlyIfItsJobFails(t *testing.T) {
	onCluster(t)
	tm := startWithHook(t, values(provideAccount))
	tm.up(pool{replicas: 2, config: kubernetesMode})
	withService := githubsim.Job{Container: jobImage, Service: "example.test/redis"}
	survivor := tm.holdJob("ci-0", withService)
	victim := tm.holdJob("ci-1", withService)
	tm.runOutOfMemory("ci-0-workflow", 1)
	tm.runOutOfMemory("ci-1-workflow", 1)
	tm.finish(survivor)
	tm.GitHub.Cancel(victim)
	tm.why(0, `the result success`, tm.link(survivor))
	tm.why(0, `OutOfMemory: .* of pod ci-1-workflow`, tm.link(victim))
	untilEqual(tm, "killed jobs", 1, func() float64 { return tm.metric("paddock_jobs_killed_total") })
}

func TestHistoryCoversEveryKindAndOutlivesTheOperator(t *testing.T) {
	onCluster(t)
	const hostile = "a\x1b[2J\tb\n\u202e$(id) %s <c>"
	tm := startWithHook(t, harness.Options{})
	tm.up(pool{name: "lasting", replicas: 1, config: "labels: [lasting], ephemeral: false"})
	tm.add(pool{name: "scaled", kind: deployment, config: "labels: [scaled]"}).autoscale(0, 1, followJobs)
	tm.add(pool{name: "queue", replicas: 1, config: inSet})
	for _, label := range []string{"lasting", "lasting", "scaled", "queue"} {
		tm.untilSuccess(tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{label}, Name: hostile, Duration: time.Second}))
	}
	untilEqual(tm, "results in the history", slices.Repeat([]string{"success"}, 4), func() (results []string) {
		for _, job := range tm.history() {
			results = append(results, job.Result)
		}
		return results
	})

	t.Log("Without events, a pod and its runner's listing tell less")
	tm.GitHub.SetHook(githubsim.Hook{Schedule: func(string) []time.Duration { return nil }})
	unheard := tm.up(pool{name: "unheard", replicas: 1, config: "labels: [unheard]"})
	held := tm.hold("unheard-0")
	untilEqual(tm, "busy runners", 1, func() int32 { return unheard.status().BusyReplicas })
	tm.finish(held)
	untilEqual(tm, "jobs in the history", 5, func() int { return len(tm.history()) })

	tm.Replicas[0].Kill()
	jobs := tm.jobs("--since=1h")
	require.Len(t, jobs, 5)
	for _, job := range jobs {
		assert.NotContains(t, []string{job.Repository, job.Runner, job.Pod, job.Node}, "", job.Pool)
		assert.NotContains(t, []*why.Seconds{job.AtGate, job.Scheduling, job.Ran}, (*why.Seconds)(nil), job.Pool)
		if job.Pool != "unheard" {
			assert.Equal(t, "a [2J b  $(id) %s <c>", job.Name, job.Pool)
			assert.Contains(t, job.URL, "/acme/app/actions/runs/", job.Pool)
			assert.NotNil(t, job.Queued, job.Pool)
		}
	}
	assert.Empty(t, tm.jobs("--failed"))
	assert.Empty(t, tm.jobs("--since=1ms"))

	tm.startReplica()
	follow := tm.Command(t.Context(), "paddock", "jobs", "-n", tm.namespace, "-w", "-o", "json")
	stdout, err := follow.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follow.Start())
	t.Cleanup(func() { _ = follow.Wait() })
	decoder := json.NewDecoder(stdout)
	require.NoError(t, decoder.Decode(&jobs))
	tm.runIn("queue")
	require.NoError(t, decoder.Decode(&jobs))
	assert.Equal(t, "queue", jobs[len(jobs)-1].Pool)

	tm.kubectl("delete", "hra,runnersets,rdeploy", "--all", "--wait=false")
	tm.untilEmpty()
}

func TestAPersistentRunnersLastJobIsRecordedThoughItsPodGoesAtOnce(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		p := tm.up(pool{replicas: 1, config: "ephemeral: false"})
		id := tm.hold("ci-0")
		p.scale(0)
		p.untilReason(v1alpha1.ReasonScalingDown)
		tm.finish(id)
		untilEqual(tm, "the history", []string{fmt.Sprint(id, " success on ci-0")}, func() (jobs []string) {
			for _, job := range tm.history() {
				jobs = append(jobs, fmt.Sprint(job.ID, " ", job.Result, " on ", job.Pod))
			}
			return jobs
		})
	})
}
