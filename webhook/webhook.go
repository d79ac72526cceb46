// Package webhook is Paddock's admission: it makes pods runners, validates what users write, and guards running jobs.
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
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/webhook/inject"
)

// Admission holds the mutating and validating handlers. They never call GitHub, and change nothing outside the request.
type Admission struct {
	Cache    client.Reader
	Live     client.Reader
	Policy   policy.Settings
	Injector inject.Injector
	// HasReceiver says whether GitHub's events can arrive.
	HasReceiver bool
}

// Handlers are the webhooks, by the paths that the webhook configurations name.
func Handlers(a *Admission, guard *Guard) map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for name, handle := range map[string]admission.HandlerFunc{
		"mutate-pod":     screened(a.mutatePod),
		"mutate-job-pod": screened(a.mutateJobPod),
		"validate-pod":   screened(a.validateFinalPod),
		"validate":       screened(a.validateObject),
		"guard":          guard.Handle,
	} {
		handlers["/"+name] = &admission.Webhook{Handler: counted(name, handle)}
	}
	return handlers
}

func counted(name string, handle admission.HandlerFunc) admission.HandlerFunc {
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
	ctx context.Context, namespace string, validate func(policy.Namespace) v1alpha1.Findings,
) (v1alpha1.Findings, error) {
	standing, err := a.Policy.Read(ctx, a.Cache, namespace)
	if err != nil {
		return v1alpha1.Findings{}, err
	}
	if findings := validate(standing); standing.OptedIn && len(findings.Denials) == 0 {
		return findings, nil
	}
	if standing, err = a.Policy.Read(ctx, a.Live, namespace); err != nil {
		return v1alpha1.Findings{}, err
	}
	return validate(standing), nil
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
	kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
	return refuse(apierrors.NewInvalid(kind, object.GetName(), refusals)).WithWarnings(warnings...)
}

func refuse(err *apierrors.StatusError) admission.Response {
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &err.ErrStatus}}
}

func badRequest(err error) admission.Response { return admission.Errored(http.StatusBadRequest, err) }

func internalError(err error) admission.Response {
	return admission.Errored(http.StatusInternalServerError, err)
}
