package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/pool"
)

// stallAfter is how long the autoscaler, at its defaults, lets a pool wait for a node before it prefers another.
const stallAfter = 2 * time.Minute

// candidate is a pool that could run jobs, with all that says whether it can do so now.
type candidate struct {
	*placement.Pool
	found       inventory.Pool
	Config      *v1alpha1.RunnerConfig
	autoscaler  *v1alpha1.HorizontalRunnerAutoscaler
	isSuspended bool
	queue       history.Queue
	// unplaced is the scheduler's reason for a pod that has no node.
	unplaced string
}

// Identity names the pool as its history does.
func (c *candidate) Identity() history.Pool { return c.found.Identity() }

func (v *View) candidates(now time.Time) (pools []*candidate) {
	queues, unplaced := map[history.Pool]history.Queue{}, map[history.Pool]string{}
	for _, queue := range v.Queues {
		queues[queue.Pool] = queue
	}
	for i := range v.Unbound {
		pod := &v.Unbound[i]
		if c := runnerpod.Condition(pod, corev1.PodScheduled); c != nil && c.Reason == corev1.PodReasonUnschedulable {
			unplaced[history.PoolOf(pod)] = fmt.Sprintf("pod %s waits for a node: %s", pod.Name, c.Message)
		}
	}
	for _, found := range v.Pools {
		if found.Config != nil && found.Object.GetDeletionTimestamp() == nil {
			pool := newCandidate(found, v.autoscalerOf(found), now)
			pool.queue, pool.unplaced = queues[found.Identity()], unplaced[found.Identity()]
			pools = append(pools, pool)
		}
	}
	return pools
}

func (v *View) autoscalerOf(pool inventory.Pool) (oldest *v1alpha1.HorizontalRunnerAutoscaler) {
	for i := range v.Autoscalers {
		if a := &v.Autoscalers[i]; a.Namespace == pool.Namespace && a.Spec.ScaleTargetRef.Name == pool.Name &&
			a.Spec.TargetKind() == pool.Kind && (oldest == nil || a.Precedes(oldest)) {
			oldest = a
		}
	}
	return oldest
}

func newCandidate(found inventory.Pool, autoscaler *v1alpha1.HorizontalRunnerAutoscaler, now time.Time) *candidate {
	// Every pool counts here, as if it followed events: GitHub gives a job to any idle runner that matches.
	c := &candidate{found: found, Config: found.Config, autoscaler: autoscaler, Pool: &placement.Pool{
		Runners: found.Describe(), Max: found.Desired, FollowsEvents: true,
		Name: types.NamespacedName{Namespace: found.Namespace, Name: found.Name + "/" + found.Kind},
	}}
	status := statusOf(found.Record)
	switch object := found.Object.(type) {
	case *v1alpha1.RunnerSet:
		status, c.isSuspended = object.Status, object.Spec.Suspend
	case *v1alpha1.RunnerDeployment:
		status, c.isSuspended = object.Status, object.Spec.IsSuspended()
	case *v1alpha1.RunnerReplicaSet:
		status = object.Status
	case *githubv1alpha1.AutoscalingRunnerSet:
		status, c.isSuspended = object.Status.PoolStatus, object.Spec.Suspend
		_, c.Max = object.Spec.Bounds()
	}
	c.Available, c.Busy = status.AvailableReplicas, status.BusyReplicas
	c.Standing = placement.StandingOf(&status, stallAfter, now)
	if autoscaler != nil && !c.autoscalerState().Reason.NeedsAction() {
		c.Name.Name, c.Priority = autoscaler.Name, autoscaler.Spec.Priority
		c.Max = min(ptr.Deref(autoscaler.Spec.MaxReplicas, c.Max), v1alpha1.MaxReplicas)
	}
	if c.isSuspended = c.isSuspended || found.Reason == v1alpha1.ReasonSuspended; c.isSuspended {
		c.Max = 0
	}
	return c
}

// statusOf stands in for the status of a kind that has none.
func statusOf(record pool.Record) (status v1alpha1.PoolStatus) {
	if record.State.Reason.NeedsAction() {
		condition.Set(&status.Conditions, 0, record.State)
	}
	for _, state := range record.Runners {
		if status.AvailableReplicas++; state != pool.StateIdle {
			status.BusyReplicas++
		}
	}
	return status
}

func (c *candidate) autoscalerState() condition.State {
	if c.autoscaler == nil {
		return condition.State{}
	}
	return condition.Get(c.autoscaler.Status.Conditions, c.autoscaler.Generation)
}

func (c *candidate) followsEvents() bool {
	if c.autoscaler == nil {
		return false
	}
	_, follows := c.autoscaler.Spec.JobTrigger()
	return follows
}

func (c *candidate) isInGroup(group string) bool {
	return c.Scope.Kind != v1alpha1.ScopeRepository && strings.EqualFold(cmp.Or(c.Group, v1alpha1.DefaultGroup), group)
}

func (c *candidate) groupName() string {
	if c.Scope.Kind == v1alpha1.ScopeRepository {
		return "none (a repository's runners have no group)"
	}
	return cmp.Or(c.Group, "default")
}

// ignores reports whether the autoscaler counts only the queued jobs of other repositories.
func (c *candidate) ignores(repository string) bool {
	if c.autoscaler == nil || c.followsEvents() || c.Config.InScaleSet() || c.Scope.Kind == v1alpha1.ScopeRepository {
		return false
	}
	spec := &c.autoscaler.Spec
	growsWhenBusy := spec.Metric(v1alpha1.MetricPercentageBusy) != nil && c.Available > 0
	return len(spec.Metrics) > 0 && !growsWhenBusy &&
		!slices.Contains(spec.Repositories(c.Scope.Name), strings.ToLower(repository))
}

func (c *candidate) lacks(labels []string) []string {
	return slices.DeleteFunc(slices.Clone(labels), func(label string) bool {
		return slices.Contains(c.Labels, strings.ToLower(label))
	})
}

func (c *candidate) count(state history.State) (count int) {
	for _, entry := range c.queue.Jobs {
		if entry.State == state {
			count++
		}
	}
	return count
}

// queued counts those that the queue has omitted only if it has had no room for a running job, which come after them.
func (c *candidate) queued() int {
	count := c.count(history.Queued)
	if count == len(c.queue.Jobs) {
		count += min(max(c.queue.Omitted-c.running(), 0), 10*v1alpha1.MaxReplicas)
	}
	return count
}

func (c *candidate) running() int { return min(max(int(c.Busy), 0), v1alpha1.MaxReplicas) }
