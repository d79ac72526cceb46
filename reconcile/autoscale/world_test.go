package autoscale

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/runnerpod"
)

const tick = 15 * time.Second

var installation = runnerpod.Installation{Mark: "0123abcd"}

type fault int

const (
	none fault = iota
	crashes
	unschedulable
	quotaOfOne
	// A silent pool starts no runner and reports nothing, and the runners of a deaf one are online but take no job.
	silent
	deaf
	scopeWithdrawn
	faults
)

// worldPool is a pool as it really is. Its status follows from its pods, so a pool without any looks healthy.
type worldPool struct {
	*scaledPool
	fault fault
	// nodeDelay is how long each pod waits for a node.
	nodeDelay time.Duration
	pods      []*worldPod
}

type worldPod struct {
	object    corev1.Pod
	createdAt time.Time
	job       *worldJob
}

type worldJob struct {
	github.Job
	// group is what the job asks for, which GitHub keeps to itself.
	group    string
	heardAt  time.Time
	duration time.Duration
}

// world is GitHub and a cluster. As a client, it finds pods by their runner's name.
type world struct {
	client.Client
	random *rand.Rand
	now    time.Time
	pools  []*worldPool
	jobs   []*worldJob
	pods   map[string]*worldPod
}

func pick[T any](w *world, options ...T) T { return options[w.random.IntN(len(options))] }

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), pods: map[string]*worldPod{}}
	for i := range 2 + w.random.IntN(4) {
		name := fmt.Sprint("pool", i)
		config := pick(w, v1alpha1.RunnerConfig{Repository: "acme/app"}, v1alpha1.RunnerConfig{Organization: "acme"},
			v1alpha1.RunnerConfig{Organization: "acme", Group: "secure"})
		config.Labels = pick(w, nil, []string{"a"}, []string{"a", "b"})
		p := &scaledPool{
			HorizontalRunnerAutoscaler: &v1alpha1.HorizontalRunnerAutoscaler{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec: v1alpha1.HorizontalRunnerAutoscalerSpec{
					ScaleTargetRef: v1alpha1.ScaleTargetRef{Kind: v1alpha1.KindRunnerSet, Name: name},
					MaxReplicas:    new(pick[int32](w, 0, 1, 2, 5, 20)), Priority: pick[int32](w, 0, 0, 1, 2),
				},
			},
			autoscaler: types.NamespacedName{Name: name}, config: &config, targetStatus: &v1alpha1.PoolStatus{},
			polled: []string{"acme/app"},
		}
		p.written = placement.Describe(&config, &corev1.PodSpec{}, nil)
		p.runners, p.schedule.min = p.written, min(pick[int32](w, 0, 0, 0, 1), *p.Spec.MaxReplicas)
		if w.random.IntN(4) > 0 {
			p.Spec.ScaleUpTriggers = []v1alpha1.ScaleUpTrigger{{GitHubEvent: &v1alpha1.GitHubEventTrigger{WorkflowJob: &v1alpha1.AnyEvent{}}}}
		}
		if !p.followsEvents() || w.random.IntN(4) == 0 {
			p.Spec.Metrics = []v1alpha1.MetricSpec{{Type: v1alpha1.MetricQueuedJobs}}
		}
		w.pools = append(w.pools, &worldPool{scaledPool: p, nodeDelay: pick(w, 0, 0, time.Minute, 4*time.Minute)})
	}
	return w
}

func (w *world) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	if pod := w.pods[options[0].(client.MatchingFields)[indexRunnerName]]; pod != nil {
		list.(*corev1.PodList).Items = []corev1.Pod{pod.object}
	}
	return nil
}

func (w *world) queueJob() {
	w.jobs = append(w.jobs, &worldJob{
		Job: github.Job{
			ID: int64(len(w.jobs) + 1), State: github.JobQueued, Repository: pick(w, "acme/app", "acme/app", "acme/web"),
			Labels: []string{pick(w, "linux", "linux", "a", "b")},
		},
		group: pick(w, "", "", "", "secure"), heardAt: w.now,
		duration: pick(w, tick, time.Minute, 5*time.Minute, 1000*time.Hour),
	})
}

// matches is GitHub's routing, as far as a job's event shows it.
func (p *worldPool) matches(job *worldJob) bool {
	return strings.HasPrefix(job.Repository, p.config.Repository) &&
		(job.Labels[0] == "linux" || slices.Contains(p.config.Labels, job.Labels[0]))
}

