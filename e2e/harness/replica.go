package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
)

// Replica is one operator. With a real control plane it is a process, and listens at these addresses.
type Replica struct {
	*cluster.Process
	Admission, Metrics, Probes, Receiver string

	installation *Installation
	inProcess    *inProcess
}

// Launch starts a replica without waiting for it.
func (i *Installation) Launch() (r *Replica, err error) {
	r = &Replica{
		installation: i, Admission: cluster.FreeAddress(), Metrics: cluster.FreeAddress(),
		Probes: cluster.FreeAddress(), Receiver: cluster.FreeAddress(),
	}
	args := append(slices.Clone(i.Args), "--host=127.0.0.1", "--port="+cluster.Port(r.Admission),
		"--cert-dir="+i.CertDir(),
		"--metrics-addr="+r.Metrics, "--health-probe-bind-address="+r.Probes)
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--webhook-addr") }) {
		args = append(args, "--webhook-addr="+r.Receiver)
	}
	command := exec.Command(i.version.Program, args...)
	// Nothing is inherited, so a developer's own GITHUB_TOKEN or proxy cannot leak in.
	command.Env = append([]string{
		"KUBECONFIG=" + i.kubeconfig(), "GITHUB_WEBHOOK_SECRET_TOKEN=" + i.Hook.Secret,
		"HTTP_PROXY=" + i.Network.ProxyURL(), "POD_NAMESPACE=" + i.Namespace,
	}, i.env...)
	if r.Process, err = cluster.StartProcess(command, i.logPath()); err == nil {
		i.Replicas = append(i.Replicas, r)
	}
	return r, err
}

// StartReplica starts a replica, and puts it behind the Services once it is ready.
func (i *Installation) StartReplica(ctx context.Context) (*Replica, error) {
	if i.IsInMemory() {
		return i.startInProcess(ctx)
	}
	r, err := i.Launch()
	if err != nil {
		return nil, err
	}
	return r, r.Serve(ctx)
}

// Serve waits until the replica is ready, and then puts it behind the Services.
func (r *Replica) Serve(ctx context.Context) error {
	if err := r.WaitUntil(ctx, r.Ready); err != nil {
		return err
	}
	r.installation.admission.Add(r.Admission)
	r.installation.receiver.Add(r.Receiver)
	return nil
}

// Ready asks the readiness probe.
func (r *Replica) Ready() error {
	response, err := http.Get("http://" + r.Probes + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return errors.New(string(body))
	}
	return nil
}

// Kill is kill -9.
func (r *Replica) Kill() {
	if r.inProcess != nil {
		r.inProcess.isCutOff.Store(true)
		r.stopInProcess()
		return
	}
	r.Process.Kill()
	r.leave()
}

// Terminate stops the replica as Kubernetes does: the signal can come before the Service drops it.
func (r *Replica) Terminate() {
	if r.inProcess != nil {
		r.stopInProcess()
		return
	}
	r.Signal(syscall.SIGTERM)
	_ = r.WaitUntil(context.Background(), func() error {
		if r.Ready() == nil {
			return errors.New("still ready")
		}
		return nil
	})
	r.leave()
	<-r.Exited()
}

func (r *Replica) leave() {
	i := r.installation
	i.admission.Remove(r.Admission)
	i.receiver.Remove(r.Receiver)
	i.Replicas = slices.DeleteFunc(i.Replicas, func(other *Replica) bool { return other == r })
}

// AddTeam makes a namespace that has opted in with the given scopes, and waits until admission applies to it.
func (i *Installation) AddTeam(ctx context.Context, name, allowedScopes string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{v1alpha1.LabelOptIn: i.OptIn},
		Annotations: map[string]string{v1alpha1.AnnotationAllowedScopes: allowedScopes},
	}}
	err := i.Client.Create(ctx, namespace)
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err != nil {
		if err := i.Client.Patch(ctx, namespace, client.Merge); err != nil {
			return err
		}
	}
	if i.IsInMemory() {
		return i.TryAdmission(ctx, name)
	}
	return i.Replicas[0].WaitUntil(ctx, func() error { return i.TryAdmission(ctx, name) })
}

// TryAdmission sends a runner pod through both webhook configurations, as a dry run.
func (i *Installation) TryAdmission(ctx context.Context, namespace string) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, GenerateName: "probe-", Labels: map[string]string{v1alpha1.LabelRunner: "true"},
			Annotations: map[string]string{
				v1alpha1.AnnotationConfig: `{"organization": "acme", ` +
					`"githubAPICredentialsFrom": {"secretRef": {"name": "any"}}}`,
			},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: v1alpha1.ContainerRunner, Image: "any"}}},
	}
	if err := i.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		return err
	}
	if pod.Labels[v1alpha1.LabelOptIn] != i.OptIn {
		return errors.New("the pod was not injected")
	}
	empty := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
	if err := i.Client.Create(ctx, empty, client.DryRunAll); err == nil ||
		!strings.Contains(err.Error(), "exactly one of") {
		return fmt.Errorf("a RunnerSet without a scope was not refused for that: %w", err)
	}
	return nil
}
