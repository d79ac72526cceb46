package scenarios

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/controller"
)

const followJobs = "scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]"

func withReceiver(options harness.Options) harness.Options {
	options.Values = append(options.Values, "githubWebhookServer.enabled=true")
	return options
}

func startWithHook(t *testing.T, options harness.Options) *team {
	t.Helper()
	tm := start(t, withReceiver(options))
	tm.GitHub.SetHook(tm.Hook)
	return tm
}

func (p *pool) autoscaler(minimum, maximum int, fields string) string {
	return fmt.Sprintf("{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: %s}, spec: %s}", p.name,
		flow(fmt.Sprintf("scaleTargetRef: {kind: %s, name: %s}, minReplicas: %d, maxReplicas: %d", p.kind, p.name, minimum, maximum), fields))
}

// autoscale adds an autoscaler without a scale-down delay, and waits for its first word.
func (p *pool) autoscale(minimum, maximum int, fields string) *pool {
	p.tm.Helper()
	p.tm.create(p.autoscaler(minimum, maximum, strings.Trim(fields+", scaleDownDelaySecondsAfterScaleOut: 0", ", ")))
	p.tm.untilTrue("the autoscaler has a status", func() bool { return p.autoscalerState().IsSet() })
	return p
}

func (p *pool) autoscalerState() condition.State {
	if p.hasAutoscaling() {
		return kinds.AutoscalerIn(get[v1alpha1.RunnerSet](p.tm, p.name)).State()
	}
	autoscaler := get[v1alpha1.HorizontalRunnerAutoscaler](p.tm, p.name)
	return condition.Get(autoscaler.Status.Conditions, autoscaler.Generation)
}

func (p *pool) untilWhy(want string) {
	p.tm.Helper()
	p.tm.until(func() error {
		if state := p.autoscalerState(); !strings.Contains(string(state.Reason)+": "+state.Message, want) {
			return fmt.Errorf("autoscaler %s: want %q, got %v", p.name, want, state)
		}
		return nil
	})
}

func (p *pool) untilScaledTo(replicas int) {
	p.tm.Helper()
	p.replicas = replicas
	p.untilSettled()
}

func TestFromZeroAndBack(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := startWithHook(t, harness.Options{})
		p := &pool{tm: tm, kind: kind, name: "ci", replicas: 1}
		withoutReplicas := strings.Replace(p.manifest(), "replicas: 1, ", "", 1)
		_, err := tm.tryApply(withoutReplicas)
		require.NoError(t, err)
		p.autoscale(0, 4, followJobs).untilScaledTo(0)

		waiting := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"self-hosted"}, NeedsApproval: true})
		held := []int64{tm.queue(githubsim.Held), tm.queue(githubsim.Held, "LINUX", "x64"), tm.queue(githubsim.Held)}
		tm.queue(0, "gpu")
		p.untilScaledTo(3)
		p.untilWhy("3 runners: minimum 0 + 3 queued or running jobs")
		output, err := tm.tryApply(withoutReplicas)
		require.NoError(t, err)
		assert.Contains(t, output, "unchanged")
		assert.EqualValues(t, 1, get[v1alpha1.HorizontalRunnerAutoscaler](tm, "ci").Generation, "its spec is never written")

		tm.untilTrue("the jobs run", func() bool { return len(tm.GitHub.Jobs(githubsim.StatusRunning)) == 3 })
		tm.finish(held...)
		tm.GitHub.Approve(waiting)
		tm.untilSuccess(waiting)
		p.untilScaledTo(0)
	}, runnerSet, deployment)
}

func TestTenJobsThroughAMaximumOfFour(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		// With no credential that may read jobs, only the trigger's duration could end them, and it must not while they wait.
		tm := startWithHook(t, harness.Options{})
		tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool {
			return strings.Contains(r.URL.Path, "/actions/runs") || strings.Contains(r.URL.Path, "/actions/jobs")
		},
			func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) }))
		p := tm.add(pool{}).autoscale(0, 4, "scaleUpTriggers: [{githubEvent: {workflowJob: {}}, duration: 15s}]")
		var ids []int64
		for range 10 {
			ids = append(ids, tm.queue(2*time.Second))
		}
		p.untilWhy("capped at the maximum")
		var ran []githubsim.Job
		for _, id := range ids {
			ran = append(ran, tm.untilSuccess(id))
		}
		for _, job := range ran {
			atOnce := slices.DeleteFunc(slices.Clone(ran), func(other githubsim.Job) bool {
				return other.Started.After(job.Started) || !other.Stopped.After(job.Started)
			})
			assert.LessOrEqual(t, len(atOnce), 4)
		}
		p.untilScaledTo(0)

		// Its ending is lost and GitHub will not say, so it expires.
		require.Equal(t, http.StatusOK, tm.Hook.Send("workflow_job", githubsim.Event("queued", githubsim.Job{ID: 5, Repository: "acme/app", Labels: []string{"linux"}, Status: "queued"}, "")))
		p.untilScaledTo(1)
		p.untilScaledTo(0)
	})
}

