package webhook

import (
	"context"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
)

// The webhook's own time-out is ten seconds, after which the API server would let the pod go.
const askTimeout, answerTimeout = 5 * time.Second, 8 * time.Second

// Guard refuses the deletion or eviction of a pod that runs a job.
type Guard struct {
	Client       client.Client
	Live         client.Reader
	Registry     *registry.Hub
	Policy       policy.Settings
	Installation runnerpod.Installation
	// WaitLimit is how long, from the first refusal, a pod is protected. Zero turns the guard off.
	WaitLimit time.Duration
	// StartDeadline is how long an unlisted runner may still be about to register.
	StartDeadline time.Duration

	// drained maps the name of a pod that was waited for, and has gone, to the node it was on.
	drained *cache.Expiring
}

// removal is a request to remove a pod.
type removal struct {
	pod     *corev1.Pod
	options metav1.DeleteOptions
	// runner is the pod itself, or the runner whose job it is.
	runner *corev1.Pod
}

// Handle decides on one deletion or eviction.
func (g *Guard) Handle(ctx context.Context, request admission.Request) admission.Response {
	if g.WaitLimit == 0 {
		return admission.Allowed("")
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if request.Operation == admissionv1.Create {
		return g.handleEviction(ctx, request)
	}
	r := removal{pod: &corev1.Pod{}}
	r.runner = r.pod
	if err := json.Unmarshal(request.OldObject.Raw, r.pod); err != nil {
		return badRequest(err)
	}
	if err := json.Unmarshal(request.Options.Raw, &r.options); err != nil {
		return badRequest(err)
	}
	return g.decide(ctx, request, r)
}

func (g *Guard) decide(ctx context.Context, request admission.Request, r removal) admission.Response {
	config := runnerpod.Config(r.runner.Annotations)
	isDryRun := ptr.Deref(request.DryRun, false) || len(r.options.DryRun) > 0
	if config == nil || isDryRun || isForced(r) || !g.Installation.Injected(r.runner) ||
		!g.mayHaveJob(r.runner) || !g.mayHaveJob(r.pod) || g.isBeyondSaving(ctx, r.pod) {
		return admission.Allowed("")
	}
	why := fmt.Sprintf("is part of the job on runner pod %s", r.runner.Name)
	if r.runner == r.pod {
		if why = g.whyItStays(ctx, r.pod, config); why == "" {
			return admission.Allowed("")
		}
	}
	// This starts the wait limit on every replica, and has the pod removed at its first idle moment.
	if r.runner.Annotations[v1alpha1.AnnotationRemovalRequested] == "" {
		if err := runnerpod.Annotate(ctx, g.Client, r.runner, v1alpha1.AnnotationRemovalRequested,
			time.Now().UTC().Format(time.RFC3339)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "The start of the wait could not be recorded")
		}
	}
	return tooBusy("pod %s %s. It goes when the job ends, and is protected for at most %s. To end it now: "+
		"kubectl -n %s annotate pod %s %s=true",
		r.pod.Name, why, g.WaitLimit, r.pod.Namespace, r.runner.Name, v1alpha1.AnnotationAllowDisruption)
}

// tooBusy answers 429, which is what makes kubectl drain and the autoscalers try again.
func tooBusy(format string, args ...any) admission.Response {
	return refuse(&apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests,
		Message: fmt.Sprintf(format, args...),
	}})
}

// isForced tells --force from a pod whose own grace period is zero, which the API server copies into the options.
func isForced(r removal) bool {
	return ptr.Deref(r.options.GracePeriodSeconds, 1) == 0 &&
		ptr.Deref(r.pod.Spec.TerminationGracePeriodSeconds, 1) != 0
}

// mayHaveJob is false where the pod's own fields show that there is nothing, or nothing more, to protect.
func (g *Guard) mayHaveJob(pod *corev1.Pod) bool {
	requested, err := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AnnotationRemovalRequested])
	hasWaited := err == nil && time.Since(requested) >= g.WaitLimit
	return runnerpod.PhaseOf(pod) == runnerpod.Started && !hasWaited &&
		pod.Annotations[v1alpha1.AnnotationAllowDisruption] != "true" &&
		// The taint controller and preemption do not retry for long, and would leave the pod in limbo.
		!runnerpod.IsDisrupted(pod)
}

// isBeyondSaving reports whether the pod's namespace or node is going or gone.
func (g *Guard) isBeyondSaving(ctx context.Context, pod *corev1.Pod) bool {
	namespace, err := g.Policy.Read(ctx, g.Client, pod.Namespace)
	if err == nil && !namespace.OptedIn { // Then it is not in the cache.
		namespace, err = g.Policy.Read(ctx, g.Live, pod.Namespace)
	}
	if err == nil && namespace.Terminating {
		return true
	}
	node := &corev1.Node{}
	err = g.Live.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node)
	return apierrors.IsNotFound(err) || err == nil && runnerpod.IsNodeLost(node)
}

// whyItStays tries to retire the runner. It returns why the pod must stay, or nothing once it can get no job.
func (g *Guard) whyItStays(ctx context.Context, pod *corev1.Pod, config *v1alpha1.RunnerConfig) string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	verdict, err := g.Registry.Scope(registry.KeyOf(pod.Namespace, config)).Retire(ctx, registry.Retirement{
		Name: g.Installation.RunnerName(pod), IsOverdue: time.Since(runnerpod.BoundAt(pod)) > g.StartDeadline,
	})
	switch {
	case err != nil:
		return fmt.Sprintf("may be running a job, and GitHub cannot be asked (%v)", err)
	case verdict.MayGo():
		return ""
	case verdict == registry.Busy:
		return "is running a job"
	default:
		return "is starting, and may take a job at any moment"
	}
}
