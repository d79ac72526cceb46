package kinds

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock/paddock/api/v1alpha1"
)

// FollowUp is what the pool asks Paddock to do at GitHub: in its spec if that has the fields, and else in its own
// annotations, of which some may be malformed.
func (p *Pool) FollowUp() (v1alpha1.FollowUp, field.ErrorList) {
	switch object := p.Object.(type) {
	case *v1alpha1.RunnerSet:
		return object.Spec.FollowUp, nil
	case *v1alpha1.RunnerDeployment:
		return object.Spec.Or(p.Flat.FollowUp), nil
	case *v1alpha1.RunnerReplicaSet:
		return object.Spec.Or(p.Flat.FollowUp), nil
	case *v1alpha1.Runner:
		return object.Spec.FollowUp, nil
	default:
		return v1alpha1.ParseFollowUp(object.GetAnnotations())
	}
}

// MisplacedFollowUp warns of each of those annotations that stands where it has no effect.
func (p *Pool) MisplacedFollowUp() (warnings []string) {
	misplaced := func(annotations map[string]string, at, fix string) {
		for _, key := range []string{v1alpha1.AnnotationRerunKilledJobs, v1alpha1.AnnotationReportToGitHub} {
			if _, isSet := annotations[key]; isSet {
				warnings = append(warnings, fmt.Sprintf("%s[%s]: has no effect; %s", at, key, fix))
			}
		}
	}
	if set, isSet := p.Object.(*appsv1.StatefulSet); isSet {
		misplaced(set.Spec.Template.Annotations, "spec.template.metadata.annotations",
			"annotate the StatefulSet itself")
	} else if p.Kind.Version == v1alpha1.GroupVersion {
		misplaced(p.Object.GetAnnotations(), "metadata.annotations", "set spec.rerunKilledJobs or spec.reportToGitHub")
	}
	return warnings
}
