package v1alpha1

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The annotations that stand for FollowUp's fields on an AutoscalingRunnerSet, a StatefulSet or a bare pod.
const (
	AnnotationRerunKilledJobs = keyPrefix + "rerun-killed-jobs"
	AnnotationReportToGitHub  = keyPrefix + "report-to-github"
)

// MaxReruns is the most that rerunKilledJobs can be.
const MaxReruns = 3

// FollowUp says what Paddock does at GitHub about a pool's jobs. Changing it replaces no runner.
type FollowUp struct {
	// RerunKilledJobs is how often a job runs again after it was lost to a spot interruption, a lost node, preemption,
	// eviction or Paddock's own removal. Defaults to 0, since a job that runs again repeats its effects.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3
	RerunKilledJobs int32 `json:"rerunKilledJobs,omitempty"`
	// ReportToGitHub adds a neutral check run to a commit whose job was killed or has waited for five minutes,
	// with the cause and the fix. It needs a GitHub App.
	ReportToGitHub bool `json:"reportToGitHub,omitempty"`
}

// IsSet reports whether anything is asked for.
func (f FollowUp) IsSet() bool { return f != FollowUp{} }

// Or adds what a template asks for.
func (f FollowUp) Or(other FollowUp) FollowUp {
	return FollowUp{max(f.RerunKilledJobs, other.RerunKilledJobs), f.ReportToGitHub || other.ReportToGitHub}
}

// ParseFollowUp reads an object's annotations. One that is malformed asks for nothing.
func ParseFollowUp(annotations map[string]string) (f FollowUp, errs field.ErrorList) {
	invalid := func(key, fix string) {
		at := field.NewPath("metadata", "annotations").Key(key)
		errs = append(errs, field.Invalid(at, fmt.Sprintf("%.20s", annotations[key]), fix))
	}
	if text, isSet := annotations[AnnotationRerunKilledJobs]; isSet {
		if count, err := strconv.ParseUint(text, 10, 8); err == nil && count <= MaxReruns {
			f.RerunKilledJobs = int32(count)
		} else {
			invalid(AnnotationRerunKilledJobs, fmt.Sprintf(`write a number from "0" to "%d"`, MaxReruns))
		}
	}
	if text, isSet := annotations[AnnotationReportToGitHub]; isSet {
		if f.ReportToGitHub = text == "true"; !f.ReportToGitHub && text != "false" {
			invalid(AnnotationReportToGitHub, `write "true" or "false"`)
		}
	}
	return f, errs
}