func (p *worldPool) qualifies(job *worldJob) bool {
	return p.matches(job) && (job.group == "" || job.group == p.config.Group)
}

func (p *worldPool) hearsOf(job *worldJob) bool {
	return p.followsEvents() || job.Repository == "acme/app"
}

func (p *worldPool) busy() (n int32) {
	for _, pod := range p.pods {
		if pod.job != nil {
			n++
		}
	}
	return n
}

// advance gives each pool its size, starts and ends jobs, and writes the statuses.
func (w *world) advance() {
	w.now = w.now.Add(tick)
	for _, i := range w.random.Perm(len(w.pools)) {
		p := w.pools[i]
		w.resize(p)
		reason, status := v1alpha1.ReasonRunnersOnline, p.targetStatus
		status.AvailableReplicas = 0
		for slot, pod := range p.pods {
			if trouble := w.trouble(p, slot); trouble == "" {
				status.AvailableReplicas++
				w.offerJob(p, pod)
			} else if reason == v1alpha1.ReasonRunnersOnline || reason == v1alpha1.ReasonStarting {
				reason = trouble
			}
		}
		ready := metav1.Condition{Type: v1alpha1.ConditionReady, Reason: string(reason), LastTransitionTime: metav1.NewTime(w.now)}
		if len(status.Conditions) > 0 && status.Conditions[0].Reason != string(v1alpha1.ReasonRunnersOnline) {
			ready.LastTransitionTime = status.Conditions[0].LastTransitionTime
		}
		status.BusyReplicas, status.Conditions = p.busy(), []metav1.Condition{ready}
		if p.namespace.AllowedScopes = v1alpha1.AllScopes(); p.fault == scopeWithdrawn {
			p.namespace.AllowedScopes = nil
		}
	}
}

func (w *world) resize(p *worldPool) {
	p.pods = slices.DeleteFunc(p.pods, func(pod *worldPod) bool {
		if pod.job == nil || w.now.Sub(pod.job.StartedAt) < pod.job.duration {
			return false
		}
		pod.job.State, pod.job.heardAt = github.JobEnded, w.now
		return true
	})
	for i := len(p.pods) - 1; i >= 0 && len(p.pods) > int(p.replicas); i-- {
		if p.pods[i].job == nil {
			p.pods = slices.Delete(p.pods, i, i+1)
		}
	}
	for len(p.pods) < int(p.replicas) {
		pod := &worldPod{createdAt: w.now, object: corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: p.Name + "-0", UID: types.UID(fmt.Sprint(len(w.pods))), Labels: map[string]string{v1alpha1.LabelRunnerSet: p.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: p.Name, Controller: new(true)}},
		}}}
		p.pods, w.pods[installation.RunnerName(&pod.object)] = append(p.pods, pod), pod
	}
}

// trouble is why a pod has no runner online.
func (w *world) trouble(p *worldPool, slot int) v1alpha1.Reason {
	switch age := w.now.Sub(p.pods[slot].createdAt); {
	case p.pods[slot].job != nil:
		return ""
	case age < tick, p.fault == silent:
		return v1alpha1.ReasonStarting
	case p.fault == scopeWithdrawn:
		return v1alpha1.ReasonScopeNotAllowed
	case p.fault == quotaOfOne && (slot > 0 || p.busy() > 0):
		return v1alpha1.ReasonQuotaExceeded
	case p.fault == unschedulable, age < p.nodeDelay:
		return v1alpha1.ReasonUnschedulable
	case p.fault == crashes:
		return v1alpha1.ReasonCrashLoop
	default:
		return ""
	}
}

// offerJob gives an idle runner any job that it qualifies for, whichever pool that counts for.
func (w *world) offerJob(p *worldPool, pod *worldPod) {
	if pod.job != nil || p.fault == deaf {
		return
	}
	for _, i := range w.random.Perm(len(w.jobs)) {
		if job := w.jobs[i]; job.State == github.JobQueued && p.qualifies(job) {
			job.State, job.RunnerName, job.StartedAt, job.heardAt = github.JobRunning, installation.RunnerName(&pod.object), w.now, w.now
			pod.job = job
			return
		}
	}
}
