// Package guard is the busy guard, which refuses the removals that would end a running job.
package guard

import (
	"cmp"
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
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/postmortem"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/pods/disruption"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/nodes"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// The webhook's own time-out is ten seconds, after which the API server answers with an error that ends a drain.
const readTimeout, askTimeout, answerTimeout = 2 * time.Second, 5 * time.Second, 8 * time.Second

const busy = "is running a job"

// Guard refuses the deletion or eviction of a pod that runs a job.
type Guard struct {
	Client       client.Client
	Live         client.Reader
	Registry     *registry.Hub
	Policy       namespaces.Reader
	Installation runnerpod.Installation
	// WaitLimit is how long a pod is protected, from the first refusal or a later job's start.
	// Zero turns the guard off.
	WaitLimit time.Duration
	// StartDeadline is how long an unlisted runner may still be about to register.
	StartDeadline time.Duration

	Witness *podlog.Witness
	Budgets *disruption.Budgets
	Nodes   *nodes.Watch
	// Interruptions are the taints of a node on which no job can be saved.
	Interruptions nodes.Interruptions
	// Jobs tells what events have said of a runner.
	Jobs *view.View
	// Examiner records the jobs that the guard cannot save.
	Examiner *postmortem.Examiner

	// InstalledAt bounds which of ARC's legacy runners the guard may unregister.
	InstalledAt time.Time
	// ServesScaleSets has it guard the pods of ARC's scale sets too.
	ServesScaleSets bool

	// Drained maps the name of a pod that a drain may still ask for, and that has gone, to the node it was on.
	Drained *cache.Expiring
}

// removal is a request to remove a pod.
type removal struct {
	pod        *corev1.Pod
	options    metav1.DeleteOptions
	isEviction bool
	// user is who asks.
	user string
	// runner is the pod itself, or the runner whose job it is.
	runner *corev1.Pod
}

// Handle decides on one deletion or eviction. It answers in time, whatever hangs beneath it.
func (g *Guard) Handle(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answered := make(chan admission.Response, 1)
	go func() {
		defer func() { // The server recovers only its own goroutines.
			if cause := recover(); cause != nil {
				answered <- admission.Errored(http.StatusInternalServerError, fmt.Errorf("panic: %v", cause))
			}
		}()
		answered <- g.handle(ctx, request)
	}()
	select {
	case response := <-answered:
		return response
	case <-ctx.Done():
		return tooBusy("pod %s may be running a job, and Paddock could not find out in %s; try again",
			request.Name, answerTimeout)
	}
}

func (g *Guard) handle(ctx context.Context, request admission.Request) admission.Response {
	if request.Operation == admissionv1.Create {
		return g.handleEviction(ctx, request)
	}
	r := removal{pod: &corev1.Pod{}, user: request.UserInfo.Username}
	if err := json.Unmarshal(request.OldObject.Raw, r.pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if err := json.Unmarshal(request.Options.Raw, &r.options); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Only a job's pod needs a read, and that may always be deleted.
	if r.runner, _ = g.runnerOf(ctx, r.pod); r.runner == nil {
		return admission.Allowed("")
	}
	return g.decide(ctx, request, r)
}

func (g *Guard) decide(ctx context.Context, request admission.Request, r removal) admission.Response {
	isDryRun := ptr.Deref(request.DryRun, false) || len(r.options.DryRun) > 0
	isOurs := g.Installation.Injected(r.runner)
	if isDryRun || !isOurs && !g.isARCs(r.runner) {
		return admission.Allowed("")
	}
	if isExempt, cost := g.exemption(ctx, r); isExempt {
		if isOurs {
			g.examine(ctx, r, cost)
		}
		return admission.Allowed("")
	}
	why := fmt.Sprintf("is part of the job on runner pod %s", r.runner.Name)
	if r.runner == r.pod {
		settle, refusal := g.takeDisruption(ctx, r)
		if refusal != "" {
			return tooBusy("pod %s cannot be evicted: %s", r.pod.Name, refusal)
		}
		if isOurs {
			why = g.whyItStays(ctx, r.pod)
		} else {
			why = g.whyARCsPodStays(ctx, r.pod)
		}
		if settle(why == ""); why == "" {
			// Should the removal fail after all, the pod still goes, and no replica takes it for one that is starting.
			g.annotate(ctx, r.pod, v1alpha1.AnnotationUnregistered, "true")
			return admission.Allowed("")
		}
	}
	// This starts the wait limit on every replica, and has the pod removed at its first idle moment.
	if r.runner.Annotations[v1alpha1.AnnotationRemovalRequested] == "" {
		g.annotate(ctx, r.runner, v1alpha1.AnnotationRemovalRequested, time.Now().UTC().Format(time.RFC3339))
	}
	return tooBusy("pod %s %s. It goes when the job ends, and is protected for at most %s. To end it now: "+
		"kubectl -n %s annotate pod %s %s=true",
		r.pod.Name, why, g.WaitLimit, r.pod.Namespace, r.runner.Name, v1alpha1.AnnotationAllowDisruption)
}

// examine records a killed job while its pod is still there. It gives up in time for the guard's answer.
func (g *Guard) examine(ctx context.Context, r removal, cost history.Failure) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-time.Second))
	defer cancel()
	g.Examiner.ExamineJobPod(ctx, r.runner, r.pod, cost)
}

