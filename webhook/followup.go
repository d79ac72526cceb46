package webhook

import (
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// checkFollowUp adds what is wrong with the annotations that ask for re-runs and check runs. It is none of the kinds'
// own rules, since a change of metadata alone passes no webhook, and must not stop a pool.
func checkFollowUp(pool *kinds.Pool, findings v1alpha1.Findings) v1alpha1.Findings {
	_, malformed := pool.FollowUp()
	findings.Errors = append(findings.Errors, malformed...)
	findings.Warnings = append(findings.Warnings, pool.MisplacedFollowUp()...)
	return findings
}
