package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/hooks"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/internal/report/inventory"
)

func (p poolExamination) checkHooksAccess(ctx context.Context) Result {
	const check = "hooks' access"
	if p.Config.Mode() != v1alpha1.ModeKubernetes || p.Desired == 0 {
		return Result{}
	}
	need := hooks.NeedOf(p.Namespace, &p.pod.Spec, p.Config)
	missing, err := hooks.MissingVerbs(ctx, p.trials, need)
	if err != nil {
		return unreadable(check, err)
	}
	if len(missing) == 0 {
		return ok(check, "service account %s has every verb", need.Name)
	}
	kubectl, account, adopt := "kubectl -n "+p.Namespace, need.Name, ""
	if account == "default" { // Every pod of the namespace that names no account would get the rights.
		account = "container-hooks"
		adopt = fmt.Sprintf(" && %s create serviceaccount %s; %s", kubectl, account,
			p.Command("kubectl", inventory.Edit{Field: fmt.Sprintf(`"serviceAccountName": %q`, account)}))
	}
	return fail(check, fmt.Sprintf("service account %s lacks %s", need.Name, strings.Join(missing, "; ")),
		"%[1]s apply -f manifests/examples/hooks-role.yaml && %[1]s create rolebinding container-hooks-%[2]s "+
			"--role=container-hooks --serviceaccount=%[3]s:%[2]s%[4]s", kubectl, account, p.Namespace, adopt)
}

// checkJobPod tries a pod such as the hooks make. A pool whose job pods are refused is Ready, and fails every job.
func (p poolExamination) checkJobPod(ctx context.Context) Result {
	const check = "job pods"
	if p.Config.Mode() != v1alpha1.ModeKubernetes || len(p.Runners) == 0 {
		return Result{}
	}
	own := ptr.Deref(p.Config.JobPodTemplate, v1alpha1.JobPodTemplate{})
	verdict, err := trial.Create(ctx, p.trials, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.Namespace, GenerateName: "paddock-doctor-",
			Labels: map[string]string{v1alpha1.LabelRunnerPod: p.Runners[0].Pod},
		},
		Spec: corev1.PodSpec{
			ServiceAccountName: own.ServiceAccountName, SecurityContext: own.SecurityContext, Volumes: own.Volumes,
			Containers: []corev1.Container{{
				Name: "job", Image: "none", SecurityContext: own.ContainerSecurityContext,
				Resources: ptr.Deref(own.Resources, corev1.ResourceRequirements{}),
			}},
		},
	})
	switch {
	case verdict == trial.Admitted:
		return ok(check, "the namespace admits one")
	case verdict == trial.NoAccess:
		return unreadable(check, err)
	case verdict == trial.QuotaFull && p.Count(record.StateBusy) > 0:
		return skip(check, "running jobs have filled the quota")
	default:
		template := "jobPodTemplate"
		if p.Config.HasOwnTemplate() {
			template = "the pod template that " + v1alpha1.EnvHookTemplate + " names"
		}
		result := p.explainRefusal(check, verdict, err)
		result.Detail = fmt.Sprintf("a job would fail, unless %s or the namespace changes: %v", template, err)
		return result
	}
}
