//go:build chaos

package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/githubsim"
)

// vanish loses a node, and then does what Kubernetes does, which the control plane in memory does not: the node turns
// unreachable after 50 s, the cloud's controller deletes it, and a minute later the collector deletes its pods.
func (tm *team) vanish(name string) {
	tm.Nodes.Lose(name)
	time.Sleep(50 * time.Second)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	assert.NoError(tm, tm.Client.Delete(tm.ctx, node))
	time.Sleep(time.Minute)
	var pods corev1.PodList
	assert.NoError(tm, tm.Client.List(tm.ctx, &pods))
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != name {
			continue
		}
		before := pod.DeepCopy()
		pod.Status.Phase, pod.Status.Conditions = corev1.PodFailed, append(pod.Status.Conditions, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByPodGC", LastTransitionTime: metav1.Now(),
		})
		if tm.Client.Status().Patch(tm.ctx, &pod, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})) == nil {
			_ = tm.Client.Delete(tm.ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}) // Others are quick too.
		}
	}
}

// workflow is a run's jobs as they were first queued.
type workflow struct {
	id        int64
	wouldPass bool
}

// push starts a run: some jobs or a matrix, and perhaps one that needs them. It returns their number too.
func (tm *team) push(random *rand.Rand, repository, label string) (w workflow, jobs int) {
	w.wouldPass = true
	job := githubsim.Job{Repository: repository, Labels: []string{label}, Commit: fmt.Sprintf("%040x", random.Int64())}
	job.Branch = job.Commit
	shape, width := random.IntN(4), 1+random.IntN(3)
	if random.IntN(3) == 0 {
		job.Matrix = "build"
	}
	var ids []int64
	for i := range width {
		job.Run, job.Name, job.Fails = w.id, fmt.Sprint("build ", i), random.IntN(20) == 0
		job.Duration = time.Duration(5+random.IntN(60)) * time.Second
		ids = append(ids, tm.GitHub.Queue(job))
		w.id, w.wouldPass = ids[0], w.wouldPass && !job.Fails
	}
	if shape < 2 {
		return w, width
	}
	job.Run, job.Name, job.Matrix, job.Fails, job.Needs, job.IsGate = w.id, "last", "", false, ids, shape == 3
	tm.GitHub.Queue(job)
	return w, width + 1
}

func TestChaosOfLostNodes(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const attempts, leastJobs, nodes = 3, 1000, 16
		random := rand.New(rand.NewPCG(cmp.Or(*chaosSeed, rand.Uint64()), 0))
		tm := startWithHook(t, twoReplicas())
		tm.startReplica()
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.HangTime, s.ZombieTime = 10*time.Minute, 10*time.Minute })
		hook := tm.Hook
		hook.Schedule = func(string) []time.Duration { // Lost, repeated and late.
			return []time.Duration{0, time.Duration(rand.IntN(30)) * time.Second}[rand.IntN(21)/10:]
		}
		tm.GitHub.SetHook(hook)
		tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/rerun") && rand.IntN(4) == 0 },
			githubsim.LostReplies()))
		tm.giveApp(mayFollowUp)
		asks, placement := fmt.Sprint("rerunKilledJobs: ", attempts-1), "nodeSelector: {spot: 'yes'}, "+
			"topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]"
		other := tm.other(allowedScopes)
		tm.allowScopes("")
		var alive []string
		added := 0
		addNode := func() {
			added++
			alive = append(alive, fmt.Sprint("spot-", added))
			require.NoError(t, tm.Nodes.Add(alive[len(alive)-1], map[string]string{"spot": "yes"}))
		}
		for range nodes {
			addNode()
		}
		tm.up(pool{name: "set", replicas: 16, scope: "organization: acme", config: inSet + ", " + ownCredential, pod: placement, spec: asks + ", " + reporting})
		other.up(pool{name: "fixed", replicas: 16, scope: "repository: acme/web", config: "labels: [fixed]", pod: placement, spec: asks})

		var (
			runs        []workflow
			losses      sync.WaitGroup
			jobs, kills int
			began       = time.Now()
		)
		isOver := func(w workflow) bool { _, conclusion := tm.GitHub.RunResult(w.id); return conclusion != "" }
		for tick := 1; jobs < leastJobs || tick < 360; tick++ {
			if jobs < leastJobs && len(tm.GitHub.Jobs(githubsim.StatusQueued)) < 8 {
				for _, target := range [][2]string{{"acme/app", "set"}, {"acme/web", "fixed"}} {
					w, count := tm.push(random, target[0], target[1])
					runs, jobs = append(runs, w), jobs+count
				}
			}
			if tick%4 == 0 {
				i := random.IntN(len(alive))
				lost := alive[i]
				alive = slices.Delete(alive, i, i+1)
				losses.Go(func() { tm.vanish(lost) })
				addNode()
			}
			if tick%37 == 0 { // The oldest replica is nearly always the one that leads.
				tm.restart()
				kills++
			}
			tm.elapse(5 * time.Second)
		}
		chaos := time.Since(began)
		losses.Wait()
		for quiet := 0; quiet < 15; quiet++ { // A case waits for ten minutes at most after its run has ended.
			if tm.elapse(time.Minute); slices.ContainsFunc(runs, func(w workflow) bool { return !isOver(w) }) {
				quiet = 0
			}
			require.Less(t, time.Since(began), 6*time.Hour, "the runs do not end")
		}
		t.Logf("%d jobs in %d runs over %s, with %d nodes lost, %d replicas killed and %d changes of leader",
			jobs, len(runs), chaos, added-nodes, kills, *tm.lease().LeaseTransitions)
		tm.judgeReruns(runs, attempts)
	})
}

