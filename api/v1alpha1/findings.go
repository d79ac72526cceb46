package v1alpha1

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Findings is everything that validation has to say about one object.
// +kubebuilder:object:generate=false
type Findings struct {
	// Errors make the object unusable.
	Errors field.ErrorList
	// Denials are what team policy forbids. An administrator can lift them without a change to the object.
	Denials field.ErrorList
	// Warnings name what is accepted but has no effect, or is unwise.
	Warnings []string
	// Unreadable is true if the spec could not be decoded. Errors then names the value at fault.
	Unreadable bool
}

// Refusals are the errors and the denials.
func (f *Findings) Refusals() field.ErrorList { return slices.Concat(f.Errors, f.Denials) }

// maxErrors is more than anyone reads. Kubernetes takes quadratic time to print a list of errors,
// which for one object with thousands of mistakes is minutes.
const maxErrors = 50

func (f *Findings) fail(errs ...*field.Error) {
	f.Errors = append(f.Errors, errs[:min(len(errs), max(maxErrors-len(f.Errors), 0))]...)
}

func (f *Findings) warn(path *field.Path, format string, args ...any) {
	if len(f.Warnings) < maxErrors {
		f.Warnings = append(f.Warnings, path.String()+": "+fmt.Sprintf(format, args...))
	}
}
