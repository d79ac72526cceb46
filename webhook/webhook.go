// Package webhook is Paddock's admission: it makes pods runners, and validates what users write.
package webhook

import (
	"context"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/webhook/guard"
	"github.com/paddock/paddock/webhook/inject"
)

// Admission holds the mutating and validating handlers. They never call GitHub, and change nothing outside the request.
type Admission struct {
	Cache    client.Reader
	Live     client.Reader
	Policy   namespaces.Reader
	Injector inject.Injector
	// DryRuns tries a pool's first pod, to tell whoever applies the pool what the cluster will say.
	DryRuns client.Writer
	// Credentials knows which hosts a team may name.
	Credentials *credentials.Store
	// HasReceiver says whether GitHub's events can arrive.
	HasReceiver bool
	// CacheCAFile is read for each pod, since the CA may be issued after the operator has started.
	CacheCAFile string
}

// Handlers are the webhooks, by the paths that the webhook configurations name.
func Handlers(a *Admission, busy *guard.Guard) map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for name, handle := range map[string]admission.HandlerFunc{
		"mutate-pod":     screened(a.forPods(a.mutatePod)),
		"mutate-job-pod": screened(a.mutateJobPod),
		"mutate-set":     a.mutateRunnerSet,
		"validate-pod":   screened(a.forPods(a.validatePod)),
		"validate":       screened(a.validateObject),
		"guard":          busy.Handle,
		"guard-unserved": busy.HandleUnserved,
		"guard-account":  busy.HandleAccount,
	} {
		handlers["/"+name] = &admission.Webhook{Handler: counted(name, handle)}
	}
	return handlers
}

func counted(name string, handle admission.HandlerFunc) admission.HandlerFunc {
	metrics.Admissions.WithLabelValues(name, "error") // The alert's rate would miss the first of a series.
	return func(ctx context.Context, request admission.Request) admission.Response {
		response, result := handle(ctx, request), "allowed"
		if !response.Allowed {
			result = "refused"
			if response.Result.Code >= http.StatusInternalServerError {
				result = "error"
			}
		}
		metrics.Admissions.WithLabelValues(name, result).Inc()
		return response
	}
}

// checkUnderPolicy validates under the namespace's policy. The cache may not yet show a label
// or scope that was added a moment ago, so a denial is confirmed with a live read.
func (a *Admission) checkUnderPolicy(
	ctx context.Context, namespace string, validate func(v1alpha1.Policy) v1alpha1.Findings,
) (standing policy.Namespace, findings v1alpha1.Findings, err error) {
	for _, reader := range []client.Reader{a.Cache, a.Live} {
		if standing, err = a.Policy.Read(ctx, reader, namespace); err != nil {
			break
		}
		if findings = validate(standing.Policy); standing.OptedIn && len(findings.Denials) == 0 {
			break
		}
	}
	return standing, findings, err
}

// Verdict is what admission makes of the findings for an object. A controller's object that fails only
// team policy is admitted, and waits: one refusal would stop a StatefulSet's whole sync for minutes.
func Verdict(object metav1.Object, findings v1alpha1.Findings) (refusals field.ErrorList, warnings []string) {
	if metav1.GetControllerOfNoCopy(object) == nil || len(findings.Errors) > 0 {
		return findings.Refusals(), findings.Warnings
	}
	return nil, findings.Warnings
}

func respond(request admission.Request, object metav1.Object, findings v1alpha1.Findings) admission.Response {
	refusals, warnings := Verdict(object, findings)
	if len(refusals) == 0 {
		return admission.Allowed("").WithWarnings(warnings...)
	}
	return invalid(request, object.GetName(), refusals).WithWarnings(warnings...)
}

func invalid(request admission.Request, name string, errs field.ErrorList) admission.Response {
	err := apierrors.NewInvalid(schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}, name, errs)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &err.ErrStatus}}
}

func badRequest(err error) admission.Response { return admission.Errored(http.StatusBadRequest, err) }

func internalError(err error) admission.Response {
	return admission.Errored(http.StatusInternalServerError, err)
}
