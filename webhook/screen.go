package webhook

import (
	"bytes"
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// screened refuses a built-in object with a quantity such as 1e2000000000. The API server takes one in an instant,
// but adding to it would take minutes and a gigabyte. Paddock's own kinds are screened as they are decoded.
func screened(handle admission.HandlerFunc) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		if problem := hugeQuantity(request); problem != nil {
			return invalid(request, request.Name, field.ErrorList{problem})
		}
		return handle(ctx, request)
	}
}

func hugeQuantity(request admission.Request) *field.Error {
	raw, isUpdate := request.Object.Raw, request.Operation == admissionv1.Update
	switch kind := kinds.Named(request.Kind.Kind); {
	case !hasLongNumber(raw):
		return nil
	case request.Kind.Kind == "Job":
		return v1alpha1.Screen(raw, &batchv1.Job{}, nil)
	case kind == nil || kind.ConfigIn != kinds.InAnnotation, // Only a built-in kind needs the annotation.
		isUpdate && (!kind.HasTemplate || leavesRunnersAlone(request.OldObject.Raw, raw)):
		return nil
	default:
		return v1alpha1.Screen(raw, kind.New(), nil)
	}
}

// hasLongNumber spares nearly every request a second reading.
// It is true if any string has only a quantity's characters, and is long enough to be a huge one.
func hasLongNumber(raw []byte) bool {
	for text := range bytes.SplitSeq(raw, []byte{'"'}) {
		if len(text) >= len("1e1000") && len(bytes.TrimLeft(text, "+-.0123456789eEinumkKMGTP")) == 0 &&
			(len(text) > v1alpha1.MaxQuantityLength || bytes.ContainsAny(text, "eE")) {
			return true
		}
	}
	return false
}
