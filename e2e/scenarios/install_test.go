package scenarios

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/model/policy"
)

// byName makes two renderings comparable: the order of objects and of flags does not matter.
func byName(t *testing.T, objects []*unstructured.Unstructured) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, object := range objects {
		if strings.HasPrefix(object.GetKind(), "ValidatingAdmissionPolicy") || object.GetKind() == "FlowSchema" {
			object.SetNamespace("") // Kustomize does not know that these have none, and the API server ignores it.
		}
		text, err := yaml.Marshal(object.Object)
		require.NoError(t, err)
		if object.GetKind() == "Deployment" {
			text = []byte(strings.Join(slices.Sorted(strings.Lines(string(text))), ""))
		}
		if object.GetKind() != "Namespace" { // Helm makes that itself.
			texts[object.GetKind()+"/"+object.GetName()] = string(text)
		}
	}
	return texts
}

func TestChartKustomizeAndInstallFileAgree(t *testing.T) {
	onCluster(t)
	decode := func(text []byte, err error) map[string]string {
		require.NoError(t, err)
		objects, err := harness.Decode(text)
		require.NoError(t, err)
		return byName(t, objects)
	}
	chart := func(namespace string, values ...string) map[string]string {
		objects, err := harness.RenderChart(t.Context(), "paddock", namespace, values...)
		require.NoError(t, err)
		return byName(t, objects)
	}
	plain := chart("paddock-system")
	assert.Equal(t, plain, decode(os.ReadFile(filepath.Join(tools.Root(), "manifests/install.yaml"))))
	assert.Equal(t, plain, decode(tools.Output(t.Context(), "kubectl", "kustomize", "manifests/base")))

	overlay := t.TempDir()
	manifests, err := filepath.Rel(overlay, filepath.Join(tools.Root(), "manifests"))
	require.NoError(t, err)
	kustomization, all := "resources: ["+manifests+"/base]\ncomponents:\n- "+manifests+"/components/scopes-policy\n", []string{}
	for _, component := range harness.Components() {
		kustomization, all = kustomization+"- "+manifests+"/components/"+component.Name+"\n", append(all, component.Values...)
	}
	for namespace, line := range map[string]string{"paddock-system": "", "ci-system": "namespace: ci-system"} {
		require.NoError(t, os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization+line), 0o600))
		assert.Equal(t, chart(namespace, all...), decode(tools.Output(t.Context(), "kubectl", "kustomize", overlay)))
	}
	assert.Contains(t, plain, "ValidatingAdmissionPolicyBinding/paddock-allowed-scopes")
	for _, kind := range []string{"Mutating", "Validating"} {
		assert.Contains(t, plain[kind+"WebhookConfiguration/paddock"], `admissions.enforcer/disabled: "true"`, "AKS leaves it alone")
	}
}

func TestInstallFileAppliesTwice(t *testing.T) {
	aloneOnCluster(t) // Its webhooks, which nothing serves here, apply to namespaces without a label.
	tm := &team{T: t, Installation: &harness.Installation{World: world}, ctx: t.Context(), namespace: "paddock-system", shared: &shared{}}
	needCertManager(t)
	assert.NotContains(t, tm.kubectl("apply", "-f", "manifests/install.yaml"), "Warning", "its pods pass the restricted level")
	defer tm.kubectl("delete", "-f", "manifests/base/operator.yaml", "--wait=false")
	tm.kubectl("apply", "-f", "manifests/install.yaml")
	tm.kubectl("wait", "--for=condition=Ready", "certificates", "--all", "--timeout=90s")

	var pods corev1.PodList
	untilEqual(tm, "the nodes of the replicas", []string{"node-a", "node-b"}, func() (nodes []string) {
		tm.list(&pods)
		for _, pod := range pods.Items {
			nodes = append(nodes, pod.Spec.NodeName)
		}
		return slices.Sorted(slices.Values(nodes))
	})
	assert.EqualValues(t, 10250, pods.Items[0].Spec.Containers[0].Ports[0].ContainerPort)

	for role, mayCreate := range map[string]string{"view": "no", "edit": "yes"} {
		tm.kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
		untilEqual(tm, "what "+role+" may", "yes\n"+mayCreate+"\n", func() string {
			list, _ := tm.tryKubectl("auth", "can-i", "list", "runnersets", "--as="+role)
			create, _ := tm.tryKubectl("auth", "can-i", "create", "runnersets", "--as="+role)
			return list + create
		})
	}
	for _, denied := range []string{"create pods --subresource=exec", "create rolebindings", "update namespaces"} {
		answer, _ := tm.tryKubectl(strings.Fields("auth can-i --as=system:serviceaccount:paddock-system:paddock " + denied)...)
		assert.True(t, strings.HasSuffix(answer, "no\n"), denied)
	}
}

