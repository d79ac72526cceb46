// Package harness puts the pieces together for tests, the demo and the benchmark: a real
// control plane, simulated nodes, and installations of the built operator, each with its own simulated GitHub.
package harness

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/paddock/paddock/e2e/agent"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/kubesim"
	"github.com/paddock/paddock/e2e/network"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
)

// World is a cluster with two simulated nodes.
type World struct {
	*cluster.Cluster
	Nodes *nodesim.Nodes
	// Network is all that the operator and the pods can reach besides the API server.
	Network *network.Network

	// memory is nil unless the control plane is simulated.
	memory        *kubesim.Cluster
	stopNodes     context.CancelFunc
	installations atomic.Int64
	dashboards    atomic.Int64
	// AddScaleSetsCRD applies that CRD, the first time that it is called.
	AddScaleSetsCRD func() error
}

// Start builds the operator, and starts a cluster that has Paddock's CRDs.
func Start(ctx context.Context, options cluster.Options) (*World, error) {
	w, err := StartEmpty(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := w.ApplyCRDs(ctx, Today().CRDs()); err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

// StartEmpty is Start without the CRDs, as a new user's cluster is.
func StartEmpty(ctx context.Context, options cluster.Options) (*World, error) {
	setUpLogging()
	if err := tools.Build(ctx, "paddock", ".", "."); err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	nodesCtx, stopNodes := context.WithCancel(context.WithoutCancel(ctx))
	w := &World{Cluster: c, Network: network.New(), stopNodes: stopNodes}
	w.AddScaleSetsCRD = sync.OnceValue(func() error { return w.ApplyCRDs(nodesCtx, Today().ScaleSetsCRD()) })
	if err := w.startNodes(nodesCtx); err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

// Stop ends everything.
func (w *World) Stop() {
	w.stopNodes()
	w.Network.Close()
	w.Cluster.Stop()
}

func (w *World) startNodes(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", w.KubeconfigOf(cluster.UserNode))
	if err != nil {
		return err
	}
	programs, err := agent.NewReal(ctx, w.Path("agents"), w.Network.ProxyURL())
	if err != nil {
		return err
	}
	if w.Nodes, err = nodesim.Start(ctx, config, w.Network, programs); err != nil {
		return err
	}
	w.Nodes.Listen()
	config.QPS = -1
	storage, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return errors.Join(w.Nodes.Add("node-a", nil), w.Nodes.Add("node-b", nil),
		nodesim.Provision(ctx, storage, func(volume string) corev1.PersistentVolumeSource {
			return corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/simulated/" + volume}}
		}))
}
