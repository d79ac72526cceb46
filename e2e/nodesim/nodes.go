// Package nodesim simulates kubelets and a storage provisioner. It runs no containers: it
// resolves each pod's environment as the kubelet does, and runs the simulated agent or the real one with that.
package nodesim

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/agent"
	"github.com/paddock/paddock/e2e/network"
)

// Nodes is every simulated node of a cluster.
type Nodes struct {
	ctx     context.Context //nolint:containedctx // Pods start on events, and live as long as the simulation.
	config  *rest.Config
	cluster kubernetes.Interface
	// transport is the simulated agents' way to GitHub.
	transport http.RoundTripper
	real      *agent.Real
	kubelet   *net.TCPAddr

	mu      sync.Mutex
	nodes   map[string]*node
	pods    map[types.UID]*podRun
	history []Event
	pauses  map[string]chan struct{}
	// refusals holds, by namespace, how many more pods the kubelets turn away.
	refusals map[string]int
	// failedPulls holds, likewise, how many more get no image.
	failedPulls map[string]int
	// silent holds the namespaces whose logs are not served.
	silent map[string]bool
	// ignored holds, by namespace, a variable that containers do not get.
	ignored map[string]corev1.EnvVar
}

type node struct {
	ctx  context.Context //nolint:containedctx // Ending it is the loss of the node.
	lose context.CancelFunc
}

// EventKind is something that happened to a pod.
type EventKind int

const (
	// Started means that the runner container began to run.
	Started EventKind = iota
	// Signalled means that it got SIGTERM while it ran.
	Signalled
	// Ended means that it has exited.
	Ended
	// FailedToInit means that an init container failed, so that the runner never ran.
	FailedToInit
)

// Event is an entry in the nodes' history.
type Event struct {
	Kind EventKind
	At   time.Time
	Pod  *corev1.Pod
}

// Start simulates until ctx ends. Pods reach nothing but the network's hosts.
func Start(ctx context.Context, config *rest.Config, hosts *network.Network, programs *agent.Real) (*Nodes, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.ContentType, config.WarningHandler = -1, runtime.ContentTypeProtobuf, rest.NoWarnings{}
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	n := &Nodes{
		ctx: ctx, config: config, cluster: cluster,
		transport: hosts.Transport(), real: programs,
		nodes: map[string]*node{}, pods: map[types.UID]*podRun{}, pauses: map[string]chan struct{}{},
		ignored: map[string]corev1.EnvVar{}, refusals: map[string]int{}, silent: map[string]bool{},
		failedPulls: map[string]int{},
	}
	factory := informers.NewSharedInformerFactoryWithOptions(cluster, 0,
		informers.WithTweakListOptions(func(options *metav1.ListOptions) {
			options.FieldSelector = "spec.nodeName!="
		}))
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: n.sawPod, UpdateFunc: func(_, pod any) { n.sawPod(pod) }, DeleteFunc: n.lostPod,
	})
	factory.Start(ctx.Done())
	return n, err
}

// Add registers a ready node.
func (n *Nodes) Add(name string, labels map[string]string, taints ...corev1.Taint) error {
	capacity := corev1.ResourceList{
		"cpu": resource.MustParse("10000"), "memory": resource.MustParse("100Ti"), "pods": resource.MustParse("10000"),
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"},
		},
		Spec: corev1.NodeSpec{Taints: taints}, Status: n.readyStatus(),
	}
	object.Status.Capacity, object.Status.Allocatable = capacity, capacity
	maps.Copy(object.Labels, labels)
	ctx := n.switchOn(name)
	var leaseErr error
	if n.kubelet != nil {
		leaseErr = n.keepLease(ctx, name)
	}
	_, nodeErr := n.cluster.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{})
	return errors.Join(leaseErr, nodeErr)
}

