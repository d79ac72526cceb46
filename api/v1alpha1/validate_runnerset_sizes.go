package v1alpha1

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var sizesPath = specPath.Child("sizes")

// validateWithSizes has the findings of every size, and those that they share only once.
func (s *RunnerSet) validateWithSizes(policy Policy) Findings {
	f := s.ValidateSizeList()
	for _, size := range s.Spec.Sizes[:min(len(s.Spec.Sizes), MaxSizes)] {
		if !IsSizeName(size) {
			continue
		}
		own := s.ValidateSize(size, policy)
		f.fail(without(own.Errors, f.Errors)...)
		f.Denials = append(f.Denials, without(own.Denials, f.Denials)...)
		for _, warning := range own.Warnings {
			if !slices.Contains(f.Warnings, warning) && len(f.Warnings) < maxErrors {
				f.Warnings = append(f.Warnings, warning)
			}
		}
	}
	if len(f.Errors) == 0 && policy.MaxRunners != nil && s.leastRunners() > *policy.MaxRunners {
		f.warn(sizesPath, "together they keep %d runners, and namespace %s may have only %d, so the others will wait",
			s.leastRunners(), policy.Namespace, *policy.MaxRunners)
	}
	return f
}

// leastRunners counts those that the sizes keep without any job.
func (s *RunnerSet) leastRunners() (count int) {
	for _, size := range s.Spec.Sizes {
		if all := s.Spec.Autoscaling; all != nil {
			count += int(ptr.Deref(all.PerSize[size].or(all.Scaling).MinReplicas, 0))
		} else {
			count += int(ptr.Deref(s.Spec.Replicas, 1))
		}
	}
	return count
}

// ValidateSizeList holds the rules that are about a pool's sizes together.
func (s *RunnerSet) ValidateSizeList() (f Findings) {
	sizes, labels := s.Spec.Sizes, s.Spec.RunnerLabels()
	if len(sizes) > MaxSizes {
		f.fail(field.TooMany(sizesPath, len(sizes), MaxSizes))
		return f
	}
	if s.Spec.Size != "" {
		f.fail(field.Forbidden(specPath.Child("size"), "the pool has sizes; remove this, and list its value there"))
	}
	for i, size := range sizes {
		isItsLabel := func(label string) bool { return strings.EqualFold(label, s.RunsOn(size)) }
		switch {
		case !IsSizeName(size):
			f.fail(field.Invalid(sizesPath.Index(i), fmt.Sprintf("%.64s", size), SizeNameRule))
		case slices.Index(sizes, size) < i:
			f.fail(field.Duplicate(sizesPath.Index(i), size))
		case slices.ContainsFunc(labels, isItsLabel):
			f.fail(field.Invalid(specPath.Child("labels"), s.RunsOn(size), fmt.Sprintf(
				"every size would get this label, and take the jobs of size %s, which has it anyway; remove it", size)))
		}
	}
	if s.Spec.Autoscaling == nil {
		return f
	}
	for _, size := range slices.Sorted(maps.Keys(s.Spec.Autoscaling.PerSize)) {
		if !slices.Contains(sizes, size) {
			f.fail(field.Forbidden(perSizePath(fmt.Sprintf("%.64s", size)),
				"the pool has no such size; remove this entry, or add the size to spec.sizes"))
		}
	}
	return f
}

// ValidateSize checks the RunnerSet of one size, and names the fields as the pool has them.
func (s *RunnerSet) ValidateSize(size string, policy Policy) Findings {
	unsized := &RunnerSet{ObjectMeta: s.ObjectMeta, Spec: s.specOfSize("")}
	f, shared := s.OfSize(size).Validate(policy), unsized.Validate(policy)
	for _, own := range without(f.Refusals(), shared.Refusals()) {
		own.Field, own.Detail = s.blameSize(size, own.Field, own.Detail)
	}
	for i, warning := range f.Warnings {
		if at, text, _ := strings.Cut(warning, ": "); !slices.Contains(shared.Warnings, warning) {
			at, text = s.blameSize(size, at, text)
			f.Warnings[i] = at + ": " + text
		}
	}
	return f
}

// blameSize rewords a finding that the pool would not have without that size.
func (s *RunnerSet) blameSize(size, at, text string) (string, string) {
	switch bound, isBound := strings.CutPrefix(at, "spec.autoscaling."); {
	case at == "spec.size":
		return sizesPath.Index(slices.Index(s.Spec.Sizes, size)).String(), text
	case isBound:
		return perSizePath(size).Child(bound).String(), text
	case at == "metadata.name", at == "spec.scaleSetName", at == "spec.labels":
		return at, fmt.Sprintf("each size adds its own name to the pool's, and with -%s: %s", size, text)
	default:
		return at, fmt.Sprintf("for size %s: %s", size, text)
	}
}

func perSizePath(size string) *field.Path { return specPath.Child("autoscaling", "perSize").Key(size) }

// without leaves out the errors that the other list has too.
func without(errs, other field.ErrorList) field.ErrorList {
	return slices.DeleteFunc(slices.Clone(errs), func(err *field.Error) bool {
		return slices.ContainsFunc(other, func(known *field.Error) bool { return known.Error() == err.Error() })
	})
}
