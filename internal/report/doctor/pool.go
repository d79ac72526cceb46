package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/internal/report/inventory"
)

// poolExamination checks one pool.
// Scopes and credentials are known only to the operator, so there it goes by the pool's state.
type poolExamination struct {
	*examination
	inventory.Pool
	pod *corev1.Pod
}

func (e *examination) checkPool(ctx context.Context, pool inventory.Pool) []Result {
	// The operator's defaults are not known here. The pod is only ever a dry run, for which the usual ones will do.
	usual := podtemplate.Defaults{RunnerImage: "summerwind/actions-runner", DockerImage: "docker"}
	p := poolExamination{examination: e, Pool: pool, pod: pool.Adapter.FirstPod(usual)}
	if pool.Adapter.HasSizes {
		return about(p.Reference(), p.checkSizes())
	}
	results := []Result{p.checkServing()}
	if p.Config != nil && e.isOptedIn() {
		results = append(results, p.checkScope(), p.checkCredential(ctx), p.checkScaleSet(), p.checkVersion(),
			p.checkStorage(ctx), p.checkHooksAccess(ctx), p.checkJobPod(ctx), p.checkFollowUp())
		results = append(results, p.checkAdmission(ctx)...)
	}
	if !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict == Fail }) && e.isOptedIn() {
		results = append(results, p.checkState())
	}
	return about(p.Reference(), said(results...)...)
}

// checkSizes tells only of what no size can, since each is examined as a pool of its own.
func (p poolExamination) checkSizes() Result {
	const check = "sizes"
	own := p.Record.State
	if p.Reason == v1alpha1.ReasonNameConflict { // The name that is taken may be its own, and then it has no record.
		own = p.State
	}
	switch {
	case !p.isOptedIn():
		return skip(check, "they are made once the namespace has opted in")
	case !p.IsSet():
		return fail(check, "the operator has not reported on this pool", "%s", p.lookAtOperator())
	case own.Reason == v1alpha1.ReasonClusterUnavailable:
		return fail(check, own.Message, "%s", p.lookAtOperator())
	case own.Reason.NeedsAction():
		return p.failWithEdit(check, string(own.Reason)+": "+own.Message)
	default:
		return ok(check, "each has a RunnerSet of its own")
	}
}

func (p poolExamination) checkScope() Result {
	const check = "scope"
	switch {
	case p.Reason.Is(v1alpha1.Denied):
		return p.explainDenial()
	case !p.IsSet():
		return skip(check, "the operator has not reported on this pool")
	case !p.Reason.Is(v1alpha1.Serving) && p.installation.IsKnown() &&
		p.policy().ScopeDenial(p.Config.Scope(), p.Config.GitHubAPICredentialsFrom.SecretName()) != "":
		return skip(check, "the pool's state does not show whether "+p.Scope+" is allowed")
	default:
		return ok(check, "%s is allowed", p.Scope)
	}
}

// explainDenial works the operator's verdict out again, to have the cause and the fix apart.
func (p poolExamination) explainDenial() Result {
	check, edit := "policy", p.EditCommand()
	switch p.Reason {
	case v1alpha1.ReasonScopeNotAllowed:
		check = "scope"
	case v1alpha1.ReasonScopeShared:
		return fail("scope", p.Message, "paddock doctor -A")
	case v1alpha1.ReasonInvalidPolicy:
		edit = "kubectl edit namespace " + p.Namespace
	default:
	}
	for _, denial := range p.policy().Denials(p.Config) {
		if denial.Reason == p.Reason {
			return fail(check, denial.Cause, "%s", cmp.Or(denial.Command, edit))
		}
	}
	return fail(check, p.Message, "%s", edit)
}

func (p poolExamination) storageClasses() (classes []*string) {
	if claim := p.Config.WorkVolumeClaimTemplate; claim != nil && p.Config.Mode() == v1alpha1.ModeKubernetes {
		classes = append(classes, claim.StorageClassName)
	}
	for _, volume := range p.pod.Spec.Volumes {
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			classes = append(classes, volume.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName)
		}
	}
	for _, claim := range p.Adapter.Claims {
		classes = append(classes, claim.Spec.StorageClassName)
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
		}) && !p.hasVolumeOf(ctx, ""):
			return fail(check, "a claim names no class, and the cluster has no default",
				"kubectl annotate storageclass CLASS %s=true", defaultClass)
		case name != nil && *name != "" && !slices.ContainsFunc(list.Items, func(c storagev1.StorageClass) bool {
			return c.Name == *name
		}) && !p.hasVolumeOf(ctx, *name):
			return fail(check, "there is no class named "+*name, "kubectl get storageclasses; %s", p.EditCommand())
		}
	}
	return ok(check, "every claim has one")
}

// checkAdmission tries one more pod.
func (p poolExamination) checkAdmission(ctx context.Context) []Result {
	const security, quota = "Pod Security", "quota"
	pod := p.pod.DeepCopy()
	pod.Name, pod.GenerateName, pod.ResourceVersion, pod.UID, pod.Spec.NodeName = "", "paddock-doctor-", "", "", ""
	if !p.Adapter.Key().IsLoose() {
		// As in a real pod of the pool, an owner makes team policy no ground for refusal.
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: p.Name, UID: p.Object.GetUID(),
			Controller: new(true),
		}}
	}
	admits := ok(security, "the namespace's level admits the pod")
	switch verdict, err := trial.Create(ctx, p.trials, pod); {
	case verdict == trial.Admitted:
		return []Result{admits, ok(quota, "there is room for a pod")}
	case verdict == trial.Insecure:
		return []Result{p.explainPodSecurity(security, err.Error())}
	case verdict == trial.QuotaFull && len(p.Runners) >= int(p.Desired):
		return []Result{admits, ok(quota, "it is full, but every pod of this pool exists")}
	case verdict == trial.QuotaUncounted:
		return []Result{admits, skip(quota, "it is too new to have been counted")}
	case verdict == trial.QuotaFull, verdict == trial.QuotaUnmet:
		return []Result{admits, p.explainRefusal(quota, verdict, err)}
	case p.Desired == 0 && strings.Contains(err.Error(), p.Namespace+"/"+v1alpha1.ProvidedServiceAccount+":"):
		return []Result{skip(security+" and "+quota, "the pod's account comes with the pool's first runner")}
	case verdict == trial.NoAccess:
		return []Result{unreadable(security+" and "+quota, err)}
	default:
		return []Result{p.explainRefusal("pod", verdict, err)}
	}
}

