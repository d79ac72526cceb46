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
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/nodes"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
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
	// Killed is told of each Kill before its pod goes, perhaps more than once.
	Killed func(context.Context, Kill)
}

// Examine looks at a runner's pod that has ended, or that is being removed for the given reason. It returns when a
// failure has been written, or has been left to the journal.
func (e *Examiner) Examine(ctx context.Context, runner *corev1.Pod, removal history.Failure) {
	e.ExamineJobPod(ctx, runner, runner, removal)
}

// ExamineJobPod is Examine for a pod that the container hooks have made for the runner's job.
func (e *Examiner) ExamineJobPod(ctx context.Context, runner, pod *corev1.Pod, removal history.Failure) {
	if removal.Cause == "" && !mayBeKilled(pod) || runner.Spec.NodeName == "" {
		return
	}
	config := runnerpod.Config(runner.Annotations)
	if config == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	j, wasAtWork := e.findJob(ctx, runner, config)
	if !wasAtWork {
		return
	}
	evidence := e.gather(ctx, pod, removal)
	evidence.JobStart = j.StartedAt
	j.Failure, j.IsRunnerSpared = CauseOf(evidence), pod != runner
	switch {
	case j.Cause == "":
		return
	case j.IsRunnerSpared && removal.Cause == "" && isSurvivable(pod, j.Failure):
		if !j.IsReused {
			e.Journal.Suspect(runner, j.Failure)
		}
		return
	case j.IsRunnerSpared:
		j.StartedAt = cmp.Or(j.StartedAt, history.Second(pod.CreationTimestamp.Time))
	}
	j = e.record(ctx, runner, j)
	if evidence.isBeyondDoubt(j.Cause, runner) {
		e.Killed(ctx, Kill{j, runner, pod, evidence.struckAt(time.Now()), memoryLimit(evidence.Pod)})
	}
}

// record returns the job as it is recorded.
func (e *Examiner) record(ctx context.Context, runner *corev1.Pod, j history.Job) history.Job {
	j.EndedAt = cmp.Or(j.EndedAt, history.Second(time.Now()))
	if err := e.Journal.Write(ctx, runner, j); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A job's failure could not be recorded; trying again", "pod", runner.Name)
	}
	return j
}

func (e *Examiner) findJob(ctx context.Context, runner *corev1.Pod, config *v1alpha1.RunnerConfig) (history.Job, bool) {
	name := e.Journal.Installation.RunnerName(runner)
	told := e.toldOf(ctx, runner, name)
	isTold := told.State == job.Running || told.State == job.Ended && config.IsEphemeral()
	hasSigns := runnerpod.IsMarkedBusy(runner) || isTold ||
		e.Registry.IsSeenBusy(registry.KeyOf(runner.Namespace, config), name)

	logCtx, cancel := context.WithTimeout(ctx, logLimit)
	defer cancel()
	log, _ := e.Witness.Ask(logCtx, runner) // A log that cannot be read says nothing.
	j := jobOf(runner, name, config, log)
	if isTold {
		j = history.FromGitHub(told).Or(j)
	}
	return j, j.Result != history.ResultSuccess && hadJob(log, runnerpod.HasEnded(runner), !j.IsReused, hasSigns)
}

// toldOf is what GitHub has told of the runner's latest job, or zero.
func (e *Examiner) toldOf(ctx context.Context, runner *corev1.Pod, name string) job.Job {
	return e.Journal.JobOn(ctx, poolkey.PoolOf(runner), name)
}

// jobOf is what a pod and its log say of its job.
func jobOf(runner *corev1.Pod, name string, config *v1alpha1.RunnerConfig, log podlog.Testimony) history.Job {
	j := history.FromPod(runner, name)
	j.IsReused, j.Name = !config.IsEphemeral(), redact.Name(redact.Text(log.Job), job.MaxName)
	if scope := config.Scope(); scope.Kind == v1alpha1.ScopeRepository {
		j.Repository = scope.Name
	}
	return j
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