// unreliable loses, duplicates and delays a tenth of the deliveries each.
func unreliable(random *rand.Rand) func(string) []time.Duration {
	return func(string) []time.Duration {
		return map[int][]time.Duration{0: nil, 1: {0, time.Second}, 2: {2 * time.Second}, 3: {0}}[min(random.IntN(10), 3)]
	}
}

func TestUnreliableDeliveriesAndAKilledOperator(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := start(t, withReceiver(harness.Options{}))
		tm.Hook.Schedule = unreliable(rand.New(rand.NewPCG(1, 2)))
		tm.GitHub.SetHook(tm.Hook)
		p := tm.add(pool{kind: kind}).autoscale(1, 6, followJobs)
		var ids []int64
		for range 30 {
			ids = append(ids, tm.queue(500*time.Millisecond))
		}
		tm.untilSuccess(ids[10])
		tm.restart()
		for _, id := range ids {
			tm.untilSuccess(id)
		}
		p.untilWhy("1 runner: minimum 1")
		p.untilScaledTo(1)
	}, runnerSet, deployment)
}

func TestEveryDeliveryLostStillHeals(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, withReceiver(harness.Options{}))
		p := tm.add(pool{}).autoscale(0, 2, followJobs)
		tm.run(1)
		p.untilScaledTo(0)
	})
}

func TestAcknowledgedDeliveriesSurviveBothReplicas(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const backlog = 10000
		tm := start(t, withReceiver(values("replicaCount=2", "enableLeaderElection=true")))
		tm.startReplica()
		p := tm.add(pool{pod: "nodeSelector: {no: such}"}).autoscale(0, 1, followJobs)
		deliver := func(action, status string, id int64) error {
			body := githubsim.Event(action, githubsim.Job{ID: id, Repository: "acme/app", Labels: []string{"self-hosted"}, Status: status}, "")
			if got := tm.Hook.Send("workflow_job", body); got != http.StatusOK {
				return fmt.Errorf("status %d", got)
			}
			return nil
		}
		tm.storeBacklog(deliver, backlog)
		p.untilWhy("10000 queued or running jobs")

		versions := func() (all []string) {
			var list corev1.ConfigMapList
			require.NoError(t, tm.Client.List(tm.ctx, &list, client.InNamespace(tm.Name), store.Kind.Labels("")))
			for _, shard := range list.Items {
				all = append(all, shard.ResourceVersion)
			}
			return all
		}
		before := versions()
		require.NoError(t, deliver("completed", "completed", 1))
		assert.Len(t, slices.DeleteFunc(versions(), func(version string) bool { return slices.Contains(before, version) }), 1, "one delivery writes one shard")

		// A replay, an ending that overtakes its start, and an ending of a job never seen.
		require.NoError(t, deliver("queued", "queued", 1))
		require.NoError(t, deliver("completed", "completed", backlog+1))
		require.NoError(t, deliver("queued", "queued", backlog+1))
		require.NoError(t, controller.Each([]int64{2, 2, 2, 2}, func(id int64) error { return deliver("completed", "completed", id) }))
		for len(tm.Replicas) > 0 {
			tm.Replicas[0].Kill()
		}

		require.NoError(t, tm.Client.Status().Patch(tm.ctx, tm.raw(autoscalerKind, "ci"), client.RawPatch(types.MergePatchType, []byte(`{"status": {"conditions": null}}`))))
		tm.startReplica()
		p.untilWhy("9998 queued or running jobs")
	})
}

// storeBacklog delivers a job to each shard, and copies the rest in, which is quicker.
func (tm *team) storeBacklog(deliver func(action, status string, id int64) error, count int64) {
	for id := range int64(store.Shards) {
		require.NoError(tm, deliver("queued", "queued", id+1))
	}
	var list corev1.ConfigMapList
	require.NoError(tm, tm.Client.List(tm.ctx, &list, client.InNamespace(tm.Name), store.Kind.Labels("")))
	require.Len(tm, list.Items, store.Shards)
	for index, shard := range list.Items {
		first := int64(index+store.Shards-1)%store.Shards + 1
		for id := first; id <= count; id += store.Shards {
			shard.Data[fmt.Sprint(id, ".1")] = shard.Data[fmt.Sprint(first, ".1")]
		}
		require.NoError(tm, tm.Client.Update(tm.ctx, &shard))
	}
}

