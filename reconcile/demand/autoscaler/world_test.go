package autoscaler

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/demand/tracker"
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
	*v1alpha1.RunnerSet
	autoscaler *tracker.Scaled
	fault      fault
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
	job.Job
	// group is what the job asks for, which GitHub keeps to itself.
	group    string
	duration time.Duration
}

// world is GitHub and a cluster, in which each pool has a namespace of its own name.
type world struct {
	client.Client
	random *rand.Rand
	now    time.Time
	pools  []*worldPool
	jobs   []*worldJob
	pods   map[string]*worldPod
	// seen is what the tracker is shown of it.
	seen   round
	shards map[string]corev1.ConfigMap
}

func pick[T any](w *world, options ...T) T { return options[w.random.IntN(len(options))] }

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), now: time.Now(), pods: map[string]*worldPod{}, shards: map[string]corev1.ConfigMap{}}
	for i := range 2 + w.random.IntN(4) {
		name := fmt.Sprint("pool", i)
		config := pick(w, v1alpha1.RunnerConfig{Repository: "acme/app"}, v1alpha1.RunnerConfig{Organization: "acme"},
			v1alpha1.RunnerConfig{Organization: "acme", Group: "secure"})
		config.Labels = pick(w, nil, []string{"a"}, []string{"a", "b"})
		set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name}}
		set.Spec.RunnerConfig, set.Spec.Replicas = config, new(int32(0))
		p := &tracker.Scaled{Target: kinds.Of(set), Autoscaler: &kinds.Autoscaler{
			Namespace: name, Name: name,
			Spec: v1alpha1.HorizontalRunnerAutoscalerSpec{
				ScaleTargetRef: v1alpha1.ScaleTargetRef{Kind: v1alpha1.KindRunnerSet, Name: name},
				MaxReplicas:    new(pick[int32](w, 0, 1, 2, 5, 20)), Priority: pick[int32](w, 0, 0, 1, 2),
			},
		}}
		p.Bounds.Min, p.Spec.MinReplicas = min(pick[int32](w, 0, 0, 0, 1), *p.Spec.MaxReplicas), &p.Bounds.Min
		if w.random.IntN(4) > 0 {
			p.Spec.ScaleUpTriggers = []v1alpha1.ScaleUpTrigger{{GitHubEvent: &v1alpha1.GitHubEventTrigger{WorkflowJob: &v1alpha1.AnyEvent{}}}}
		}
		if !p.FollowsEvents() || w.random.IntN(4) == 0 {
			p.Spec.Metrics = []v1alpha1.MetricSpec{{Type: v1alpha1.MetricQueuedJobs, RepositoryNames: []string{"app"}}}
		}
		w.pools = append(w.pools, &worldPool{RunnerSet: set, autoscaler: p, nodeDelay: pick(w, 0, 0, time.Minute, 4*time.Minute)})
	}
	return w
}

// List gives the autoscalers, and finds pods by their runner's name.
func (w *world) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list := list.(type) {
	case *v1alpha1.HorizontalRunnerAutoscalerList:
		list.Items = w.seen.autoscalers
	case *corev1.PodList:
		for _, runnerName := range options[0].(client.MatchingFields) {
			if pod := w.pods[runnerName]; pod != nil {
				list.Items = []corev1.Pod{pod.object}
			}
		}
	}
	return nil
}

// Get gives the pools, their namespaces, and the stored jobs.
func (w *world) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	pool := func() *worldPool {
		return w.pools[slices.IndexFunc(w.pools, func(p *worldPool) bool { return p.Name == key.Name })]
	}
	switch into := into.(type) {
	case *v1alpha1.RunnerSet:
		*into = *pool().RunnerSet
	case *corev1.Namespace:
		into.Name, into.Labels = key.Name, map[string]string{v1alpha1.LabelOptIn: "enabled"}
		if pool().fault != scopeWithdrawn {
			into.Annotations = map[string]string{v1alpha1.AnnotationAllowedScopes: "acme, acme/*"}
		}
	case *corev1.ConfigMap:
		*into = w.shards[key.Name]
	}
	return nil
}

// storeJobs puts the jobs that were seen into their shards, of which it encodes only those that have changed.
func (w *world) storeJobs() {
	byShard := map[string][]job.Job{}
	for _, j := range w.seen.stored {
		name := fmt.Sprintf("paddock-jobs--%02d", j.ID%store.Shards)
		byShard[name] = append(byShard[name], j)
	}
	for name, jobs := range byShard {
		var shard corev1.ConfigMap
		for _, j := range jobs {
			shard.ResourceVersion += strconv.Itoa(int(j.State))
		}
		if shard.Data = map[string]string{}; shard.ResourceVersion != w.shards[name].ResourceVersion {
			for _, j := range jobs {
				shard.Data[fmt.Sprint(j.ID, ".", j.State)] = state.Encode(j)
			}
			w.shards[name] = shard
		}
	}
}

// RoundTrip is a GitHub that does not say which runner groups a repository may use.
func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNotFound, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
}

func (w *world) queueJob() {
	w.jobs = append(w.jobs, &worldJob{
		Job: job.Job{
			ID: int64(len(w.jobs) + 1), State: job.Queued, Repository: pick(w, "acme/app", "acme/app", "acme/web"),
			Labels: []string{pick(w, "linux", "linux", "a", "b")}, HeardAt: w.now,
		},
		group:    pick(w, "", "", "", "secure"),
		duration: pick(w, tick, time.Minute, 5*time.Minute, 1000*time.Hour),
	})
}

// matches is GitHub's routing, as far as a job's event shows it.
func (p *worldPool) matches(j *worldJob) bool {
	return strings.HasPrefix(j.Repository, p.Spec.Repository) &&
		(j.Labels[0] == "linux" || slices.Contains(p.Spec.Labels, j.Labels[0]))
}

func (p *worldPool) qualifies(j *worldJob) bool {
	return p.matches(j) && (j.group == "" || j.group == p.Spec.Group)
}

func (p *worldPool) hearsOf(j *worldJob) bool {
	return p.autoscaler.FollowsEvents() || j.Repository == "acme/app"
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
	time.Sleep(tick)
	w.now = time.Now()
	for _, i := range w.random.Perm(len(w.pools)) {
		p := w.pools[i]
		w.resize(p)
		reason, status := v1alpha1.ReasonRunnersOnline, &p.Status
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
	}
}

func (w *world) resize(p *worldPool) {
	p.pods = slices.DeleteFunc(p.pods, func(pod *worldPod) bool {
		if pod.job == nil || w.now.Sub(pod.job.StartedAt) < pod.job.duration {
			return false
		}
		pod.job.State, pod.job.HeardAt = job.Ended, w.now
		return true
	})
	for i := len(p.pods) - 1; i >= 0 && len(p.pods) > int(*p.Spec.Replicas); i-- {
		if p.pods[i].job == nil {
			p.pods = slices.Delete(p.pods, i, i+1)
		}
	}
	for len(p.pods) < int(*p.Spec.Replicas) {
		pod := &worldPod{createdAt: w.now, object: corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: p.Name, Name: p.Name + "-0", UID: types.UID(fmt.Sprint(len(w.pods))), Labels: map[string]string{v1alpha1.LabelRunnerSet: p.Name},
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
		if j := w.jobs[i]; j.State == job.Queued && p.qualifies(j) {
			j.State, j.RunnerName, j.StartedAt, j.HeardAt = job.Running, installation.RunnerName(&pod.object), w.now, w.now
			pod.job = j
			return
		}
	}
}
