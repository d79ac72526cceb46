package githubv1alpha1

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// Tolerate takes the errors of a strict decoding. It moves those to UnknownFields that a later version of ARC's chart
// could cause, and returns the rest. Kubernetes defines the pod template, so a field that is unknown there is a typo.
func (s *AutoscalingRunnerSet) Tolerate(strict []error) []error {
	s.UnknownFields = nil
	return slices.DeleteFunc(strict, func(err error) bool {
		unknown, ok := errors.AsType[kjson.FieldError](err)
		if !ok || !strings.HasPrefix(err.Error(), "unknown field") {
			return false
		}
		if path := unknown.FieldPath(); !strings.HasPrefix(path, "spec.") || strings.HasPrefix(path, "spec.template.") {
			return false
		}
		s.UnknownFields = append(s.UnknownFields, unknown.FieldPath())
		return true
	})
}

func (s *AutoscalingRunnerSet) adviseOnUnknown() (warnings []string) {
	for _, path := range s.UnknownFields {
		warnings = append(warnings, fmt.Sprintf("%.100s: has no effect, since Paddock does not know it; "+
			"check its spelling, unless a newer version of the chart has written it", path))
	}
	return warnings
}
