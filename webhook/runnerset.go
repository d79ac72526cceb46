package webhook

import (
	"context"
	"reflect"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
)

const replicasField, autoscalingField = "replicas", "autoscaling"

// mutateRunnerSet does two things that the schema cannot, before that is checked. It gives replicas a default that
// yields to autoscaling, and it refuses a value that the schema would, together with all else that is wrong.
func (a *Admission) mutateRunnerSet(ctx context.Context, request admission.Request) admission.Response {
	sent, tree := request.Object.Raw, treeOf(request.Object.Raw)
	spec, hasSpec := tree["spec"].(object)
	if !hasSpec {
		return admission.Allowed("")
	}
	var patches []jsonpatch.Operation
	switch {
	case spec[replicasField] == nil && spec[autoscalingField] == nil:
		patches = append(patches, jsonpatch.NewOperation("add", "/spec/replicas", 1))
	case isCountLeftOver(spec, request.OldObject.Raw) && !isCountApplied(sent):
		patches = append(patches, jsonpatch.NewOperation("remove", "/spec/replicas", nil))
		delete(spec, replicasField)
		request.Object.Raw = encode(tree)
	}
	if mayBreakSchema(request.Object.Raw) {
		if response := a.validateObject(ctx, request); !response.Allowed {
			return response
		}
	}
	return admission.Patched("", patches...)
}

// isCountLeftOver reports whether an update adds autoscaling, and keeps replicas as it was.
// The default, an autoscaler or kubectl scale may have written that, and no manifest could then remove it.
func isCountLeftOver(spec object, old []byte) bool {
	before, _ := treeOf(old)["spec"].(object)
	return spec[autoscalingField] != nil && before[autoscalingField] == nil &&
		spec[replicasField] != nil && reflect.DeepEqual(spec[replicasField], before[replicasField])
}

// isCountApplied reports whether one manifest has both replicas and autoscaling, as either kind of apply records it.
func isCountApplied(sent []byte) bool {
	var set metav1.PartialObjectMetadata
	_ = json.Unmarshal(sent, &set) // The API server has decoded the metadata already.
	hasBoth := func(manifest []byte, prefix string) bool {
		spec, _ := treeOf(manifest)[prefix+"spec"].(object)
		return spec[prefix+replicasField] != nil && spec[prefix+autoscalingField] != nil
	}
	return hasBoth([]byte(set.Annotations[corev1.LastAppliedConfigAnnotation]), "") ||
		slices.ContainsFunc(set.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			fields, _ := json.Marshal(entry.FieldsV1)
			return entry.Operation == metav1.ManagedFieldsOperationApply && hasBoth(fields, "f:")
		})
}

// mayBreakSchema leaves any other mistake to the validating webhook, since another mutating one may yet mend it.
func mayBreakSchema(raw []byte) bool {
	var set v1alpha1.RunnerSet
	return json.Unmarshal(raw, &set) == nil &&
		slices.ContainsFunc(set.Validate(v1alpha1.Policy{}).Errors, func(err *field.Error) bool {
			return err.Type == field.ErrorTypeNotSupported || err.Field == "spec.replicas"
		})
}
