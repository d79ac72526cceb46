package nodesim

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/e2e/agent"
)

// Images that misbehave. Any other works, by the contract of its flavor.
const (
	// ImageMissing cannot be pulled.
	ImageMissing = "broken/missing"
	// ImageCrash exits with 3, after printing its token.
	ImageCrash = "broken/crash"
	// ImageSilent exits with 0 without registering.
	ImageSilent = "broken/silent"
	// ImageQuitter registers and then exits with 0.
	ImageQuitter = "broken/quitter"
	// ImageOutdated is a runner version that GitHub refuses.
	ImageOutdated = "broken/outdated"
	// ImageHang runs and never registers.
	ImageHang = "broken/hang"

	officialImage = "actions/actions-runner"
)

// exit is how a container ended, and the end of its log.
type exit struct {
	code int32
	log  string
}

func (e exit) state(container *corev1.Container) corev1.ContainerState {
	terminated := &corev1.ContainerStateTerminated{ExitCode: e.code, Reason: "Completed", FinishedAt: metav1.Now()}
	if e.code != 0 {
		terminated.Reason = "Error"
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			terminated.Message = e.log
		}
	}
	return corev1.ContainerState{Terminated: terminated}
}

func (r *podRun) runInit(container *corev1.Container, env agent.Env) exit {
	switch {
	case container.Image == ImageCrash:
		return exit{3, "init failed"}
	case strings.Contains(container.Image, officialImage) && strings.Contains(strings.Join(container.Command, " "), "config.sh"):
		runner, err := r.agent.Configure(r.running, env)
		if err != nil {
			return exit{1, err.Error()}
		}
		r.registered = &runner
	}
	return exit{}
}

func (r *podRun) runRunner(container *corev1.Container, env agent.Env) exit {
	if strings.Contains(container.Image, officialImage) {
		return r.runOfficial(container, env)
	}
	switch container.Image {
	case ImageCrash:
		return exit{3, "fatal: cannot read settings\nRUNNER_TOKEN=" + env["RUNNER_TOKEN"]}
	case ImageSilent:
		return exit{}
	case ImageOutdated:
		if env["ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"] == "1" {
			return exit{7, "Runner version is deprecated"}
		}
		return exit{}
	}
	delay, _ := strconv.Atoi(env["STARTUP_DELAY_IN_SECONDS"])
	if container.Image == ImageHang || !sleep(r.running, time.Duration(delay)*time.Second) {
		return r.hang()
	}
	// Whatever goes wrong from here on, the Summerwind image exits with 0.
	if runner, err := r.agent.RegisterSummerwind(r.running, env); err == nil && container.Image != ImageQuitter {
		_ = r.agent.Listen(r.running, runner, r.steps(env))
	}
	return exit{}
}

// hang is the Summerwind image's stop handler, which waits for a registration until SIGKILL.
func (r *podRun) hang() exit {
	<-r.running.Done()
	for killAt := r.killAt.Load(); killAt != nil && time.Now().Before(*killAt) && sleep(r.node, retryDelay); {
		killAt = r.killAt.Load()
	}
	return exit{code: 137}
}

func (r *podRun) runOfficial(container *corev1.Container, env agent.Env) exit {
	// The image has no command of its own, and run.sh exits with 0 when it is not configured.
	if r.registered != nil && strings.Contains(strings.Join(container.Command, " "), "run.sh") {
		_ = r.agent.Listen(r.running, *r.registered, r.steps(env))
	}
	if r.running.Err() != nil {
		return exit{code: 143}
	}
	return exit{}
}

// steps does nothing, except that in kubernetes mode it calls the hooks as the pod's service account.
func (r *podRun) steps(env agent.Env) func(context.Context) error {
	return func(ctx context.Context) error {
		if env["ACTIONS_RUNNER_CONTAINER_HOOKS"] == "" {
			return nil
		}
		config := rest.CopyConfig(r.config)
		config.Impersonate.UserName = fmt.Sprintf("system:serviceaccount:%s:%s", r.pod.Namespace, r.pod.Spec.ServiceAccountName)
		cluster, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		return agent.Hooks{Cluster: cluster, Env: env, Image: "job"}.PrepareJob(ctx)
	}
}
