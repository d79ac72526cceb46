package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/kubesim"
	"github.com/paddock/paddock/e2e/network"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/operator"
)

// StartInMemory makes a world that needs no socket and no process, so that it can run on a fake clock. Its
// operators run in this process, whose log and metrics they share, so only one test may have such worlds at a time.
func StartInMemory(ctx context.Context) (_ *World, err error) {
	setUpLogging()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &World{
		Cluster: &cluster.Cluster{}, Network: network.InMemory(), stopNodes: stop,
		AddScaleSetsCRD: func() error { return nil },
	}
	if w.memory, err = kubesim.Start(ctx, Today().CRDs(), Today().ScaleSetsCRD()); err != nil {
		return nil, err
	}
	var dirErr, clientErr, clientsetErr error
	w.Dir, dirErr = os.MkdirTemp("", "paddock-")
	w.Config, w.Kubeconfig = w.memory.Config(kubesim.Admin), filepath.Join(w.Dir, "kubeconfig")
	w.Client, clientErr = client.NewWithWatch(w.Config, client.Options{Scheme: operator.Scheme()})
	w.Clientset, clientsetErr = kubernetes.NewForConfig(w.Config)
	w.Nodes, err = nodesim.Start(ctx, w.Config, w.Network, nil)
	if err := errors.Join(dirErr, clientErr, clientsetErr, err); err != nil {
		return nil, err
	}
	w.memory.Services, w.memory.Kubelet = w.Network.Transport(), w.Nodes.Kubelet()
	return w, errors.Join(w.memory.WriteKubeconfig(ctx, w.Kubeconfig),
		w.Nodes.Add("node-a", nil), w.Nodes.Add("node-b", nil),
		w.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}))
}

// IsInMemory reports whether the control plane is simulated.
func (w *World) IsInMemory() bool { return w.memory != nil }
