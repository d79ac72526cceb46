package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/webhook/advice"
)

// NewObject returns an empty object of a kind that Validate takes, or nil.
func NewObject(kind string) client.Object {
	if kind == v1alpha1.KindAutoscaler {
		return &v1alpha1.HorizontalRunnerAutoscaler{}
	}
	if known := kinds.Named(kind); known != nil {
		return known.New()
	}
	return nil
}

// Validate applies the rules for the object's kind, and warns of settings that cannot work.
func Validate(object client.Object, rules v1alpha1.Policy) (findings v1alpha1.Findings) {
	if autoscaler, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		if findings = autoscaler.Validate(rules); len(findings.Errors) == 0 {
			findings.Warnings = append(findings.Warnings, advice.NeverRises(kinds.AutoscalerIn(object), true)...)
		}
	} else if pool := kinds.Of(object); pool != nil {
		if findings = checkFollowUp(pool, pool.Validate(rules)); len(findings.Errors) == 0 {
			findings.Warnings = append(findings.Warnings, adviceFor(pool, rules)...)
		}
	}
	return findings
}

// adviceFor says only once what holds for several of a pool's sizes.
func adviceFor(pool *kinds.Pool, rules v1alpha1.Policy) (warnings []string) {
	for _, member := range pool.Members() {
		for _, warning := range advice.For(member, rules) {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

func (a *Admission) validateObject(ctx context.Context, request admission.Request) admission.Response {
	object := NewObject(request.Kind.Kind)
	if object == nil {
		return badRequest(fmt.Errorf("this webhook does not take kind %s", request.Kind.Kind))
	}
	if refusal := editOfSize(request); refusal != nil {
		return invalid(request, request.Name, field.ErrorList{refusal})
	}
	if request.Operation == admissionv1.Update && leavesRunnersAlone(request.OldObject.Raw, request.Object.Raw) {
		return admission.Allowed("")
	}
	if err := json.Unmarshal(request.Object.Raw, object); err != nil {
		return badRequest(err)
	}
	pool := kinds.Of(object)
	if pool != nil && pool.IsARCs {
		return admission.Allowed("")
	}
	validate := func(rules v1alpha1.Policy) v1alpha1.Findings { return Validate(object, rules) }
	standing, findings, err := a.checkUnderPolicy(ctx, request.Namespace, validate)
	if err != nil {
		return internalError(err)
	}
	if !standing.OptedIn {
		// The object may come before the label and the scopes, as in one GitOps sync. It waits, and says so.
		findings.Denials, findings.Warnings = nil, append(findings.Warnings, standing.OptInHint)
		if pool != nil && pool.Kind.IsOptional { // ARC may be what serves this namespace.
			findings.Errors = nil
		}
	}
	a.checkScaling(ctx, standing, object, &findings)
	if standing.OptedIn && len(findings.Errors) == 0 { // Whoever must mend a denial should hear the rest too.
		findings.Warnings = append(findings.Warnings, a.adviseOnHosts(ctx, request.Namespace, object)...)
		if pool != nil {
			findings.Warnings = slices.Concat(findings.Warnings, a.tryFirstPods(ctx, pool),
				a.adviseOnSizes(ctx, request, pool))
		}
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
	for _, name := range []string{
		"rerunKilledJobs", "reportToGitHub", "suspend", "minRunners", "maxRunners",
		"persistentVolumeClaimRetentionPolicy",
	} {
		delete(before.Spec, name)
		delete(after.Spec, name)
	}
	return equality.Semantic.DeepEqual(before.Spec, after.Spec)
}

// trialTimeout leaves most of the webhook's own time-out. A trial that takes longer costs only its warning.
const trialTimeout = 2 * time.Second

// tryFirstPods warns of a pool whose pods its namespace would refuse, which at zero replicas would show only with the
// first job. It is no refusal, since the namespace may change in the same sync.
func (a *Admission) tryFirstPods(ctx context.Context, pool *kinds.Pool) (warnings []string) {
	if metav1.GetControllerOfNoCopy(pool.Object) != nil { // Its owner has had the warning.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	for _, member := range pool.Members() {
		switch warning := a.tryFirstPod(ctx, member); {
		case warning == "":
		case pool.HasSizes:
			warnings = append(warnings, "for size "+member.Config.Size+", "+warning)
		default:
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (a *Admission) tryFirstPod(ctx context.Context, pool *kinds.Pool) (warning string) {
	pod := pool.FirstPod(a.Injector.Defaults)
	// A bare pod would not get as far as Pod Security if policy denies it, or if it asks for a scale set.
	if metav1.GetControllerOfNoCopy(pod) == nil {
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: pod.Name, UID: "trial", Controller: new(true),
		}}
	}
	verdict, err := trial.Create(ctx, a.DryRuns, pod)
	if !apierrors.IsForbidden(err) || verdict.MayPass() {
		return ""
	}
	warning = "the namespace would refuse this pool's pods: "
	if pool.Config.Mode() == v1alpha1.ModeDockerSidecar &&
		strings.Contains(err.Error(), `privileged (container "docker"`) {
		warning += "Docker needs the Pod Security level privileged; " +
			"set dockerEnabled: false or containerMode: kubernetes, or ask for that level: "
	}
	// The API server drops a warning of several lines.
	return warning + strings.Join(strings.Fields(err.Error()), " ")
}
