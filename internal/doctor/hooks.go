package doctor

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/pool"
)

func (p poolExamination) checkHooksAccess(ctx context.Context) Result {
	const check = "hooks' access"
	if p.config.Mode() != v1alpha1.ModeKubernetes || p.Desired == 0 {
		return Result{}
	}
	need := account.NeedOf(p.Namespace, &p.pod.Spec, p.config)
	missing, err := account.MissingVerbs(ctx, p.cluster, need)
	if err != nil {
		return unreadable(check, err)
	}
	if len(missing) == 0 {
		return ok(check, "service account %s has every verb", need.Name)
	}
	return fail(check, fmt.Sprintf("service account %s lacks %s", need.Name, strings.Join(missing, "; ")),
		"kubectl -n %[1]s apply -f manifests/examples/hooks-role.yaml && "+
			"kubectl -n %[1]s create rolebinding container-hooks-%[2]s --role=container-hooks "+
			"--serviceaccount=%[1]s:%[2]s", p.Namespace, need.Name)
}

// checkJobPod tries a pod such as the hooks make. A pool whose job pods are refused is Ready, and fails every job.
func (p poolExamination) checkJobPod(ctx context.Context) Result {
	const check = "job pods"
	if p.config.Mode() != v1alpha1.ModeKubernetes || len(p.Runners) == 0 {
		return Result{}
	}
	own := ptr.Deref(p.config.JobPodTemplate, v1alpha1.JobPodTemplate{})
	err := p.cluster.Create(ctx, &corev1.Pod{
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
	}, client.DryRunAll)
	switch {
	case err == nil:
		return ok(check, "the namespace admits one")
	case mayNotCreate(err):
		return unreadable(check, err)
	case strings.Contains(err.Error(), "exceeded quota") && p.Count(pool.StateBusy) > 0:
		return skip(check, "running jobs have filled the quota")
	default:
		return fail(check, "a job would fail, unless jobPodTemplate or the namespace changes: "+err.Error(),
			"kubectl -n %s edit %s", p.Namespace, p.Reference())
	}
}

// mayNotCreate tells the user's own lack of access from a refusal of the pod.
func mayNotCreate(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource")
}
