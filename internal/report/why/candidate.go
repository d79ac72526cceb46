package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

// stallAfter is how long the autoscaler, at its defaults, lets a pool wait for a node before it prefers another.
const stallAfter = 2 * time.Minute

// candidate is a pool that could run jobs, with all that says whether it can do so now.
type candidate struct {
	*placement.Pool
	found inventory.Pool
	key   poolkey.Pool
	// autoscaler may be nil. scaler is its state, and hasTrigger says that it follows events.
	autoscaler  *kinds.Autoscaler
	scaler      condition.State
	hasTrigger  bool
	isSuspended bool
	backlog     backlog
	// unplaced is the scheduler's reason for a pod that has no node.
	unplaced string
	// runningInNamespace counts the jobs that hold a place under the namespace's cap.
	runningInNamespace int
}

// backlog is what a pool's queue says of its jobs as a whole.
type backlog struct {
	queued, started, omitted int
	hidden                   []string
	heads                    []history.Entry
}

func backlogOf(queue history.Queue) backlog {
	b := backlog{omitted: queue.Omitted, hidden: queue.Hidden, heads: headsOf(queue)}
	for _, entry := range queue.Jobs {
		if entry.State == history.Queued {
			b.queued++
		}
	}
	b.started = len(queue.Jobs) - b.queued
	return b
}

func (c *Cluster) candidates(now time.Time) (pools []*candidate) {
	inCharge := kinds.InCharge(c.Autoscalers)
	running := runningByNamespace(c.Pools)
	for _, found := range slices.Concat(c.Pools, inventory.UnmadeSizes(c.Pools)) {
		if found.Config != nil && found.Object.GetDeletionTimestamp() == nil {
			pool := newCandidate(found, cmp.Or(found.Adapter.Autoscaler, inCharge[found.Adapter.Key()]), now)
			pool.backlog, pool.unplaced = c.backlogs[pool.key], c.unplaced[pool.key]
			pool.runningInNamespace = running[found.Namespace]
			pools = append(pools, pool)
		}
	}
	return pools
}

// runningByNamespace leaves out the pools that have sizes, whose status only sums those.
func runningByNamespace(pools []inventory.Pool) map[string]int {
	running := map[string]int{}
	for _, found := range pools {
		if !found.Adapter.HasSizes {
			running[found.Namespace] += max(int(cmp.Or(found.Adapter.Status, statusOf(found.Record)).BusyReplicas), 0)
		}
	}
	return running
}

// isCapped reports whether jobs take all of the namespace's cap. An idle runner would give way to one.
func (c *candidate) isCapped(ahead int) bool {
	most := c.found.Record.MaxRunners
	return most != nil && c.runningInNamespace+ahead >= *most
}

func newCandidate(found inventory.Pool, autoscaler *kinds.Autoscaler, now time.Time) *candidate {
	// Every pool counts here, as if it followed events: GitHub gives a job to any idle runner that matches.
	c := &candidate{found: found, key: found.Adapter.Key(), autoscaler: autoscaler, Pool: &placement.Pool{
		Runners: found.Describe(), Max: found.Adapter.Max, FollowsEvents: true,
		Name: types.NamespacedName{Namespace: found.Namespace, Name: found.Name + "/" + found.Kind},
	}}
	status := cmp.Or(found.Adapter.Status, statusOf(found.Record))
	c.Available, c.Busy = status.AvailableReplicas, status.BusyReplicas
	c.Standing = placement.StandingOf(status, stallAfter, now)
	if autoscaler != nil {
		c.scaler = autoscaler.State()
		_, c.hasTrigger = autoscaler.Spec.JobTrigger()
	}
	if autoscaler != nil && !c.scaler.Reason.NeedsAction() {
		c.Name.Name, c.Priority = autoscaler.Name, autoscaler.Spec.Priority
		if c.followsJobs() && autoscaler.Spec.MaxReplicas != nil {
			c.Max = autoscaler.Bounds(now).Max
		}
	}
	if c.isSuspended = found.Adapter.IsSuspended || found.Reason == v1alpha1.ReasonSuspended; c.isSuspended {
		c.Max = 0
	}
	return c
}

// followsJobs is false if the pool's autoscaler only holds a minimum, or follows a schedule.
func (c *candidate) followsJobs() bool {
	return c.hasTrigger || len(c.autoscaler.Spec.Metrics) > 0 || c.found.Config.InScaleSet()
}

// statusOf stands in for the status of a kind that has none.
func statusOf(stored record.Record) *v1alpha1.PoolStatus {
	status := &v1alpha1.PoolStatus{}
	if stored.State.Reason.NeedsAction() {
		condition.Set(&status.Conditions, 0, stored.State)
	}
	for _, state := range stored.Runners {
		if status.AvailableReplicas++; state != record.StateIdle {
			status.BusyReplicas++
		}
	}
	return status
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
	if c.autoscaler == nil || c.hasTrigger || c.found.Config.InScaleSet() || c.Scope.Kind == v1alpha1.ScopeRepository {
		return false
	}
	spec := &c.autoscaler.Spec
	growsWhenBusy := spec.Metric(v1alpha1.MetricPercentageBusy) != nil && c.Available > 0
	return spec.Metric(v1alpha1.MetricQueuedJobs) != nil && !growsWhenBusy &&
		!slices.Contains(spec.Repositories(c.Scope.Name), strings.ToLower(repository))
}

func (c *candidate) lacks(labels []string) []string {
	return slices.DeleteFunc(slices.Clone(labels), func(label string) bool {
		return slices.Contains(c.Labels, strings.ToLower(label))
	})
}

// queued counts those that the queue has omitted only if it has had no room for a running job, which come after them.
func (c *candidate) queued() int {
	if c.backlog.started > 0 {
		return c.backlog.queued
	}
	return c.backlog.queued + min(max(c.backlog.omitted-c.running(), 0), 10*v1alpha1.MaxReplicas)
}

func (c *candidate) running() int { return min(max(int(c.Busy), 0), v1alpha1.MaxReplicas) }
