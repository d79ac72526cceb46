package guard

import (
	"context"
	"net/http"
	"regexp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/nodes"
)

// drainMemory is far longer than the five seconds between two tries of a drain.
const drainMemory = 5 * time.Minute

// jobPodName matches the pod of a job or of a container step, and captures its runner's.
var jobPodName = regexp.MustCompile(`^(.+)-(?:workflow|step-[0-9a-z-]+)$`)

// Setup has the guard note, on every replica, where the pods that a drain may ask for have been.
func (g *Guard) Setup(ctx context.Context, informers ctrlcache.Informers) error {
	informer, err := informers.GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return err
	}
	handler := toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(deleted any) {
		if unknown, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
			deleted = unknown.Obj
		}
		if pod, ok := deleted.(*corev1.Pod); ok && (pod.Annotations[v1alpha1.AnnotationRemovalRequested] != "" ||
			len(g.Nodes.Departure(pod.Spec.NodeName)) > 0) {
			g.Drained.Set(client.ObjectKeyFromObject(pod), pod.Spec.NodeName, drainMemory)
		}
	}}
	_, err = informer.AddEventHandlerWithOptions(handler, toolscache.HandlerOptions{})
	return err
}

// handleEviction sees every eviction in an opted-in namespace, since an Eviction carries only a name.
func (g *Guard) handleEviction(ctx context.Context, request admission.Request) admission.Response {
	eviction := &policyv1.Eviction{}
	if err := json.Unmarshal(request.Object.Raw, eviction); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	r := removal{pod: &corev1.Pod{}, isEviction: true, user: request.UserInfo.Username}
	if eviction.DeleteOptions != nil {
		r.options = *eviction.DeleteOptions
	}
	key := client.ObjectKey{Namespace: request.Namespace, Name: request.Name}
	err := g.read(ctx, key, r.pod)
	if apierrors.IsNotFound(err) {
		// Were it allowed, it could hit a pod that is created in this very moment.
		return refuse(apierrors.NewNotFound(corev1.Resource("pods"), key.Name))
	}
	if err == nil {
		r.runner, err = g.runnerOf(ctx, r.pod)
	}
	if err != nil && g.WaitLimit > 0 {
		return tooBusy("pod %s may be part of a job, and Paddock could not find out (%v); try again", key.Name, err)
	}
	if r.runner == nil {
		return admission.Allowed("")
	}
	if wanted := r.options.Preconditions; wanted != nil && wanted.UID != nil {
		if *wanted.UID != r.pod.UID {
			return admission.Allowed("") // The API server refuses it.
		}
	} else if g.WaitLimit > 0 && g.isSuccessor(ctx, r) {
		return refuse(apierrors.NewNotFound(corev1.Resource("pods"), key.Name))
	}
	return g.decide(ctx, request, r)
}

// HandleUnserved sees every eviction in the other namespaces, where the last jobs from before an opt-out may still run.
// The cache alone clears any other pod, so that no trouble of Paddock's holds that up.
func (g *Guard) HandleUnserved(ctx context.Context, request admission.Request) admission.Response {
	names := []string{request.Name}
	if match := jobPodName.FindStringSubmatch(request.Name); match != nil {
		names = append(names, match[1])
	}
	for _, name := range names {
		runner, key := &corev1.Pod{}, client.ObjectKey{Namespace: request.Namespace, Name: name}
		if g.Client.Get(ctx, key, runner) == nil && g.Installation.Injected(runner) && g.mayHaveJob(runner) {
			return g.Handle(ctx, request)
		}
	}
	return admission.Allowed("")
}

// runnerOf is the pod itself if it is a runner, the runner whose job it is, or nil.
func (g *Guard) runnerOf(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	if v1alpha1.AsksToBeRunner(pod.Labels) || g.Installation.Injected(pod) || g.isARCs(pod) {
		return pod, nil
	}
	name := pod.Labels[v1alpha1.LabelRunnerPod]
	if owner := metav1.GetControllerOfNoCopy(pod); name == "" && owner != nil && owner.Kind == "Job" {
		// The pod of a container step has the label only on its Job.
		job := &batchv1.Job{}
		if err := g.read(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, job); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		name = job.Labels[v1alpha1.LabelRunnerPod]
	}
	if name == "" {
		return nil, nil
	}
	runner, key := &corev1.Pod{}, client.ObjectKey{Namespace: pod.Namespace, Name: name}
	if g.Client.Get(ctx, key, runner) != nil { // ARC's pods are not in the cache.
		if err := g.read(ctx, key, runner); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
	}
	return runner, nil
}

// isSuccessor reports whether a drain is asking, by name, for a pod that has gone. The name has come back on
// a node that is not being drained, where on a full queue it would always be busy. "Not found" ends that wait.
func (g *Guard) isSuccessor(ctx context.Context, r removal) bool {
	entry, _ := g.Drained.Get(client.ObjectKeyFromObject(r.runner))
	drainedNode, _ := entry.(string)
	return drainedNode != "" && g.isLeaving(ctx, drainedNode) && !g.isLeaving(ctx, r.pod.Spec.NodeName)
}

func (g *Guard) isLeaving(ctx context.Context, name string) bool {
	node := &corev1.Node{}
	return name != "" && g.read(ctx, client.ObjectKey{Name: name}, node) == nil &&
		len(nodes.DepartureOf(node, g.Interruptions)) > 0
}

// read asks the API server, and leaves time for the rest of the decision.
func (g *Guard) read(ctx context.Context, key client.ObjectKey, object client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return g.Live.Get(ctx, key, object)
}