// judgeReruns goes by what GitHub has seen alone.
func (tm *team) judgeReruns(runs []workflow, attempts int) {
	counts, tries := map[string]int{}, map[int64][]githubsim.Job{}
	all := tm.GitHub.Jobs("")
	isUsedUp := map[int64]bool{}
	for _, job := range all {
		earlier, run := tries[job.First], cmp.Or(job.Run, job.ID)
		if job.Killed {
			counts["jobs killed"]++
			tm.mayKill(job.ID)
		}
		switch {
		case len(earlier) == 0:
		case earlier[len(earlier)-1].Killed:
			counts["killed jobs that ran again"]++
		case len(job.Needs) > 0:
			counts["dependents that were queued or skipped again"]++
		case job.Matrix != "" && earlier[len(earlier)-1].Conclusion == githubsim.ConclusionCancelled:
			counts["jobs that ran again since their matrix had cancelled them"]++
		default:
			tm.Errorf("job %d of run %d ran again, though it was not killed", job.ID, run)
		}
		tries[job.First] = append(earlier, job)
		failed := slices.DeleteFunc(slices.Clone(tries[job.First]), func(j githubsim.Job) bool {
			return j.Runner == "" || j.Conclusion == githubsim.ConclusionSuccess
		})
		isUsedUp[run] = isUsedUp[run] || job.Killed && len(failed) >= attempts
	}
	for _, w := range runs {
		switch attempt, conclusion := tm.GitHub.RunResult(w.id); {
		case !w.wouldPass:
			counts["runs with a failure of their own"]++
		case conclusion == githubsim.ConclusionSuccess && attempt == 1:
			counts["runs that passed at once"]++
		case conclusion == githubsim.ConclusionSuccess:
			counts["runs that passed after a re-run"]++
		case isUsedUp[w.id]:
			counts["runs whose attempts were used up"]++
		default:
			tm.Errorf("run %d would have passed, and ends as %s in attempt %d", w.id, conclusion, attempt)
			for _, job := range all {
				if cmp.Or(job.Run, job.ID) == w.id {
					tm.Logf("attempt %d of %s on %s, %s to %s: %s %s", job.Attempt, job.Name, job.Runner,
						job.Started.Format(time.TimeOnly), job.Stopped.Format(time.TimeOnly), job.Conclusion, job.Error)
				}
			}
		}
	}
	commits := map[string]bool{}
	for _, check := range tm.GitHub.CheckRuns() {
		assert.False(tm, commits[check.Commit], "commit %s has two check runs", check.Commit)
		commits[check.Commit] = true
	}
	counts["check runs"], counts["requests for a re-run"] = len(commits), tm.requests(isRerun)
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		tm.Logf("%5d %s", counts[what], what)
	}
	assert.Greater(tm, counts["runs that passed after a re-run"], 20)
}
