package nodesim

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/paddock/paddock/e2e/agent"
)

const (
	startDelay = 50 * time.Millisecond
	retryDelay = 250 * time.Millisecond
	// minimumGrace is what the kubelet allows between SIGTERM and SIGKILL, even for a pod that is deleted by force.
	minimumGrace = 2 * time.Second
)

// podRun is one pod's life on its node.
type podRun struct {
	*Nodes
	pod    *corev1.Pod
	status corev1.PodStatus
	// node ends when the node is lost, alive also at SIGKILL, and running also at SIGTERM.
	node, alive, running context.Context //nolint:containedctx // They are the pod's lifetime.
	sigkill, sigterm     context.CancelFunc
	// inMemory ends when the kernel kills the simulated agent.
	inMemory       context.Context //nolint:containedctx // As above.
	runOutOfMemory context.CancelFunc
	isEvicted      atomic.Bool
	cannotPull     bool
	// paused is nil unless its namespace has ever been.
	paused <-chan struct{}
	logs   map[string]*containerLog
	agent  agent.Simulated
	// dir holds the files of a pod that runs the real agent.
	dir string
}

func newPodRun(node context.Context, nodes *Nodes, pod *corev1.Pod) *podRun {
	r := &podRun{Nodes: nodes, pod: pod, node: node, logs: map[string]*containerLog{}}
	r.alive, r.sigkill = context.WithCancel(node)
	r.running, r.sigterm = context.WithCancel(r.alive)
	r.inMemory, r.runOutOfMemory = context.WithCancel(context.Background())
	waiting := func(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
		for _, c := range containers {
			r.logs[c.Name] = &containerLog{}
			statuses = append(statuses,
				corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: waitingFor("ContainerCreating", "")})
		}
		return statuses
	}
	r.status = corev1.PodStatus{
		Phase: corev1.PodPending, InitContainerStatuses: waiting(pod.Spec.InitContainers),
		ContainerStatuses: waiting(pod.Spec.Containers),
	}
	return r
}

func (r *podRun) terminate(killAt time.Time) {
	r.sigterm()
	time.AfterFunc(max(time.Until(killAt), minimumGrace), r.sigkill)
}

func (r *podRun) live() {
	if r.paused != nil {
		select {
		case <-r.paused:
		case <-r.running.Done():
		}
	}
	if sleep(r.running, startDelay) && r.runInitContainers() {
		r.runContainers()
	}
	r.awaitDeletion()
}

func (r *podRun) awaitDeletion() {
	<-r.running.Done()
	_ = os.RemoveAll(r.dir)
	if !r.isOver() {
		r.finish(corev1.PodFailed)
	}
	r.insist(func() error {
		return r.cluster.CoreV1().Pods(r.pod.Namespace).Delete(r.node, r.pod.Name,
			metav1.DeleteOptions{
				GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &r.pod.UID},
			})
	})
}

func (r *podRun) isOver() bool {
	return r.status.Phase == corev1.PodFailed || r.status.Phase == corev1.PodSucceeded
}

func (r *podRun) runInitContainers() (ok bool) {
	for i := range r.pod.Spec.InitContainers {
		container, status := &r.pod.Spec.InitContainers[i], &r.status.InitContainerStatuses[i]
		env, created := r.create(container, status)
		if !created {
			return false
		}
		if container.RestartPolicy != nil {
			status.State, status.Ready, status.Started = runningNow(), true, new(true)
			continue
		}
		if isSleep(container) { // The kubelet does not report one that is over at once.
			status.State = runningNow()
			r.publish()
		}
		code := r.logs[container.Name].during(func() int { return r.runInit(container, env) })
		if status.State = r.exited(container, code); code != 0 {
			r.record(FailedToInit, r.pod)
			r.finish(corev1.PodFailed)
			return false
		}
	}
	return true
}

