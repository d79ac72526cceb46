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
	"github.com/paddock/paddock/internal/pods/kinds"
)

// replacedPool is the pool as it was before an update. It is nil for a new one, and for a kind without sizes.
func replacedPool(request admission.Request) *kinds.Pool {
	if kind := kinds.Named(request.Kind.Kind); request.Operation == admissionv1.Update && kind != nil &&
		kind.OffersSizes {
		if old := kind.New(); json.Unmarshal(request.OldObject.Raw, old) == nil {
			return kinds.Of(old)
		}
	}
	return nil
}

// editOfSize refuses a new spec for the pool of one size, to say where that edit belongs.
// It protects nothing: whatever gets past it, as the scale subresource does, is undone.
func editOfSize(request admission.Request) *field.Error {
	var options metav1.UpdateOptions
	size := replacedPool(request)
	hasOptions := json.Unmarshal(request.Options.Raw, &options) == nil
	if size == nil || size.Parent().Name == "" || !hasOptions || options.FieldManager == v1alpha1.SizesManager {
		return nil
	}
	return field.Forbidden(field.NewPath("spec"), fmt.Sprintf("this is a size of RunnerSet %[1]s, and follows its "+
		"spec, where autoscaling.perSize has the bounds of single sizes; run: kubectl -n %[2]s edit runnerset/%[1]s",
		size.Parent().Name, request.Namespace))
}

// adviseOnSizes gives the warnings that the object alone cannot show.
func (a *Admission) adviseOnSizes(
	ctx context.Context, request admission.Request, pool *kinds.Pool,
) (warnings []string) {
	if !pool.HasSizes {
		return nil
	}
	if before := replacedPool(request); before != nil && !before.HasSizes && before.Config.InScaleSet() {
		warnings = append(warnings, fmt.Sprintf("spec.sizes: runs-on: %s will find no runner any more; "+
			"workflows must name a size, as in runs-on: %s", before.Config.ScaleSetName, pool.RunsOn(pool.Sizes()[0])))
	}
	for i, size := range pool.Members() {
		other, key := pool.Kind.New(), client.ObjectKey{Namespace: request.Namespace, Name: size.Object.GetName()}
		if a.Cache.Get(ctx, key, other) == nil && other.GetLabels()[v1alpha1.LabelSizeOf] != pool.Object.GetName() {
			warnings = append(warnings, fmt.Sprintf("spec.sizes[%d]: the size needs the name %s, which another "+
				"RunnerSet has, and waits until that is deleted", i, key.Name))
		}
	}
	return warnings
}
