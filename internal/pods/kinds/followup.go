package kinds

import (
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