// takeDisruption asks the pod's budget first, since its runner cannot be registered again. Only evictions heed one.
func (g *Guard) takeDisruption(ctx context.Context, r removal) (settle func(goes bool), refusal string) {
	if !r.isEviction {
		return func(bool) {}, ""
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return g.Budgets.Take(ctx, r.pod)
}

func (g *Guard) annotate(ctx context.Context, pod *corev1.Pod, key, value string) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := runnerpod.Annotate(ctx, g.Client, pod, key, value); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The guard's decision could not be recorded", "annotation", key)
	}
}

// tooBusy answers 429, which is what makes kubectl drain and the autoscalers try again.
func tooBusy(format string, args ...any) admission.Response {
	return refuse(&apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests,
		Message: fmt.Sprintf(format, args...),
	}})
}

func refuse(err *apierrors.StatusError) admission.Response {
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &err.ErrStatus}}
}

// whyItStays tries to retire the runner. It returns why the pod must stay, or nothing once it can get no job.
func (g *Guard) whyItStays(ctx context.Context, pod *corev1.Pod) string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	config := runnerpod.Config(pod.Annotations)
	if config == nil { // A later release has admitted it.
		return g.whyItsLogKeepsIt(ctx, pod)
	}
	name := g.Installation.RunnerName(pod)
	news := g.Jobs.NewsOf(ctx, name)
	if config.IsEphemeral() && runnerpod.IsMarkedBusy(pod) || news == store.JustStarted {
		return busy
	}
	scope := g.Registry.Scope(registry.KeyOf(pod.Namespace, config))
	since := cmp.Or(runnerpod.TryingSince(pod), runnerpod.BoundAt(pod))
	verdict, err := g.Examiner.Retire(ctx, scope, pod, registry.Retirement{
		Name: name, Host: runnerpod.Host(pod), IsOverdue: time.Since(since) > g.StartDeadline,
		NoteMute: runnerpod.NoteMuted(g.Client, pod), Veto: g.Witness.Veto(pod, news == store.Started),
	})
	return explainVerdict(pod, verdict, err)
}

// whyItsLogKeepsIt is whyItStays where GitHub cannot be asked about the runner, now or later.
func (g *Guard) whyItsLogKeepsIt(ctx context.Context, pod *corev1.Pod) string {
	switch log, err := g.Witness.Ask(ctx, pod); {
	case log.HasJob:
		return busy
	case err != nil:
		return fmt.Sprintf("may be running a job, and %v", err)
	case !log.WasOnline:
		return "may be running a job, since its log does not show it idle"
	default:
		return ""
	}
}

func explainVerdict(pod *corev1.Pod, verdict registry.Verdict, err error) string {
	switch {
	case verdict == registry.Vetoed:
		return fmt.Sprintf("may be running a job, and %v", err)
	case err != nil:
		return fmt.Sprintf("may be running a job, and GitHub cannot be asked (%v)", err)
	case verdict.MayGo():
		return ""
	case verdict == registry.Busy:
		return busy
	case verdict == registry.Elsewhere:
		return fmt.Sprintf("may be running a job at %s, which its credential no longer names", runnerpod.Host(pod))
	default:
		return "is starting, and may take a job at any moment"
	}
}
