package poddefaults

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/sizes"
)

const (
	// maxSizesBytes is what Linux allows one argument of a program.
	maxSizesBytes = 128 << 10
	// maxErrors is more than anyone reads. Kubernetes takes quadratic time to print a list of them.
	maxErrors = 50
)

// ParseSizes reads the value of --sizes as Parse reads its own, and returns those sizes with the built-in ones.
func ParseSizes(text string) (sizes.Catalog, error) {
	if len(text) > maxSizesBytes {
		return nil, fmt.Errorf("is %d bytes long; shorten it to %d", len(text), maxSizesBytes)
	}
	var definitions map[string]*sizes.Size
	err := decode(text, &definitions,
		"a size's fields are runner, docker and job (each with requests and limits), nodeSelector, tolerations, "+
			"runtimeClassName and price")
	if err != nil {
		return nil, err
	}
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if size := definitions[name]; size != nil {
			errs = append(errs, checkSize(name, size)...)
		}
	}
	if len(errs) > 0 {
		return nil, errs[:min(len(errs), maxErrors)].ToAggregate()
	}
	return sizes.BuiltIn().With(definitions), nil
}

func checkSize(name string, size *sizes.Size) field.ErrorList {
	at := field.NewPath(name)
	errs := slices.Concat(
		checkNodes(at, size.NodeSelector, size.Tolerations),
		checkClass(at.Child("runtimeClassName"), size.RuntimeClassName),
		checkBound(at.Child("runner"), size.Runner), checkBound(at.Child("docker"), size.Docker),
		checkBound(at.Child("job"), size.Job),
	)
	if !v1alpha1.IsSizeName(name) {
		errs = append(errs, field.Invalid(at, name, v1alpha1.SizeNameRule))
	}
	if size.Price != nil && *size.Price < 0 {
		errs = append(errs, field.Invalid(at.Child("price"), *size.Price, "give a price that is not negative"))
	}
	return errs
}

func checkBound(at *field.Path, resources corev1.ResourceRequirements) field.ErrorList {
	errs := checkResources(at, resources)
	for name, limit := range resources.Limits {
		if limit.IsZero() && !sizes.IsDevice(name) {
			errs = append(errs, field.Invalid(at.Child("limits").Key(string(name)), "0",
				"give an amount above zero, or remove it to have no limit"))
		}
	}
	if len(resources.Claims) > 0 {
		errs = append(errs, field.Forbidden(at.Child("claims"), "a size has only requests and limits; remove it"))
	}
	return errs
}
