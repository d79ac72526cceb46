package webhook

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
)

// previousSet is the RunnerSet that an update replaces, or nil.
func previousSet(request admission.Request) *v1alpha1.RunnerSet {
	set := &v1alpha1.RunnerSet{}
	if request.Operation != admissionv1.Update || request.Kind.Kind != v1alpha1.KindRunnerSet ||
		json.Unmarshal(request.OldObject.Raw, set) != nil {
		return nil
	}
	return set
}

// editOfSize refuses a new spec for the RunnerSet of one size, to say where that edit belongs.
// It protects nothing: whatever gets past it, as the scale subresource does, is undone.
func editOfSize(request admission.Request) *field.Error {
	var options metav1.UpdateOptions
	set := previousSet(request)
	hasOptions := json.Unmarshal(request.Options.Raw, &options) == nil
	if set == nil || set.SizeOf() == "" || !hasOptions || options.FieldManager == v1alpha1.SizesManager {
		return nil
	}
	return field.Forbidden(field.NewPath("spec"), fmt.Sprintf("this is a size of RunnerSet %[1]s, and follows its "+
		"spec, where autoscaling.perSize has the bounds of single sizes; run: kubectl -n %[2]s edit runnerset/%[1]s",
		set.SizeOf(), request.Namespace))
}

// adviseOnSizes gives the warnings that the object alone cannot show.
func (a *Admission) adviseOnSizes(
	ctx context.Context, request admission.Request, set *v1alpha1.RunnerSet,
) (warnings []string) {
	if before := previousSet(request); before != nil && !before.HasSizes() && set.HasSizes() &&
		before.Config().InScaleSet() {
		warnings = append(warnings, fmt.Sprintf("spec.sizes: runs-on: %s will find no runner any more; "+
			"workflows must name a size, as in runs-on: %s",
			before.Config().ScaleSetName, set.RunsOn(set.Spec.Sizes[0])))
	}
	for i, size := range set.Spec.Sizes {
		other, key := &v1alpha1.RunnerSet{}, client.ObjectKey{Namespace: request.Namespace, Name: set.NameOfSize(size)}
		if a.Cache.Get(ctx, key, other) == nil && other.Labels[v1alpha1.LabelSizeOf] != set.Name {
			warnings = append(warnings, fmt.Sprintf("spec.sizes[%d]: the size needs the name %s, which another "+
				"RunnerSet has, and waits until that is deleted", i, key.Name))
		}
	}
	return warnings
}
