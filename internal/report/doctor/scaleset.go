package doctor

import (
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/report/inventory"
)

// checkServing has something to say only of an AutoscalingRunnerSet, which an installation serves if it is told to.
func (p poolExamination) checkServing() Result {
	const check = "kind"
	switch {
	case !p.Adapter.Kind.IsOptional || !p.installation.IsKnown():
		return Result{}
	case !p.installation.IsOn(inventory.SettingScaleSets):
		return fail(check, "the installation does not serve AutoscalingRunnerSets",
			"%s --set scaleSets.enabled=true", p.installCommand())
	case p.IsSet() && len(p.Adapter.Conditions) == 0:
		return fail(check, "the cluster has ARC's CRD for this kind, which drops the conditions from its status",
			"kubectl apply --server-side --force-conflicts -f manifests/scale-sets-crd.yaml")
	default:
		return ok(check, "the installation serves it")
	}
}

func (p poolExamination) checkScaleSet() Result {
	const check = "scale set"
	if !p.Config.InScaleSet() {
		return Result{}
	}
	switch p.Reason {
	case v1alpha1.ReasonScaleSetTaken:
		return p.failWithEdit(check, p.Message)
	case v1alpha1.ReasonSessionConflict:
		return fail(check, p.Message,
			"kubectl get pods --all-namespaces -l app.kubernetes.io/component=runner-scale-set-listener")
	case v1alpha1.ReasonScaleSetLost, v1alpha1.ReasonStatisticsStuck:
		return warn(check, "%s", p.Message)
	case v1alpha1.ReasonStandby:
		return ok(check, "%s", p.Message)
	case v1alpha1.ReasonRunnersOnline:
		return ok(check, "its messages are read, so a workflow can say runs-on: %s", p.Config.ScaleSetName)
	default:
		return Result{} // Some other trouble may hide the set's.
	}
}
