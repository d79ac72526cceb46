package webhook

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/webhook/internal/advice"
)

// NewObject returns an empty object of a kind that Validate takes, or nil.
func NewObject(kind string) client.Object {
	switch kind {
	case v1alpha1.KindRunnerSet:
		return &v1alpha1.RunnerSet{}
	case v1alpha1.KindRunner:
		return &v1alpha1.Runner{}
	case v1alpha1.KindRunnerReplicaSet:
		return &v1alpha1.RunnerReplicaSet{}
	case v1alpha1.KindRunnerDeployment:
		return &v1alpha1.RunnerDeployment{}
	case v1alpha1.KindAutoscaler:
		return &v1alpha1.HorizontalRunnerAutoscaler{}
	case v1alpha1.KindAutoscalingRunnerSet:
		return &githubv1alpha1.AutoscalingRunnerSet{}
	case v1alpha1.KindStatefulSet:
		return &appsv1.StatefulSet{}
	default:
		return nil
	}
}

// Validate applies the rules for the object's kind, and warns of settings that cannot work.
func Validate(object client.Object, rules v1alpha1.Policy) v1alpha1.Findings {
	if set, ok := object.(*appsv1.StatefulSet); ok && !v1alpha1.AsksToBeRunner(set.Spec.Template.Labels) {
		return v1alpha1.Findings{}
	}
	findings := applyRules(object, rules)
	if len(findings.Errors) == 0 {
		findings.Warnings = append(findings.Warnings, advice.For(object, rules)...)
	}
	return findings
}

func applyRules(object client.Object, rules v1alpha1.Policy) v1alpha1.Findings {
	if set, ok := object.(*appsv1.StatefulSet); ok {
		return v1alpha1.ValidateStatefulSet(set, rules)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		_, findings := validatePod(pod, rules)
		return findings
	}
	if own, ok := object.(interface {
		Validate(v1alpha1.Policy) v1alpha1.Findings
	}); ok {
		return own.Validate(rules)
	}
	return v1alpha1.Findings{}
}

func (a *Admission) validateObject(ctx context.Context, request admission.Request) admission.Response {
	object := NewObject(request.Kind.Kind)
	if object == nil {
		return badRequest(fmt.Errorf("this webhook does not take kind %s", request.Kind.Kind))
	}
	if request.Operation == admissionv1.Update && leavesRunnersAlone(request.OldObject.Raw, request.Object.Raw) {
		return admission.Allowed("")
	}
	if err := json.Unmarshal(request.Object.Raw, object); err != nil {
		return badRequest(err)
	}
	set, isARCsKind := object.(*githubv1alpha1.AutoscalingRunnerSet)
	if isARCsKind && set.IsARCs() {
		return admission.Allowed("")
	}
	findings, err := a.checkUnderPolicy(ctx, request.Namespace, func(standing policy.Namespace) v1alpha1.Findings {
		findings := Validate(object, standing.Policy)
		if !standing.OptedIn {
			// The object may come before the label and the scopes, as in one GitOps sync. It waits, and says so.
			findings.Denials, findings.Warnings = nil, append(findings.Warnings, standing.OptInHint)
			if isARCsKind { // ARC may be what serves this namespace.
				findings.Errors = nil
			}
		}
		return findings
	})
	if err != nil {
		return internalError(err)
	}
	if autoscaler, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok && len(findings.Errors) == 0 {
		findings.Warnings = append(findings.Warnings, a.adviseAutoscaler(ctx, request.Namespace, autoscaler)...)
	}
	return respond(request, object, findings)
}

// leavesRunnersAlone reports whether an update changes nothing but metadata, the count, suspension or the fate
// of claims. Those must always pass, or an object whose scope was withdrawn could neither shrink nor go.
func leavesRunnersAlone(old, updated []byte) bool {
	var before, after struct {
		Spec object `json:"spec"`
	}
	if json.Unmarshal(old, &before) != nil || json.Unmarshal(updated, &after) != nil {
		return false
	}
	if replicas, _ := after.Spec["replicas"].(int64); replicas <= v1alpha1.MaxReplicas {
		delete(before.Spec, "replicas")
		delete(after.Spec, "replicas")
	}
	for _, name := range []string{"suspend", "minRunners", "maxRunners", "persistentVolumeClaimRetentionPolicy"} {
		delete(before.Spec, name)
		delete(after.Spec, name)
	}
	return equality.Semantic.DeepEqual(before.Spec, after.Spec)
}
