package webhook

import (
	"context"
	"regexp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/json"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/nodes"
)

// drainMemory is far longer than the five seconds between two tries of a drain.
const drainMemory = 5 * time.Minute

// jobPodName matches the pod of a job or of a container step, and captures its runner's.
var jobPodName = regexp.MustCompile(`^(.+)-(?:workflow|step-[0-9a-z-]+)$`)

// Setup has the guard note, on every replica, where the pods that a drain may ask for have been.
func (g *Guard) Setup(ctx context.Context, informers ctrlcache.Informers) error {
	g.drained = cache.NewExpiring()
	informer, err := informers.GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(deleted any) {
		if unknown, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
			deleted = unknown.Obj
		}
		if pod, ok := deleted.(*corev1.Pod); ok &&
			(pod.Annotations[v1alpha1.AnnotationRemovalRequested] != "" || len(g.Nodes.Marks(pod.Spec.NodeName)) > 0) {
			g.drained.Set(client.ObjectKeyFromObject(pod), pod.Spec.NodeName, drainMemory)
		}
	}})
	return err
}

// handleEviction sees every eviction in an opted-in namespace, since an Eviction carries only a name.
func (g *Guard) handleEviction(ctx context.Context, request admission.Request) admission.Response {
	eviction := &policyv1.Eviction{}
	if err := json.Unmarshal(request.Object.Raw, eviction); err != nil {
		return badRequest(err)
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
	if err != nil && g.Client.Get(ctx, key, r.pod) != nil {
		if g.WaitLimit > 0 && g.isNamedForAJob(ctx, key) {
			return tooBusy("pod %s may be part of a job, and could not be read (%v); try again", key.Name, err)
		}
		return admission.Allowed("") // The cache has every runner, so this is another pod.
	}
	if r.runner = g.runnerOf(ctx, r.pod); r.runner == nil {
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

// isNamedForAJob reports whether the container hooks would give this name to a pod of a runner that may have a job.
func (g *Guard) isNamedForAJob(ctx context.Context, key client.ObjectKey) bool {
	match, runner := jobPodName.FindStringSubmatch(key.Name), &corev1.Pod{}
	if match == nil {
		return false
	}
	key.Name = match[1]
	return g.Client.Get(ctx, key, runner) == nil && g.Installation.Injected(runner) && g.mayHaveJob(runner)
}

// runnerOf is the pod itself if it is a runner, the runner whose job it is, or nil.
func (g *Guard) runnerOf(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	if v1alpha1.AsksToBeRunner(pod.Labels) || g.Installation.Injected(pod) || g.isARCs(pod) {
		return pod
	}
	name := pod.Labels[v1alpha1.LabelRunnerPod]
	if owner := metav1.GetControllerOfNoCopy(pod); name == "" && owner != nil && owner.Kind == "Job" {
		// The pod of a container step has the label only on its Job.
		job := &batchv1.Job{}
		if g.read(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, job) == nil {
			name = job.Labels[v1alpha1.LabelRunnerPod]
		}
	}
	runner, key := &corev1.Pod{}, client.ObjectKey{Namespace: pod.Namespace, Name: name}
	// ARC's pods are not in the cache.
	if name == "" || g.Client.Get(ctx, key, runner) != nil && g.read(ctx, key, runner) != nil {
		return nil
	}
	return runner
}

// isSuccessor reports whether a drain is asking, by name, for a pod that has gone. The name has come back on
// a node that is not being drained, where on a full queue it would always be busy. "Not found" ends that wait.
func (g *Guard) isSuccessor(ctx context.Context, r removal) bool {
	entry, _ := g.drained.Get(client.ObjectKeyFromObject(r.runner))
	drainedNode, _ := entry.(string)
	return drainedNode != "" && g.isLeaving(ctx, drainedNode) && !g.isLeaving(ctx, r.pod.Spec.NodeName)
}

func (g *Guard) isLeaving(ctx context.Context, name string) bool {
	node := &corev1.Node{}
	return name != "" && g.read(ctx, client.ObjectKey{Name: name}, node) == nil &&
		len(nodes.MarksOf(node, g.Interruptions)) > 0
}

// read asks the API server, and leaves time for the rest of the decision.
func (g *Guard) read(ctx context.Context, key client.ObjectKey, object client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return g.Live.Get(ctx, key, object)
}
