package autoscale

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/reconcile/condition"
)

// description is what follows from the two specs. A large spec takes a while, so it is worked out once for each.
type description struct {
	of      [2]version
	invalid condition.State
	written placement.Runners
	// named are the repositories that the target or the metrics name, sorted.
	named []string
}

type version struct {
	uid        types.UID
	generation int64
}

func (t *Tracker) describe(p *scaledPool) description {
	d := description{of: [2]version{{p.UID, p.Generation}}}
	if p.target != nil {
		d.of[1] = version{p.target.GetUID(), p.target.GetGeneration()}
	}
	entry, _ := t.descriptions.Get(p.autoscaler)
	if known, ok := entry.(description); ok && known.of == d.of {
		return known
	}
	if d.invalid = condition.FromFindings(p.Validate(p.namespace.Policy)); p.target != nil {
		pod := podOf(p.target)
		d.written = placement.Describe(p.config, pod, t.CommonLabels)
		// The defaults are the same for all pools, so they set none apart by its hardware.
		t.PodDefaults.Schedule(pod)
		d.written.Labels = placement.Describe(p.config, pod, t.CommonLabels).Labels
		d.named = namedRepositories(d.written.Scope, &p.Spec)
	}
	t.descriptions.Add(p.autoscaler, d)
	return d
}

func podOf(target client.Object) *corev1.PodSpec {
	if set, ok := target.(*v1alpha1.RunnerSet); ok {
		return set.Spec.Template.Spec.DeepCopy()
	}
	deployment, _ := target.(*v1alpha1.RunnerDeployment)
	runner := &v1alpha1.Runner{Spec: *deployment.Spec.Template.Spec.DeepCopy()}
	return new(podtemplate.ForRunner(runner, podtemplate.Defaults{}).Spec)
}

func namedRepositories(scope v1alpha1.Scope, spec *v1alpha1.HorizontalRunnerAutoscalerSpec) []string {
	switch scope.Kind {
	case v1alpha1.ScopeRepository:
		return []string{scope.Name}
	case v1alpha1.ScopeOrganization:
		return spec.Repositories(scope.Name)
	default:
		return nil
	}
}