func find[T any](t *testing.T, objects []*unstructured.Unstructured, kind string) (found []T) {
	t.Helper()
	for _, object := range objects {
		if object.GetKind() == kind {
			var typed T
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
			found = append(found, typed)
		}
	}
	return found
}

func TestTheCacheAcceptsTheIssuerOfItsGitHub(t *testing.T) {
	for server, issuer := range map[string]string{
		"": "https://token.actions.githubusercontent.com", "https://git.example/api/v3/": "https://git.example/_services/token",
		"https://api.acme.ghe.com/": "https://token.actions.acme.ghe.com",
	} {
		objects, err := harness.RenderChart(t.Context(), "ci", "ops", "cache.enabled=true", "githubEnterpriseServerURL="+server)
		require.NoError(t, err)
		assert.Contains(t, toJSON(objects), `"--issuer=`+issuer+`"`)
	}
}

func TestChartValuesArrive(t *testing.T) {
	onCluster(t)
	objects, err := harness.RenderChart(t.Context(), "ci", "ops",
		"image.repository=registry.example/paddock", "image.tag=v9", "extraArgs={--start-deadline=20m}", "env.HTTPS_PROXY=http://proxy:3128",
		"resources.limits.memory=1Gi", "podSecurityContext.fsGroup=7", "securityContext.runAsUser=8", `serviceAccount.annotations.eks\.amazonaws\.com/role-arn=arn`,
		"tolerations[0].key=ops", "nodeSelector.pool=ops", "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey=zone",
		"priorityClassName=critical", "hostNetwork=true", "additionalVolumes[0].name=ca", "additionalVolumeMounts[0].name=ca", "additionalVolumeMounts[0].mountPath=/ca",
		"authSecret.create=true", "authSecret.github_app_id=12345678", "clusterDomain=corp.local", "optInValue=blue", "image.actionsRunnerImagePullSecrets[0].name=pull",
		"prices.cpu=0.04", `prices.nvidia\.com/gpu=2`, "sizes.large.price=0.2", "sizes.medium.price=0", "sizes.small=null")
	require.NoError(t, err)

	pod := find[appsv1.Deployment](t, objects, "Deployment")[0].Spec.Template.Spec
	operator := pod.Containers[0]
	assert.Equal(t, "registry.example/paddock:v9", operator.Image)
	assert.Subset(t, operator.Args, []string{"--start-deadline=20m", "--opt-in-value=blue", "--port=9443", "--runner-image-pull-secret=pull"})
	assert.Subset(t, operator.Args, []string{"--prices=cpu=0.04,nvidia.com/gpu=2", `--sizes={"large":{"price":0.2},"medium":{"price":0},"small":null}`})
	assert.Equal(t, "http://proxy:3128", envOf(&operator, "HTTPS_PROXY").Value)
	assert.Equal(t, "1Gi", operator.Resources.Limits.Memory().String())
	assert.Equal(t, []int64{7, 8}, []int64{*pod.SecurityContext.FSGroup, *operator.SecurityContext.RunAsUser})
	assert.Equal(t, []string{"ops", "ops", "critical", "ClusterFirstWithHostNet", "ca", "/ca"},
		[]string{pod.Tolerations[0].Key, pod.NodeSelector["pool"], pod.PriorityClassName, string(pod.DNSPolicy), pod.Volumes[1].Name, operator.VolumeMounts[1].MountPath})
	assert.True(t, pod.HostNetwork)
	assert.NotNil(t, pod.Affinity.PodAntiAffinity)
	assert.Equal(t, "arn", find[corev1.ServiceAccount](t, objects, "ServiceAccount")[0].Annotations["eks.amazonaws.com/role-arn"])
	assert.Equal(t, "12345678", string(find[corev1.Secret](t, objects, "Secret")[0].Data["github_app_id"]))
	assert.Contains(t, toJSON(objects), "ci-paddock.ops.svc.corp.local")

	for value, says := range map[string]string{
		"sizes.large.price=$2": "price", "prices.cpu=-0.5": "prices",
		"tolerations=none": "tolerations", "replicas=3": "replicas", "enableLeaderElection=false": "needs enableLeaderElection",
		"admissionWebHooks.existingSecret=tls":                                       "needs admissionWebHooks.caBundle",
		"image.repository=summerwind/actions-runner-controller":                      "is ARC's image",
		"image.repository=mirror.corp:5000/hub/summerwind-actions-runner-controller": "is ARC's image",
		"image.repository=ghcr.io/actions/gha-runner-scale-set-controller":           "is ARC's image",
	} {
		_, err := harness.RenderChart(t.Context(), "ci", "ops", value)
		assert.ErrorContains(t, err, says)
	}
}

