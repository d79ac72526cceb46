package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/paddock/paddock/e2e/hooks"
)

// runIn runs a step in a pod that idles. Without a shared volume, the work directory is copied there first.
func (p program) runIn(ctx context.Context, pod string, step hooks.Container) error {
	if p.Version == hooks.NoVolume {
		pack := exec.CommandContext(ctx, "sh", "-c", "tar -cf - *")
		pack.Dir = p.work
		archive, err := pack.Output()
		if err = errors.Join(err,
			p.exec(ctx, pod, bytes.NewReader(archive), "tar", "-xof", "-", "-C", "/__w")); err != nil {
			return err
		}
	}
	command := []string{"sh", "-c", `cd "$0" && exec env "$@"`, step.WorkingDirectory}
	for name, value := range step.EnvironmentVariables {
		command = append(command, name+"="+value)
	}
	return p.exec(ctx, pod, nil, append(append(command, step.EntryPoint), step.EntryPointArgs...)...)
}

func (p program) exec(ctx context.Context, pod string, stdin io.Reader, command ...string) error {
	options := &corev1.PodExecOptions{
		Container: hooks.JobContainer, Command: command, Stdin: stdin != nil, Stdout: true, Stderr: true,
	}
	address := p.Cluster.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(pod).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewSPDYExecutor(p.config, http.MethodPost, address)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx,
		remotecommand.StreamOptions{Stdin: stdin, Stdout: os.Stdout, Stderr: os.Stderr})
}

func (p program) awaitSuccess(ctx context.Context, name string) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pod, err := p.Cluster.CoreV1().Pods(p.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && pod.Status.Phase == corev1.PodFailed {
			err = errors.New("the container step failed")
		}
		return err == nil && pod.Status.Phase == corev1.PodSucceeded, err
	})
}
