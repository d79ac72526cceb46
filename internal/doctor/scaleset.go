package doctor

import (
	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/inventory"
)

// checkServing has something to say only of an AutoscalingRunnerSet, which an installation serves if it is told to.
func (p poolExamination) checkServing() Result {
	const check = "kind"
	set, isARCsKind := p.Object.(*githubv1alpha1.AutoscalingRunnerSet)
	switch {
	case !isARCsKind || p.installation.Configuration == nil:
		return Result{}
	case p.installation.Setting(inventory.SettingScaleSets) != "true":
		return fail(check, "the installation does not serve AutoscalingRunnerSets",
			"%s --reuse-values --set scaleSets.enabled=true", p.installCommand())
	case p.IsSet() && !set.IsARCs() && len(set.Status.Conditions) == 0:
		return fail(check, "the cluster has ARC's CRD for this kind, which drops the conditions from its status",
			"kubectl apply --server-side --force-conflicts -f manifests/scale-sets-crd.yaml")
	default:
		return ok(check, "the installation serves it")
	}
}

func (p poolExamination) checkScaleSet() Result {
	const check = "scale set"
	if !p.config.InScaleSet() {
		return Result{}
	}
	switch p.Reason {
	case v1alpha1.ReasonScaleSetTaken:
		return fail(check, p.Message, "kubectl -n %s edit %s", p.Namespace, p.Reference())
	case v1alpha1.ReasonSessionConflict:
		return fail(check, p.Message, "kubectl get autoscalinglisteners --all-namespaces")
	case v1alpha1.ReasonScaleSetLost, v1alpha1.ReasonStatisticsStuck:
		return warn(check, "%s", p.Message)
	case v1alpha1.ReasonRunnersOnline:
		return ok(check, "its queue is read, so a workflow can say runs-on: %s", p.config.ScaleSetName)
	default:
		return Result{} // Some other trouble may hide the set's.
	}
}