func TestInstallationLimitedToNamespacesNeedsOnlyRoles(t *testing.T) {
	onCluster(t)
	name := newNamespaceName()
	_, err := world.Kubectl(t.Context(), "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+", labels: {"+v1alpha1.LabelOptIn+": soon}}}", "apply", "-f", "-")
	require.NoError(t, err)
	tm := install(t, withReceiver(values("scope.namespaces={"+name+"}", "metrics.secure=false", provideAccount)))
	tm.GitHub.SetHook(tm.Hook)
	tm.startReplica()
	tm.namespace = name
	require.NoError(t, tm.AddTeam(tm.ctx, name, allowedScopes))
	t.Cleanup(func() { tm.closeNamespace(name) })
	tm.add(pool{config: kubernetesMode}).autoscale(0, 1, followJobs)
	tm.run(1)

	var bindings rbacv1.ClusterRoleBindingList
	require.NoError(t, tm.Client.List(tm.ctx, &bindings, client.MatchingLabels{"app.kubernetes.io/instance": tm.Name}))
	require.Len(t, bindings.Items, 1)
	var role rbacv1.ClusterRole
	require.NoError(t, tm.Client.Get(tm.ctx, client.ObjectKey{Name: bindings.Items[0].RoleRef.Name}, &role))
	for _, rule := range role.Rules {
		assert.Subset(t, []string{"get", "list", "watch"}, rule.Verbs)
		assert.Subset(t, []string{"namespaces", "nodes"}, rule.Resources)
	}
}

func TestPolicyReservesAllowedScopesToAdministrators(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.kubectl("create", "role", "own", "--verb=get,patch", "--resource=namespaces")
	tm.kubectl("create", "rolebinding", "own", "--role=own", "--user=developer")
	annotate := func(annotation string) error {
		_, err := tm.tryKubectl("annotate", "--overwrite", "--dry-run=server", "--as=developer", "namespace", tm.namespace, annotation)
		return err
	}
	tm.until(func() error { return annotate("anything=else") })
	untilRefused := func(key, change string) {
		tm.untilTrue(key+change+" is refused", func() bool {
			return strings.Contains(fmt.Sprint(annotate(key+change)), "only an administrator may change the annotation "+key)
		})
	}
	for _, key := range append(policy.Annotations(), v1alpha1.AnnotationARCStoppedAt) {
		untilRefused(key, "=2")
		tm.setPolicy(path.Base(key) + "=1")
		untilRefused(key, "-")
	}
	tm.allowScopes("other")
	tm.kubectl("create", "clusterrolebinding", tm.Name+"-onboarding", "--clusterrole="+tm.Name+"-allow-scopes", "--user="+tm.Name)
	tm.kubectl("create", "rolebinding", "onboarding", "--role=own", "--user="+tm.Name)
	defer tm.kubectl("delete", "clusterrolebinding", tm.Name+"-onboarding")
	tm.until(func() error {
		_, err := tm.tryKubectl("annotate", "--overwrite", "--as="+tm.Name, "namespace", tm.namespace, v1alpha1.AnnotationAllowedScopes+"=acme")
		return err
	})
}

func TestATeamOptsInByItselfUnlessThatGrantsScopes(t *testing.T) {
	onCluster(t)
	plain, generous := install(t, harness.Options{}), install(t, values("defaultAllowedScopes={acme}"))
	tm, user := plain, "--as="+plain.Name
	tm.namespace = newNamespaceName()
	tm.kubectl("create", "namespace", tm.namespace)
	tm.kubectl("create", "clusterrole", tm.namespace, "--verb=get,patch,create", "--resource=namespaces")
	tm.kubectl("create", "clusterrolebinding", tm.namespace, "--clusterrole="+tm.namespace, "--user="+plain.Name)
	defer tm.kubectl("delete", "clusterrole,clusterrolebinding", tm.namespace)
	label := func(change string) error {
		_, err := tm.tryKubectl("label", "--overwrite", "--dry-run=server", user, "namespace", tm.namespace, change)
		return err
	}
	const refusal = "only an administrator may set the label " + v1alpha1.LabelOptIn
	tm.untilTrue("opting in is refused", func() bool {
		return strings.Contains(fmt.Sprint(label(v1alpha1.LabelOptIn+"="+generous.OptIn)), refusal)
	})
	_, err := tm.Kubectl(tm.ctx, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: new, labels: {%s: %s}}}",
		v1alpha1.LabelOptIn, generous.OptIn), "create", "--dry-run=server", user, "-f", "-")
	assert.ErrorContains(t, err, refusal)
	assert.NoError(t, label(v1alpha1.LabelOptIn+"="+plain.OptIn))

	tm.kubectl("label", "namespace", tm.namespace, v1alpha1.LabelOptIn+"="+generous.OptIn)
	defer tm.kubectl("label", "namespace", tm.namespace, v1alpha1.LabelOptIn+"-")
	assert.NoError(t, label("anything=else"))
	assert.NoError(t, label(v1alpha1.LabelOptIn+"-"))
}
