package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/runnerpod"
)

// poolExamination checks one pool.
// Scopes and credentials are known only to the operator, so there it goes by the pool's state.
type poolExamination struct {
	*examination
	inventory.Pool
	pod    *corev1.Pod
	config *v1alpha1.RunnerConfig
}

func (e *examination) checkPool(ctx context.Context, pool inventory.Pool) []Result {
	// The operator's defaults are not known here. The pod is only ever a dry run, for which the usual ones will do.
	p := poolExamination{
		examination: e, Pool: pool, pod: inventory.FirstPod(pool.Object,
			podtemplate.Defaults{RunnerImage: "summerwind/actions-runner", DockerImage: "docker"}),
	}
	results := []Result{p.checkServing()}
	if p.config = runnerpod.Config(p.pod.Annotations); p.config != nil && e.isOptedIn() {
		results = append(results, p.checkScope(), p.checkCredential(ctx), p.checkScaleSet(), p.checkVersion(),
			p.checkStorage(ctx), p.checkHooksAccess(ctx), p.checkJobPod(ctx))
		results = append(results, p.checkAdmission(ctx)...)
	}
	if !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict == Fail }) && e.isOptedIn() {
		results = append(results, p.checkState())
	}
	results = slices.DeleteFunc(results, func(r Result) bool { return r == Result{} })
	for i := range results {
		results[i].Check = p.Reference() + " " + results[i].Check
	}
	return results
}

func (p poolExamination) checkScope() Result {
	const check = "scope"
	switch {
	case p.isDenied():
		return p.explainDenial()
	case !p.IsSet():
		return skip(check, "the operator has not reported on this pool")
	default:
		return ok(check, "%s is allowed", p.Scope)
	}
}

func (p poolExamination) isDenied() bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonScopeNotAllowed, v1alpha1.ReasonTokenNotAllowed, v1alpha1.ReasonGroupNotAllowed,
		v1alpha1.ReasonLabelNotAllowed, v1alpha1.ReasonInvalidPolicy,
	}, p.Reason)
}

// explainDenial works the operator's verdict out again, to have the cause and the fix apart.
func (p poolExamination) explainDenial() Result {
	check, edit := "policy", fmt.Sprintf("kubectl -n %s edit %s", p.Namespace, p.Reference())
	switch p.Reason {
	case v1alpha1.ReasonScopeNotAllowed:
		check = "scope"
	case v1alpha1.ReasonInvalidPolicy:
		edit = "kubectl edit namespace " + p.Namespace
	default:
	}
	for _, denial := range p.policy().Denials(p.config) {
		if denial.Reason == p.Reason {
			return fail(check, denial.Cause, "%s", cmp.Or(denial.Command, edit))
		}
	}
	return fail(check, p.Message, "%s", edit)
}

func (p poolExamination) storageClasses() (classes []*string) {
	if claim := p.config.WorkVolumeClaimTemplate; claim != nil && p.config.Mode() == v1alpha1.ModeKubernetes {
		classes = append(classes, claim.StorageClassName)
	}
	for _, volume := range p.pod.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			classes = append(classes, volume.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName)
		}
	}
	var claims []corev1.PersistentVolumeClaim
	switch set := p.Object.(type) {
	case *v1alpha1.RunnerSet:
		claims = set.Spec.VolumeClaimTemplates
	case *appsv1.StatefulSet:
		claims = set.Spec.VolumeClaimTemplates
	}
	for i := range claims {
		classes = append(classes, claims[i].Spec.StorageClassName)
	}
	return classes
}

func (p poolExamination) checkStorage(ctx context.Context) Result {
	const check, defaultClass = "storage class", "storageclass.kubernetes.io/is-default-class"
	wanted := p.storageClasses()
	if len(wanted) == 0 {
		return Result{}
	}
	var list storagev1.StorageClassList
	if err := p.cluster.List(ctx, &list); err != nil {
		return unreadable(check, err)
	}
	for _, name := range wanted {
		switch {
		case name == nil && !slices.ContainsFunc(list.Items, func(c storagev1.StorageClass) bool {
			return c.Annotations[defaultClass] == "true"
		}):
			return fail(check, "a claim names no class, and the cluster has no default",
				"kubectl annotate storageclass CLASS %s=true", defaultClass)
		case name != nil && *name != "" && !slices.ContainsFunc(list.Items, func(c storagev1.StorageClass) bool {
			return c.Name == *name
		}):
			return fail(check, "there is no class named "+*name, "kubectl get storageclasses && kubectl -n %s edit %s",
				p.Namespace, p.Reference())
		}
	}
	return ok(check, "every claim has one")
}

// checkAdmission tries one more pod. Pod Security is enforced before quota, and hides it.
func (p poolExamination) checkAdmission(ctx context.Context) []Result {
	const security, quota = "Pod Security", "quota"
	pod := p.pod.DeepCopy()
	pod.Name, pod.GenerateName, pod.ResourceVersion, pod.UID, pod.Spec.NodeName = "", "paddock-doctor-", "", "", ""
	if p.Kind != v1alpha1.KindPod {
		// As in a real pod of the pool, an owner makes team policy no ground for refusal.
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: p.Name, UID: p.Object.GetUID(),
			Controller: new(true),
		}}
	}
	err := p.cluster.Create(ctx, pod, client.DryRunAll)
	admits := ok(security, "the namespace's level admits the pod")
	switch {
	case err == nil:
		return []Result{admits, ok(quota, "there is room for a pod")}
	case strings.Contains(err.Error(), "violates PodSecurity"):
		return []Result{p.explainPodSecurity(security, err.Error())}
	case strings.Contains(err.Error(), "exceeded quota") && len(p.Runners) >= int(p.Desired):
		return []Result{admits, ok(quota, "it is full, but every pod of this pool exists")}
	case strings.Contains(err.Error(), " quota"):
		return []Result{admits, fail(quota, err.Error(), "kubectl -n %s edit resourcequotas", p.Namespace)}
	case mayNotCreate(err):
		return []Result{unreadable(security+" and "+quota, err)}
	default:
		return []Result{fail("pod", err.Error(), "kubectl -n %s edit %s", p.Namespace, p.Reference())}
	}
}

func (p poolExamination) checkVersion() Result {
	if p.Warning == "" {
		return Result{}
	}
	return warn("runner version", "%s", p.Warning)
}

func (p poolExamination) checkState() Result {
	const check = "runners"
	switch {
	case !p.IsSet():
		return fail(check, "the operator has not reported on this pool", "%s", p.lookAtOperator())
	case p.Reason == v1alpha1.ReasonCapped, p.Reason == v1alpha1.ReasonPaced, p.Reason == v1alpha1.ReasonSuspended:
		return warn(check, "%s", p.Message)
	case p.IsReady() && p.Desired == 0:
		return ok(check, "none are asked for")
	case slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonRunnersOnline, v1alpha1.ReasonRollingOut, v1alpha1.ReasonScalingDown,
	}, p.Reason):
		return ok(check, "%s", p.Message)
	default:
		return fail(check, string(p.Reason)+": "+p.Message, "kubectl -n %s describe %s", p.Namespace, p.Reference())
	}
}