var missingAccount = regexp.MustCompile(`error looking up service account [\w.-]+/([\w.-]+):`)

// explainRefusal blames the pool's manifest only if nothing else has kept its pod out.
func (p poolExamination) explainRefusal(check string, verdict trial.Verdict, err error) Result {
	switch account := missingAccount.FindStringSubmatch(err.Error()); {
	case verdict == trial.QuotaFull:
		return fail(check, err.Error(), "kubectl -n %s edit resourcequotas", p.Namespace)
	case account != nil && account[1] != v1alpha1.ProvidedServiceAccount:
		return fail(check, err.Error(), "kubectl -n %s create serviceaccount %s", p.Namespace, account[1])
	case account != nil, apierrors.IsInternalError(err) && strings.Contains(err.Error(), v1alpha1.GroupVersion.Group):
		return fail(check, err.Error(), "%s", p.lookAtOperator())
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return p.failWithEdit(check, err.Error())
	default:
		return unreadable(check, err)
	}
}

var privileged = regexp.MustCompile(`privileged \(containers? ("[^)]*")`)

// explainPodSecurity offers to change the pod first. A namespace that admits privileged pods gives its jobs the node.
func (p poolExamination) explainPodSecurity(check, refusal string) Result {
	loosen := "kubectl label --overwrite namespace " + p.Namespace + " pod-security.kubernetes.io/enforce="
	result, containers := p.failWithEdit(check, refusal), privileged.FindStringSubmatch(refusal)
	if containers == nil {
		result.Detail += "; set those fields in the pod's template"
		if strings.Contains(refusal, `"restricted:`) {
			result.Otherwise = loosen + "baseline"
		}
		return result
	}
	result.Otherwise = loosen + "privileged"
	docker := map[v1alpha1.Mode]string{
		v1alpha1.ModeDockerSidecar: v1alpha1.ContainerDocker, v1alpha1.ModeDockerInRunner: v1alpha1.ContainerRunner,
	}[p.Config.Mode()]
	if containers[1] != strconv.Quote(docker) {
		result.Detail += "; the pod's template asks for that, so take it out there"
		return result
	}
	result.Detail += "; only Docker needs that, and containerMode: kubernetes runs container jobs without it"
	result.Fix = p.Command("kubectl", inventory.Edit{
		Field: `"dockerEnabled": false, "dockerdWithinRunnerContainer": false`, IsConfig: true,
	})
	return result
}

// failWithEdit is a failure that a change to the pool's manifest mends.
func (p poolExamination) failWithEdit(check, detail string) Result {
	return fail(check, detail, "%s", p.EditCommand())
}

func (p poolExamination) checkVersion() Result {
	if p.Warning == "" {
		return Result{}
	}
	return warn("runner version", "%s", p.Warning)
}

func (p poolExamination) checkFollowUp() Result {
	if p.Record.Lack == "" {
		return Result{}
	}
	return warn("killed jobs", "%s", p.Record.Lack)
}

func (p poolExamination) checkState() Result {
	const check = "runners"
	switch {
	case !p.IsSet():
		return fail(check, "the operator has not reported on this pool", "%s", p.lookAtOperator())
	case p.Reason == v1alpha1.ReasonStandby:
		return ok(check, "%s", p.Message)
	case p.Reason.Is(v1alpha1.Withheld), p.Reason == v1alpha1.ReasonSlotSetAside:
		return warn(check, "%s", p.Message)
	case p.IsReady() && p.Desired == 0:
		return ok(check, "none are asked for")
	case p.Reason.Is(v1alpha1.Serving):
		return ok(check, "%s", p.Message)
	default:
		return fail(check, string(p.Reason)+": "+p.Message, "%s", p.remedy())
	}
}

// remedy is for a reason that no other check has explained. Its message says what to change.
func (p poolExamination) remedy() string {
	if p.Reason.Is(v1alpha1.BadSpec) {
		return p.EditCommand()
	}
	switch p.Reason {
	case v1alpha1.ReasonRepositoryMoved, v1alpha1.ReasonImagePullFailed, v1alpha1.ReasonRunnerOutdated:
		return p.EditCommand()
	case v1alpha1.ReasonQuotaExceeded:
		return fmt.Sprintf("kubectl -n %s edit resourcequotas", p.Namespace)
	case v1alpha1.ReasonSecretRefused:
		return fmt.Sprintf("kubectl -n %s describe resourcequotas", p.Namespace)
	case v1alpha1.ReasonDisruptionBudget:
		return fmt.Sprintf("kubectl -n %s get poddisruptionbudgets", p.Namespace)
	case v1alpha1.ReasonNotInjected, v1alpha1.ReasonClusterUnavailable:
		return p.lookAtOperator()
	default: // The cause may lie anywhere, and the pool's events tell more.
		return fmt.Sprintf("kubectl -n %s describe %s", p.Namespace, p.Reference())
	}
}
