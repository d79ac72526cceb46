package autoscale

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
)

// poll is the outcome of reading the pull metrics. It stands for a sync period, since
// the busy metric multiplies the count each time that it is applied.
type poll struct {
	generation int64
	// reading has no why if the minimum applies. Its next is when the poll is due again.
	reading
}

// polling is one autoscaler's last poll, and the next while that is under way.
type polling struct {
	last poll
	next controller.Task[poll]
}

// pulled is the source that the pull metrics give, or else the minimum. It starts another poll when one is due.
func (r *Reconciler) pulled(ctx context.Context, p *scaledPool, now time.Time) reading {
	var last poll
	if len(p.Spec.Metrics) > 0 {
		last = r.poll(ctx, p, now)
		last.isUnknown = last.generation != p.Generation
	}
	if last.why == "" {
		last.count, last.why = p.schedule.min, fmt.Sprintf("minimum %d", p.schedule.min)
	}
	return last.reading
}

func (r *Reconciler) poll(ctx context.Context, p *scaledPool, now time.Time) poll {
	entry, _ := r.polls.LoadOrStore(p.autoscaler, &polling{})
	state, _ := entry.(*polling)
	if result, ok := state.next.Take(); ok {
		state.last, state.next = result, nil
	} else if state.next == nil && (state.last.generation != p.Generation || !now.Before(state.last.next)) {
		own := *p // The reconcile goes on to write the status and the scale into its objects.
		own.HorizontalRunnerAutoscaler, own.config, own.targetStatus = p.DeepCopy(), p.config.DeepCopy(),
			p.targetStatus.DeepCopy()
		state.next = controller.Start(func() poll { return r.readMetrics(context.WithoutCancel(ctx), &own) },
			func() { r.Tracker.notify.Wake(reconcile.Request{NamespacedName: own.autoscaler}, 0) })
	}
	last := state.last
	if state.next != nil {
		last.next = time.Time{} // Its end brings the next pass.
	}
	return last
}

func (r *Reconciler) readMetrics(ctx context.Context, p *scaledPool) poll {
	result := poll{generation: p.Generation, reading: reading{next: time.Now().Add(r.SyncPeriod)}}
	for i := range p.Spec.Metrics {
		var current reading
		if metric := &p.Spec.Metrics[i]; metric.Type == v1alpha1.MetricPercentageBusy {
			current = r.readBusy(p, metric, &result)
		} else {
			current = r.readQueue(ctx, p, &result)
		}
		// A first metric that says none falls back on the second, or on the minimum.
		if current.count > 0 || i > 0 {
			result.count, result.why = current.count, current.why
		}
		if result.why != "" || result.problem.IsSet() {
			break
		}
	}
	return result
}

// readBusy takes the target's own count, which comes from the shared runner list and costs no request.
func (r *Reconciler) readBusy(p *scaledPool, metric *v1alpha1.MetricSpec, result *poll) reading {
	switch reason := p.targetReason(); reason { //nolint:exhaustive // Every other reason leaves the count sound.
	case v1alpha1.ReasonGitHubUnavailable, v1alpha1.ReasonRateLimited, v1alpha1.ReasonGitHubRefused,
		v1alpha1.ReasonCredentialInvalid:
		result.problem = condition.New(reason,
			"the target's runners cannot be listed, so its size stays as it is; see the target's conditions")
	}
	return busyReading(metric.BusyRule(), p.replicas, p.targetStatus.BusyReplicas)
}

func (p *scaledPool) pollsQueue() bool {
	return slices.ContainsFunc(p.Spec.Metrics, func(m v1alpha1.MetricSpec) bool {
		return m.Type == v1alpha1.MetricQueuedJobs
	})
}

func (r *Reconciler) readQueue(ctx context.Context, p *scaledPool, result *poll) reading {
	repositories := p.namedRepositories()
	if len(repositories) == 0 {
		result.problem = condition.New(v1alpha1.ReasonInvalidSpec,
			"%s needs a repository target, or an organization target and "+
				"spec.metrics[].repositoryNames; GitHub lists jobs only by repository", v1alpha1.MetricQueuedJobs)
	}
	for _, repository := range repositories {
		if result.problem = r.countJobs(ctx, p, repository, result); result.problem.IsSet() {
			break
		}
	}
	return reading{
		count: result.queued + result.running,
		why:   fmt.Sprintf("%d queued and %d running jobs at the last poll", result.queued, result.running),
	}
}

func (r *Reconciler) countJobs(ctx context.Context, p *scaledPool, repository string, result *poll) condition.State {
	api, problem := r.Tracker.reader(ctx, p, p.Spec.GitHubAPICredentialsFrom, repository)
	if problem.IsSet() {
		return problem
	}
	if debt := api.ReadDebt(); debt > 0 {
		return condition.New(v1alpha1.ReasonRateLimited,
			"the credential's budget for polling is spent; use a workflowJob trigger, or raise --sync-period")
	}
	active, err := api.ActiveJobs(ctx, repository)
	if err != nil {
		return condition.FromGitHub(v1alpha1.NewScope(v1alpha1.ScopeRepository, repository), err)
	}
	rivals, err := r.Tracker.pools(ctx, func(other *scaledPool) bool {
		return other.autoscaler == p.autoscaler ||
			other.pollsQueue() && other.mayRegister() && slices.Contains(other.namedRepositories(), repository)
	})
	if err != nil {
		return condition.New(v1alpha1.ReasonStarting, "%v", err)
	}
	for i, placed := range r.Tracker.groups.place(ctx, rivals, active) {
		switch {
		case placed.reason == awaitingGroups:
			result.next = time.Now().Add(min(time.Second, r.SyncPeriod))
			return condition.New(v1alpha1.ReasonStarting, "asking GitHub which runner groups %s may use", repository)
		case placed.pool == nil || placed.pool.autoscaler != p.autoscaler:
		case active[i].State == github.JobRunning:
			result.running++
		default:
			result.queued++
		}
	}
	return condition.State{}
}
