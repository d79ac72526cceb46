package nodesim

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// Refuse has the kubelets turn away a namespace's next runner pods, as one does that the scheduler has overfilled.
func (n *Nodes) Refuse(namespace string, count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.refusals[namespace] = count
}

// FailPulls has a namespace's next pods never get their images, as on a node that cannot reach the registry.
func (n *Nodes) FailPulls(namespace string, count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failedPulls[namespace] = count
}

func (r *podRun) refuse() {
	r.status = corev1.PodStatus{
		Reason: "OutOfpods", Message: "Pod was rejected: Node didn't have enough resource: pods",
	}
	r.finish(corev1.PodFailed)
	r.awaitDeletion()
}

// RunOutOfMemory kills a pod's simulated agent without a warning, as the kernel does.
func (n *Nodes) RunOutOfMemory(namespace, pod string) { n.kill(namespace, pod, false) }

// Evict kills a pod's simulated agent and fails the pod, as a kubelet does whose disk is full.
func (n *Nodes) Evict(namespace, pod string) { n.kill(namespace, pod, true) }

func (n *Nodes) kill(namespace, pod string, isEviction bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, run := range n.pods {
		if run.pod.Namespace == namespace && run.pod.Name == pod {
			run.isEvicted.Store(isEviction)
			run.runOutOfMemory()
		}
	}
}

// agentLife gives the contexts that end at the simulated agent's SIGTERM and SIGKILL. A kill ends the second before
// the first, since an agent that saw a SIGTERM first would tell GitHub that its job is over.
func (r *podRun) agentLife() (running, alive context.Context) {
	alive, kill := context.WithCancel(r.alive)
	context.AfterFunc(r.inMemory, kill)
	running, signal := context.WithCancel(alive)
	context.AfterFunc(r.running, func() {
		if r.alive.Err() == nil {
			signal()
		}
	})
	return running, alive
}

// WithholdLogs has the kubelets know nothing of the logs of a namespace's pods.
func (n *Nodes) WithholdLogs(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.silent[namespace] = true
}
