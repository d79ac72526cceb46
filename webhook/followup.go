package webhook

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// checkFollowUp adds what is wrong with the annotations that ask for re-runs and check runs. It is none of the kinds'
// own rules, since a change of metadata alone passes no webhook, and must not stop a pool.
func checkFollowUp(pool *kinds.Pool, findings v1alpha1.Findings) v1alpha1.Findings {
	_, malformed := pool.FollowUp()
	findings.Errors = append(findings.Errors, malformed...)
	misplaced := func(annotations map[string]string, at, fix string) {
		for _, key := range []string{v1alpha1.AnnotationRerunKilledJobs, v1alpha1.AnnotationReportToGitHub} {
			if _, isSet := annotations[key]; isSet {
				findings.Warnings = append(findings.Warnings, fmt.Sprintf("%s[%s]: has no effect; %s", at, key, fix))
			}
		}
	}
	if set, isSet := pool.Object.(*appsv1.StatefulSet); isSet {
		misplaced(set.Spec.Template.Annotations, "spec.template.metadata.annotations",
			"annotate the StatefulSet itself")
	} else if pool.Kind.Version == v1alpha1.GroupVersion {
		misplaced(pool.Object.GetAnnotations(), "metadata.annotations",
			"set spec.rerunKilledJobs or spec.reportToGitHub")
	}
	return findings
}
