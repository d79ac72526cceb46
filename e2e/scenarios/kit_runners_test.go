package scenarios

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func toJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// pods are the namespace's runner pods.
func (tm *team) pods() []corev1.Pod {
	var list corev1.PodList
	tm.list(&list, client.MatchingLabels{v1alpha1.LabelRunner: "true"})
	return list.Items
}

// ungated are the pods that are past their gate.
func (tm *team) ungated() []corev1.Pod {
	return slices.DeleteFunc(tm.pods(), func(pod corev1.Pod) bool { return runnerpod.IsGated(&pod.Spec) })
}

func (tm *team) uids() (uids []types.UID) {
	for _, pod := range tm.ungated() {
		uids = append(uids, pod.UID)
	}
	return uids
}

// online are the connected runners that have the label, or all if it is empty.
func (tm *team) online(label string) []githubsim.Runner {
	return slices.DeleteFunc(tm.GitHub.Runners(""), func(r githubsim.Runner) bool {
		return !r.Online || label != "" && !slices.Contains(r.Labels, label)
	})
}

func (tm *team) untilOnline(label string, count int) {
	tm.Helper()
	untilEqual(tm, "runners online with label "+label, count, func() int { return len(tm.online(label)) })
}

// jobImage is the container of every job. It matters only in kubernetes mode.
const jobImage = "example.test/job"

func (tm *team) queue(duration time.Duration, labels ...string) int64 {
	return tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: append([]string{"self-hosted"}, labels...), Duration: duration, Container: jobImage})
}

// ofAutoscalingSet matches the name that such a set's pod shares with its runner.
var ofAutoscalingSet = regexp.MustCompile(`-[^-aeiou013]{8}-[0-9a-f]{8}-[0-9a-f]{12}$`)

// podOf undoes the naming of a runner: the pod's name, a mark and a hash.
func podOf(runner string) string {
	if ofAutoscalingSet.MatchString(runner) {
		return runner
	}
	parts := strings.Split(runner, "-")
	return strings.Join(parts[:len(parts)-2], "-")
}

// hold gives a pod a job that runs until it is finished.
func (tm *team) hold(pod string) int64 {
	tm.Helper()
	return tm.holdJob(pod, githubsim.Job{Container: jobImage})
}

func (tm *team) holdJob(pod string, job githubsim.Job) int64 {
	tm.Helper()
	job.Repository, job.Labels, job.Duration, job.OnlyOn = "acme/app", []string{"self-hosted"}, githubsim.Held, pod+"-"
	if ofAutoscalingSet.MatchString(pod) {
		job.OnlyOn = pod
	}
	id := tm.GitHub.Queue(job)
	tm.untilTrue("the job runs on "+pod, func() bool { return tm.GitHub.Job(id).Worked })
	require.Empty(tm, tm.GitHub.Job(id).Error)
	return id
}

// finish ends held jobs, and checks that they were still running.
func (tm *team) finish(jobs ...int64) {
	tm.Helper()
	for _, job := range jobs {
		require.Equal(tm, githubsim.StatusRunning, tm.GitHub.Job(job).Status)
		tm.GitHub.Finish(job)
	}
}

// run queues short jobs and waits for them to succeed.
func (tm *team) run(count int, labels ...string) (jobs []githubsim.Job) {
	tm.Helper()
	var ids []int64
	for range count {
		ids = append(ids, tm.queue(100*time.Millisecond, labels...))
	}
	for _, id := range ids {
		jobs = append(jobs, tm.untilSuccess(id))
	}
	return jobs
}

func (tm *team) untilSuccess(id int64) githubsim.Job {
	tm.Helper()
	untilEqual(tm, "the job's status", githubsim.StatusCompleted, func() string { return tm.GitHub.Job(id).Status })
	job := tm.GitHub.Job(id)
	require.Equal(tm, "success", job.Conclusion, job.Error)
	return job
}

// keepQueueFull has jobs waiting at all times, until the result is called.
func (tm *team) keepQueueFull(duration time.Duration) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticker := time.NewTicker(tick); ; <-ticker.C {
			queued := tm.GitHub.Jobs(githubsim.StatusQueued)
			select {
			case <-done:
				return
			case <-tm.Context().Done():
				return
			default:
			}
			for range 10 - len(queued) {
				tm.queue(duration)
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}

func (tm *team) killedJobs() []githubsim.Job {
	return slices.DeleteFunc(tm.GitHub.Jobs(""), func(job githubsim.Job) bool { return !job.Killed })
}

func (tm *team) starts() []nodesim.Event { return tm.Nodes.History(tm.namespace, nodesim.Started) }

func (tm *team) wasSignalled(uid types.UID) bool {
	return slices.ContainsFunc(tm.Nodes.History(tm.namespace, nodesim.Signalled), func(e nodesim.Event) bool { return e.Pod.UID == uid })
}

func (tm *team) evict(pod string, dryRun ...string) error {
	return tm.Clientset.PolicyV1().Evictions(tm.namespace).Evict(tm.ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: tm.namespace, Name: pod}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
	})
}

func (tm *team) deletePod(pod string, options ...client.DeleteOption) error {
	return tm.Client.Delete(tm.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: tm.namespace, Name: pod}}, options...)
}

// addNodes makes nodes that only this team's pods use, and returns the pod fields that put them there.
func (tm *team) addNodes(suffixes ...string) (names []string, podFields string) {
	taint := corev1.Taint{Key: "team", Value: tm.namespace, Effect: corev1.TaintEffectNoSchedule}
	for _, suffix := range suffixes {
		names = append(names, tm.namespace+"-"+suffix)
		require.NoError(tm, tm.Nodes.Add(tm.namespace+"-"+suffix, map[string]string{"team": tm.namespace}, taint))
	}
	return names, fmt.Sprintf("nodeSelector: {team: %[1]s}, tolerations: [{key: team, value: %[1]s}]", tm.namespace)
}

func envOf(container *corev1.Container, name string) corev1.EnvVar {
	if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return container.Env[i]
	}
	return corev1.EnvVar{}
}

func runnerOf(pod *corev1.Pod) *corev1.Container {
	return v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner)
}

// flow joins YAML fields into one line, leaving out the empty ones.
func flow(fields ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), ", ") + "}"
}
