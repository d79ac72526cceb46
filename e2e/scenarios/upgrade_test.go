//go:build upgrade

package scenarios

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/release"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/runnerpod"
	enginepool "github.com/paddock/paddock/reconcile/pool"
)

// upgrade is an installation of a release, at work.
type upgrade struct {
	*team
	pools           []*pool
	failing, scaled *pool
	// running are held on a runner each, and queued wait beyond the autoscaler's maximum.
	running, queued []int64
}

func TestUpgrade(t *testing.T) {
	// Not parallel: it replaces the cluster's CRDs.
	releases, err := release.List()
	require.NoError(t, err)
	for _, r := range releases {
		t.Run(r.String(), func(t *testing.T) {
			u := startRelease(t, r)
			u.runEveryKind()
			u.queueJobs()
			u.afterLists()
			stored, starts := u.stored(), len(u.starts())

			t.Logf("upgrading with %d jobs running and %d queued", len(u.running), len(u.queued))
			require.NoError(t, u.Upgrade(u.ctx, harness.Today()))
			u.untilTakenOver()
			u.afterLists()
			assert.Equal(t, stored, withoutNewReports(u.stored(), stored))
			assert.Len(t, u.starts(), starts, "no runner starts, not even in the pool that backs off")
			assert.Empty(t, u.Nodes.History(u.namespace, nodesim.Signalled), "no runner is stopped")
			assert.Error(t, u.evict("set-0"), "the busy guard knows the release's pods")

			u.finishJobs()
			u.runNewJobs()
		})
	}
}

func startRelease(t *testing.T, r release.Release) *upgrade {
	t.Helper()
	version := harness.Version{Source: t.TempDir(), Program: filepath.Join(t.TempDir(), "paddock")}
	require.NoError(t, r.Extract(t.Context(), version.Source))
	require.NoError(t, release.Build(t.Context(), version.Source, version.Program))
	require.NoError(t, world.ApplyCRDs(t.Context(), version.CRDs()))
	tm := startWithHook(t, harness.Options{
		Version: version, Values: []string{provideAccount, "enableLeaderElection=true"},
		// With this pause, any further start in the failing pool means that its back-off was lost.
		Args: []string{"--backoff-base=1h", "--backoff-cap=1h"},
	})
	// The first release injects this user agent, on which the agent aborts.
	tm.Nodes.IgnoreVariable(tm.namespace, "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT", "paddock")
	return &upgrade{team: tm}
}