// switchOn has the node run its pods, until the context that it returns ends.
func (n *Nodes) switchOn(name string) context.Context {
	ctx, lose := context.WithCancel(n.ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes[name] = &node{ctx, lose}
	return ctx
}

func (n *Nodes) readyStatus() corev1.NodeStatus {
	status := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
		LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}}}
	if n.kubelet != nil {
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.kubelet.IP.String()}}
		status.DaemonEndpoints.KubeletEndpoint.Port = int32(n.kubelet.Port)
	}
	return status
}

func (n *Nodes) keepLease(ctx context.Context, name string) error {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		// If the node controller first sees a lease without a time, it takes no later one for a renewal.
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &name, RenewTime: new(metav1.NowMicro())},
	}
	leases := n.cluster.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	_, err := leases.Create(ctx, lease, metav1.CreateOptions{})
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		patch := `{"spec":{"renewTime":"` + time.Now().UTC().Format(metav1.RFC3339Micro) + `"}}`
		_, _ = leases.Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	}, 2*time.Second)
	return err
}

// Lose cuts a node off: its heartbeat and its pods stop, and it reports nothing more.
func (n *Nodes) Lose(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes[name].lose()
}

// Pause keeps a namespace's new pods from starting, as a slow image pull would, until resume is called.
func (n *Nodes) Pause(namespace string) (resume func()) {
	gate := make(chan struct{})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pauses[namespace] = gate
	return sync.OnceFunc(func() { close(gate) })
}

// IsPaused is false of a pod that had reached its node before the pause, though it may still be pending.
func (n *Nodes) IsPaused(pod types.UID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	run := n.pods[pod]
	if run == nil || run.paused == nil {
		return false
	}
	select {
	case <-run.paused:
		return false
	default:
		return true
	}
}

// IgnoreVariable keeps a variable from a namespace's containers wherever it has the given value.
func (n *Nodes) IgnoreVariable(namespace, name, value string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ignored[namespace] = corev1.EnvVar{Name: name, Value: value}
}

func (n *Nodes) withoutIgnored(namespace string, env agent.Env) agent.Env {
	n.mu.Lock()
	defer n.mu.Unlock()
	if ignored := n.ignored[namespace]; env[ignored.Name] == ignored.Value {
		delete(env, ignored.Name)
	}
	return env
}

// History is what has happened to a namespace's runner containers.
func (n *Nodes) History(namespace string, kind EventKind) (events []Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, event := range n.history {
		if event.Kind == kind && event.Pod.Namespace == namespace {
			events = append(events, event)
		}
	}
	return events
}

func (n *Nodes) record(kind EventKind, pod *corev1.Pod) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.history = append(n.history, Event{kind, time.Now(), pod})
}

func (n *Nodes) sawPod(object any) {
	pod, _ := object.(*corev1.Pod)
	n.mu.Lock()
	defer n.mu.Unlock()
	host := n.nodes[pod.Spec.NodeName]
	if host == nil {
		return
	}
	run := n.pods[pod.UID]
	if run == nil {
		run = newPodRun(host.ctx, n, pod)
		n.pods[pod.UID] = run
		if run.cannotPull = n.failedPulls[pod.Namespace] > 0; run.cannotPull {
			n.failedPulls[pod.Namespace]--
		}
		if n.refusals[pod.Namespace] > 0 && v1alpha1.AsksToBeRunner(pod.Labels) {
			n.refusals[pod.Namespace]--
			go run.refuse()
		} else {
			run.paused = n.pauses[pod.Namespace]
			go run.live()
		}
	}
	if pod.DeletionTimestamp != nil {
		run.terminate(pod.DeletionTimestamp.Time)
	}
}

func (n *Nodes) lostPod(object any) {
	if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = unknown.Obj
	}
	pod, _ := object.(*corev1.Pod)
	n.mu.Lock()
	defer n.mu.Unlock()
	if run := n.pods[pod.UID]; run != nil {
		run.terminate(time.Now())
		delete(n.pods, pod.UID)
	}
}
