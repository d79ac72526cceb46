package postmortem

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// aftermath is how long after a removal the runner's log, and then GitHub's events, may tell of a job.
const aftermath = 30 * time.Second

// removal is one attempt to unregister a runner that had shown no job.
type removal struct {
	name   string
	pod    *corev1.Pod
	config *v1alpha1.RunnerConfig
	// watch has the log from before the last look for a job, and told is what GitHub had told by then.
	watch *podlog.Watch
	told  job.Job
	// at is when that look found no job, or zero if it did not.
	at time.Time
	// isCertain is false if GitHub's reply was lost, so that the runner may still be there.
	isCertain bool
}

// newRemoval takes one of ARC's pods for a bare one, whose history outlasts the owner that is going with it.
func newRemoval(name string, pod *corev1.Pod) removal {
	r := removal{name: name, pod: pod, config: runnerpod.Config(pod.Annotations)}
	if r.config == nil {
		r.pod, r.config = pod.DeepCopy(), &v1alpha1.RunnerConfig{Ephemeral: new(false)}
		r.pod.OwnerReferences = nil
	}
	return r
}

// Retire is registry.Scope.Retire for the runner in a pod. No sign of a job is instant, and GitHub may accept a
// removal that cancels one, so it goes on watching in the background and records such a job.
func (e *Examiner) Retire(
	ctx context.Context, scope *registry.Scope, pod *corev1.Pod, retirement registry.Retirement,
) (registry.Verdict, error) {
	if retirement.Veto == nil {
		return scope.Retire(ctx, retirement)
	}
	r, veto := newRemoval(retirement.Name, pod), retirement.Veto
	retirement.Veto = func(ctx context.Context) (bool, error) {
		r.watch, r.told = e.Witness.Watch(ctx, pod), e.toldOf(ctx, r.pod, r.name)
		hasJob, err := veto(ctx)
		if !hasJob && err == nil {
			r.at = time.Now()
		}
		return hasJob, err
	}
	verdict, err := scope.Retire(ctx, retirement)
	isUnanswered := err != nil && github.AsError(err).Reason == v1alpha1.ReasonGitHubUnavailable
	if r.isCertain = verdict.MayGo(); !r.at.IsZero() && (r.isCertain || isUnanswered) {
		go e.followUp(context.WithoutCancel(ctx), r)
	} else if r.watch != nil {
		r.watch.Stop()
	}
	return verdict, err
}

func (e *Examiner) followUp(ctx context.Context, r removal) {
	log := e.readAfter(ctx, r)
	told := e.toldOf(ctx, r.pod, r.name)
	for r.isCertain && !r.showsLoss(log) && !r.isLost(told) && time.Since(r.at) < aftermath {
		time.Sleep(time.Second)
		told = e.toldOf(ctx, r.pod, r.name)
	}
	if !r.showsLoss(log) && !r.isLost(told) {
		return
	}
	j := jobOf(r.pod, r.name, r.config, log)
	if r.isLost(told) {
		j = history.FromGitHub(told).Or(j)
	}
	j.Failure = unregistered(r.pod)
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	e.Killed(ctx, Kill{Job: e.record(ctx, r.pod, j), RunnerPod: r.pod, Victim: r.pod, StruckAt: r.at})
}

// readAfter gives what the log says of the time after the last look for a job.
func (e *Examiner) readAfter(ctx context.Context, r removal) podlog.Testimony {
	if r.watch != nil {
		defer r.watch.Stop()
		return r.watch.Until(aftermath, r.showsLoss)
	}
	log, _ := e.Witness.Ask(ctx, r.pod) // A log that cannot be read says nothing.
	if !log.HasJob && (!r.config.IsEphemeral() || log.Result != podlog.ResultCanceled) {
		return podlog.Testimony{} // It may tell of an earlier job.
	}
	return log
}

func (r removal) showsLoss(log podlog.Testimony) bool {
	if !r.isCertain {
		return log.Result == podlog.ResultCanceled
	}
	return log.HasJob || cmp.Or(log.Result, podlog.ResultSucceeded) != podlog.ResultSucceeded
}

// isLost reports whether GitHub tells of a job that the runner had as it was removed.
func (r removal) isLost(told job.Job) bool {
	switch {
	case !r.isCertain, told.State == r.told.State && told.ID == r.told.ID:
		return false
	case told.State == job.Ended:
		return told.Conclusion != history.ResultSuccess && !told.EndedAt.Before(history.Second(r.at))
	default:
		return told.State == job.Running && time.Since(r.at) >= aftermath // Its end may only be late.
	}
}
