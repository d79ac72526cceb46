package postmortem

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/nodes"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/redact"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
)

// timeLimit is how long a pod's deletion is held up. The log gets only a part of it, since a lost node's never comes.
const timeLimit, logLimit = 5 * time.Second, 2 * time.Second

// Examiner records failures. Any replica may use it, as often as it likes for one pod.
type Examiner struct {
	Live          client.Reader
	Journal       *history.Journal
	Witness       *podlog.Witness
	Registry      *registry.Hub
	Interruptions nodes.Interruptions
}

// Examine looks at a runner's pod that has ended, or that is being removed for the given reason. It returns when a
// failure has been written, or has been left to the journal. A nil Examiner does nothing.
func (e *Examiner) Examine(ctx context.Context, runner *corev1.Pod, removal history.Failure) {
	e.ExamineJobPod(ctx, runner, runner, removal)
}

// ExamineJobPod is Examine for a pod that the container hooks have made for the runner's job.
func (e *Examiner) ExamineJobPod(ctx context.Context, runner, pod *corev1.Pod, removal history.Failure) {
	if e == nil || removal.Cause == "" && !MayBeKilled(pod) || runner.Spec.NodeName == "" {
		return
	}
	config := runnerpod.Config(runner.Annotations)
	if config == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	job, wasAtWork := e.findJob(ctx, runner, config)
	if !wasAtWork {
		return
	}
	evidence := e.gather(ctx, pod, removal)
	evidence.JobStart = job.StartedAt
	job.Failure, job.IsRunnerSpared = CauseOf(evidence), pod != runner
	switch {
	case job.Cause == "":
		return
	case job.IsRunnerSpared && removal.Cause == "" && isSurvivable(pod, job.Failure):
		if !job.IsReused {
			e.Journal.Suspect(runner, job.Failure)
		}
		return
	case job.IsRunnerSpared:
		job.StartedAt = cmp.Or(job.StartedAt, history.Second(pod.CreationTimestamp.Time))
	}
	job.EndedAt = cmp.Or(job.EndedAt, history.Second(time.Now()))
	if err := e.Journal.Store.Add(ctx, history.PoolOf(runner), job); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A job's failure could not be recorded; trying again", "pod", runner.Name)
	}
	e.Journal.Note(runner, job) // It adds what GitHub tells later.
}

func (e *Examiner) findJob(ctx context.Context, runner *corev1.Pod, config *v1alpha1.RunnerConfig) (history.Job, bool) {
	name := e.Journal.Installation.RunnerName(runner)
	job := history.FromPod(runner, name)
	job.IsReused = !config.IsEphemeral()
	told := e.Journal.JobOn(ctx, history.PoolOf(runner), name)
	isTold := told.State == github.JobRunning || told.State == github.JobEnded && !job.IsReused
	if isTold {
		job = history.FromGitHub(told).Or(job)
	}
	hasSigns := runnerpod.IsMarkedBusy(runner) || isTold ||
		e.Registry.IsSeenBusy(registry.KeyOf(runner.Namespace, config), name)

	logCtx, cancel := context.WithTimeout(ctx, logLimit)
	defer cancel()
	log, _ := e.Witness.Ask(logCtx, runner) // A log that cannot be read says nothing.
	job.Name = cmp.Or(job.Name, redact.Name(redact.Text(log.Job), github.MaxName))
	if scope := config.Scope(); scope.Kind == v1alpha1.ScopeRepository {
		job.Repository = cmp.Or(job.Repository, scope.Name)
	}
	return job, job.Result != history.ResultSuccess && hadJob(log, runnerpod.HasEnded(runner), !job.IsReused, hasSigns)
}

func (e *Examiner) gather(ctx context.Context, pod *corev1.Pod, removal history.Failure) Evidence {
	evidence, whole, node := Evidence{Pod: pod, Removal: removal}, &corev1.Pod{}, &corev1.Node{}
	if e.Live.Get(ctx, client.ObjectKeyFromObject(pod), whole) == nil && whole.UID == pod.UID {
		evidence.Pod = pod.DeepCopy()
		evidence.Pod.Spec = whole.Spec
	}
	err := e.Live.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node)
	evidence.IsNodeLost = apierrors.IsNotFound(err) || runnerpod.IsNodeLost(node)
	evidence.IsNodeInterrupted = e.Interruptions.Affect(node)
	return evidence
}