func TestEachJobCountsForOnePool(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		t.Cleanup(tm.Nodes.Pause(tm.namespace))
		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.Enterprise, s.Groups = "big", []githubsim.Group{{Scope: "acme", Name: "Secure", Repositories: []string{"acme/vault"}}}
		})
		add := func(name, scope, config string) *pool {
			return tm.add(pool{name: name, scope: scope, config: config}).autoscale(0, 9, followJobs)
		}
		(&pool{tm: tm, kind: deployment, name: "broken"}).autoscale(0, 9, followJobs).untilWhy("TargetNotFound")
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": "wrong"})
		add("impostor", "repository: acme/web", "labels: [a], "+ownCredential).untilReason(v1alpha1.ReasonGitHubRefused)
		want := map[*pool]int{
			add("repo", "repository: acme/app", "labels: [A]"):               1,
			add("org", "organization: acme", "labels: [a]"):                  2,
			add("org-more-labels", "organization: acme", "labels: [a, b]"):   3,
			add("group", "organization: acme", "labels: [c], group: secure"): 4,
			add("enterprise", "enterprise: big", "labels: [a, c]"):           5,
		}
		for count, job := range []githubsim.Job{
			1: {Repository: "Acme/App", Labels: []string{"a"}}, 2: {Repository: "acme/web", Labels: []string{"a"}}, 3: {Repository: "acme/app", Labels: []string{"b"}},
			4: {Repository: "acme/vault", Labels: []string{"c"}}, 5: {Repository: "acme/web", Labels: []string{"c"}},
		} {
			for range count {
				tm.GitHub.Queue(job)
			}
		}
		for p, count := range want {
			p.untilWhy(fmt.Sprintf("%s: minimum 0 + %d queued", plural.Count(count, "runner"), count))
		}
	})
}

func TestPullMetricsAndTheirFallback(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{kind: deployment, scope: "organization: acme"}).autoscale(0, 3,
			"metrics: [{type: PercentageRunnersBusy, scaleUpAdjustment: 1, scaleDownAdjustment: 3}, {type: TotalNumberOfQueuedAndInProgressWorkflowRuns, repositoryNames: [app]}]")
		p.untilWhy("0 runners: 0 queued and 0 running jobs")

		job := tm.queue(githubsim.Held)
		p.untilWhy("2 runners: 2 for 1 of 2 runners busy")
		p.untilScaledTo(2)
		tm.finish(job)
		p.untilScaledTo(0)
		assert.Positive(t, tm.requests(func(r githubsim.Request) bool {
			return strings.Contains(r.Path, "/runs?") && r.Status == http.StatusNotModified
		}))
	})
}

func TestAllowedScopesBindWhatAnAutoscalerReads(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.allowScopes("")
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
		p := tm.add(pool{config: ownCredential}).autoscale(0, 3, "metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}]")
		p.untilWhy("ScopeNotAllowed")
		assert.Zero(t, tm.requests(func(r githubsim.Request) bool { return strings.Contains(r.Path, "/runs") }))
	})
}

func TestScheduleAndDelayActOnTime(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, args("--sync-period=1h"))
		p := tm.add(pool{})
		begin := time.Now().Add(3 * time.Second).Truncate(time.Second).UTC()
		tm.create(p.autoscaler(0, 3, fmt.Sprintf("scaleDownDelaySecondsAfterScaleOut: 8, scheduledOverrides: [{startTime: %q, endTime: %q, minReplicas: 2, "+
			"timeZone: Asia/Tokyo, recurrenceRule: {frequency: Daily}}]", begin.Format(time.RFC3339), begin.Add(4*time.Second).Format(time.RFC3339))))
		p.untilWhy("2 runners: minimum 0, held above 0 by the scale-down delay")
		assert.Contains(t, toJSON(get[v1alpha1.HorizontalRunnerAutoscaler](tm, "ci").Status), "min=2 time="+begin.Add(24*time.Hour).String())
		p.untilScaledTo(0)
	})
}

func TestAutoscalersAreValidated(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := &pool{kind: deployment, name: "ci"}
	output, err := tm.tryApply(p.autoscaler(3, 2, `scaleUpTriggers: [{githubEvent: {push: {}}}], metrics: [{type: Busy}],
    scheduledOverrides: [{startTime: "2030-01-02T00:00:00Z", endTime: "2030-01-01T00:00:00Z"}]`))
	require.Error(t, err)
	for _, want := range []string{"spec.minReplicas", "spec.metrics[0].type", "spec.scheduledOverrides[0].endTime", "Warning: spec.scaleUpTriggers[0]"} {
		assert.Contains(t, output, want)
	}
	// The schema refuses this one: stored while the webhook was away, it could not be decoded, and would stop the whole list.
	require.ErrorContains(t, tm.tryCreate(p.autoscaler(0, 1, "scaleUpTriggers: [{duration: 1d}]")), "spec.scaleUpTriggers[0].duration")
}

func TestHorizontalPodAutoscalerCanDriveTheScale(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{kind: kind, replicas: 1})
		tm.create(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: ci}, spec: {
			minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: actions.summerwind.dev/v1alpha1, kind: %s, name: ci}}}`, kind))
		p.untilScaledTo(2)
	}, runnerSet, deployment)
}