func (r *podRun) runContainers() {
	runner, runnerEnv := -1, agent.Env{}
	for i := range r.pod.Spec.Containers {
		container, status := &r.pod.Spec.Containers[i], &r.status.ContainerStatuses[i]
		env, created := r.create(container, status)
		if !created {
			return
		}
		status.State, status.Ready = runningNow(), true
		if container.Name == "runner" {
			runner, runnerEnv = i, env
		}
	}
	r.status.Phase = corev1.PodRunning
	r.publish()
	if runner < 0 {
		return
	}
	r.record(Started, r.pod)
	container := &r.pod.Spec.Containers[runner]
	code := r.logs[container.Name].during(func() int { return r.runRunner(container, runnerEnv) })
	r.record(Ended, r.pod)
	if r.inMemory.Err() != nil {
		code = 137 // The kernel kills the image's scripts too.
	}
	if r.running.Err() != nil {
		r.record(Signalled, r.pod)
	} else if r.pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return // The kubelet would restart it for ever.
	}
	r.status.ContainerStatuses[runner].State, r.status.ContainerStatuses[runner].Ready = r.exited(container, code),
		false
	switch {
	case len(r.pod.Spec.Containers) > 1 && r.running.Err() == nil:
		r.publish() // Ordinary sidecars outlive the runner, so the pod stays Running.
	case code == 0:
		r.finish(corev1.PodSucceeded)
	default:
		r.finish(corev1.PodFailed)
	}
}

// create pulls the image and resolves the environment, and like the kubelet keeps trying.
func (r *podRun) create(container *corev1.Container, status *corev1.ContainerStatus) (env agent.Env, ok bool) {
	for {
		env, err := resolveEnv(r.running, r.cluster, r.pod, container)
		var state corev1.ContainerState
		switch {
		case r.running.Err() != nil:
			return nil, false
		case strings.Contains(container.Image, ImageMissing), r.cannotPull:
			state = waitingFor("ImagePullBackOff", `Back-off pulling image "`+container.Image+`": not found`)
		case err != nil:
			state = waitingFor("CreateContainerConfigError", err.Error())
		default:
			return r.withoutIgnored(r.pod.Namespace, env), true
		}
		if *status.State.Waiting != *state.Waiting {
			status.State = state
			r.publish()
		}
		sleep(r.running, retryDelay)
	}
}

func (r *podRun) finish(phase corev1.PodPhase) {
	if r.status.Phase = phase; r.isEvicted.Load() {
		r.status.Reason, r.status.Message = "Evicted", "The node was low on resource: ephemeral-storage."
	}
	for _, statuses := range [][]corev1.ContainerStatus{r.status.InitContainerStatuses, r.status.ContainerStatuses} {
		for i := range statuses {
			if statuses[i].State.Running != nil {
				statuses[i].State, statuses[i].Ready = r.exited(&corev1.Container{}, 0), false
			}
		}
	}
	r.publish()
}

func (r *podRun) publish() {
	ready := corev1.ConditionFalse
	if r.status.Phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	for _, status := range r.status.ContainerStatuses {
		if !status.Ready {
			ready = corev1.ConditionFalse
		}
	}
	r.status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
	}
	patch, _ := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{UID: r.pod.UID}, r.status})
	r.insist(func() error {
		_, err := r.cluster.CoreV1().Pods(r.pod.Namespace).Patch(r.node, r.pod.Name, types.StrategicMergePatchType,
			patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// insist outlasts a restart of the API server, and gives up on a pod that is gone or replaced.
func (r *podRun) insist(write func() error) {
	_ = wait.PollUntilContextCancel(r.node, retryDelay, true, func(context.Context) (bool, error) {
		err := write()
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err), nil
	})
}

func (r *podRun) exited(container *corev1.Container, code int32) corev1.ContainerState {
	terminated := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Completed", FinishedAt: metav1.Now()}
	if code != 0 {
		if terminated.Reason = "Error"; r.inMemory.Err() != nil && !r.isEvicted.Load() {
			terminated.Reason = "OOMKilled"
		}
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			terminated.Message = r.logs[container.Name].terminationMessage()
		}
	}
	return corev1.ContainerState{Terminated: terminated}
}

func waitingFor(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func runningNow() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