// runEveryKind leaves each pool with a busy and an idle runner, since an outdated runner is replaced only when idle.
func (u *upgrade) runEveryKind() {
	// The autoscaler comes first, since only the jobs that it could run are stored.
	u.scaled = u.add(pool{name: "scaled", kind: deployment, config: "labels: [scaled]"}).autoscale(0, 2, followJobs)
	for _, p := range []pool{
		{name: "set", spec: claimTemplate("cache")},
		{name: "plain", kind: statefulSet, spec: claimTemplate("tools")},
		{name: "deploy", kind: deployment},
		{name: "replicas", kind: replicaSet},
		{name: "hooks", config: oldHooks + ", "},
		{name: "official", config: "image: ghcr.io/actions/actions-runner, "},
	} {
		p.replicas, p.config = 2, p.config+"labels: ["+p.name+"]"
		u.pools = append(u.pools, u.add(p))
	}
	u.failing = u.add(pool{name: "failing", replicas: 2, config: "image: " + nodesim.ImageCrash})
	u.create(runnerManifest("ephemeral: false", "labels: [one]"))
	u.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod,
		metadata: {name: bare, labels: {%s: "true"}, annotations: {%s: "{repository: acme/app}"}},
		spec: {restartPolicy: Never, containers: [{name: runner, image: summerwind/actions-runner}]}}`,
		v1alpha1.LabelRunner, v1alpha1.AnnotationConfig))

	for _, p := range u.pools {
		p.untilSettled()
		u.running = append(u.running, u.hold(p.podNames()[0]))
	}
	u.running = append(u.running, u.hold("one"), u.hold("bare"))
	require.NotEmpty(u, u.jobPods())
	u.failing.untilReason(v1alpha1.ReasonCrashLoop)
	u.failing.untilAllBackOff()
}

func (u *upgrade) queueJobs() {
	for range 2 {
		id := u.queue(githubsim.Held, "scaled")
		u.untilTrue("the job runs", func() bool { return u.GitHub.Job(id).Worked })
		u.running = append(u.running, id)
	}
	u.queued = []int64{u.queue(0, "scaled"), u.queue(0, "scaled")}
	// The first release also counts the jobs that other pools run, since this pool's runners would suit them.
	u.scaled.untilWhy(fmt.Sprintf("minimum 0 + %d queued or running jobs", len(u.running)+len(u.queued)))
	u.scaled.untilScaledTo(2)

	var keys []string
	for _, id := range u.running {
		keys = append(keys, fmt.Sprint("job ", id, ".2"))
	}
	for _, id := range u.queued {
		keys = append(keys, fmt.Sprint("job ", id, ".1"))
	}
	u.untilTrue("every job is stored", func() bool {
		stored := u.stored()
		return !slices.ContainsFunc(keys, func(key string) bool { return stored[key] == "" })
	})
}

// untilTakenOver waits until the new version leads, which its answer to a changed autoscaler shows, and all is well.
func (u *upgrade) untilTakenOver() {
	u.kubectl("patch", "hra", u.scaled.name, "--type=merge", `--patch={"spec":{"minReplicas":1}}`)
	u.scaled.untilWhy("minimum 1 + 4 queued or running jobs") // The two that it runs, and the two that wait for it.
	for _, p := range slices.Concat(u.pools, []*pool{u.scaled}) {
		p.untilSettled()
	}
	u.failing.untilReason(v1alpha1.ReasonCrashLoop)
	u.untilRunner("one", "Running true")
}

// stored is all that must come through unchanged: the identity of each object, and what the ConfigMaps remember.
func (u *upgrade) stored() map[string]string {
	stored := map[string]string{}
	for _, list := range []client.ObjectList{
		&corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, &corev1.SecretList{}, &corev1.ConfigMapList{},
		&corev1.ServiceAccountList{}, &appsv1.StatefulSetList{}, &v1alpha1.RunnerReplicaSetList{}, &v1alpha1.RunnerList{},
	} {
		u.list(list)
		require.Positive(u, meta.LenList(list), "%T", list)
		require.NoError(u, meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			stored[fmt.Sprintf("%T %s", object, object.GetName())] = fmt.Sprint(object.GetUID(), object.GetDeletionTimestamp())
			return nil
		}))
	}
	for _, runner := range u.GitHub.Runners("") {
		stored["registration "+runner.Name] = fmt.Sprint(runner.ID, runner.Online, runner.Busy)
	}
	name := enginepool.RecordName(runnerpod.Pool{Namespace: u.namespace, Kind: statefulSet, Name: u.failing.name})
	backoff := enginepool.ReadRecord(get[corev1.ConfigMap](u.team, name)).Backoff
	require.Positive(u, backoff.Failures)
	stored["back-off"] = toJSON(backoff)
	maps.Copy(stored, u.operatorState())
	return stored
}

// withoutNewReports drops the queues and histories that today's version has added, which not every release wrote.
func withoutNewReports(after, before map[string]string) map[string]string {
	maps.DeleteFunc(after, func(key, _ string) bool {
		return before[key] == "" && (strings.Contains(key, " paddock-queue-") || strings.Contains(key, " paddock-history-"))
	})
	return after
}

// operatorState is what the operator keeps in its own namespace: the job entries, and when it was installed.
func (u *upgrade) operatorState() map[string]string {
	var list corev1.ConfigMapList
	require.NoError(u, u.Client.List(u.ctx, &list, client.InNamespace(u.Name)))
	state := map[string]string{}
	for _, stored := range list.Items {
		if strings.HasPrefix(stored.Name, "paddock-installed-") {
			state[stored.Name] = string(stored.UID)
		}
		if stored.Labels[v1alpha1.LabelState] == jobs.LabelValue {
			for key, entry := range stored.Data {
				// A job's highest state holds. A lower one that raced with it may be compacted at any time.
				if id, isQueued := strings.CutSuffix(key, ".1"); !isQueued || stored.Data[id+".2"] == "" {
					state["job "+key] = entry
				}
			}
		}
	}
	return state
}

// finishJobs also shows that today's version cleans up after the release's pods, and keeps their caches.
func (u *upgrade) finishJobs() {
	cache := get[corev1.PersistentVolumeClaim](u.team, "cache-set-0").UID
	u.finish(u.running...)
	for _, id := range slices.Concat(u.running, u.queued) {
		u.untilSuccess(id)
	}
	u.scaled.untilScaledTo(1)
	for _, p := range u.pools {
		p.untilSettled()
	}
	u.untilTrue("the bare pod and the job pods are gone", func() bool {
		isBare := func(pod corev1.Pod) bool { return pod.Name == "bare" }
		return len(u.jobPods()) == 0 && !slices.ContainsFunc(u.pods(), isBare)
	})
	assert.Equal(u, cache, get[corev1.PersistentVolumeClaim](u.team, "cache-set-0").UID)
}

// runNewJobs gives each pool more jobs than the release has left it runners.
func (u *upgrade) runNewJobs() {
	labels := []string{"one", u.scaled.name}
	for _, p := range u.pools {
		labels = append(labels, p.name)
	}
	var ids []int64
	for _, label := range labels {
		ids = append(ids, u.queue(0, label), u.queue(0, label), u.queue(0, label))
	}
	for _, id := range ids {
		u.untilSuccess(id)
	}
	u.failing.reconfigure("")
	u.failing.untilSettled()
}
