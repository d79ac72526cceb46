package doctor

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
)

// explainPodSecurity offers to change the pod first. A namespace that admits privileged pods gives its jobs the node.
func (p poolExamination) explainPodSecurity(check, refusal string) Result {
	loosen := "kubectl label --overwrite namespace " + p.Namespace + " pod-security.kubernetes.io/enforce="
	result := fail(check, refusal, "kubectl -n %s edit %s", p.Namespace, p.Reference())
	if !strings.Contains(refusal, "privileged (container") {
		result.Detail += "; set those fields in the pod's template"
		if strings.Contains(refusal, `"restricted:`) {
			result.Otherwise = loosen + "baseline"
		}
		return result
	}
	result.Detail += "; only Docker needs that, and containerMode: kubernetes runs container jobs without it"
	result.Otherwise = loosen + "privileged"
	const withoutDocker = `{"dockerEnabled": false, "dockerdWithinRunnerContainer": false}`
	patch := map[string]string{
		v1alpha1.KindRunnerSet: withoutDocker, v1alpha1.KindRunner: withoutDocker,
		v1alpha1.KindRunnerDeployment: `{"template": {"spec": ` + withoutDocker + `}}`,
		v1alpha1.KindRunnerReplicaSet: `{"template": {"spec": ` + withoutDocker + `}}`,
	}[p.Kind]
	if mode := p.config.Mode(); patch != "" && mode != v1alpha1.ModeKubernetes && mode != v1alpha1.ModeNoDocker {
		result.Fix = fmt.Sprintf(`kubectl -n %s patch %s --type=merge -p '{"spec": %s}'`, p.Namespace,
			p.Reference(), patch)
	}
	return result
}
