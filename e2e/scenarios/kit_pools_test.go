package scenarios

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/report/inventory"
)

const (
	runnerSet      = v1alpha1.KindRunnerSet
	statefulSet    = v1alpha1.KindStatefulSet
	deployment     = v1alpha1.KindRunnerDeployment
	replicaSet     = v1alpha1.KindRunnerReplicaSet
	autoscalingSet = v1alpha1.KindAutoscalingRunnerSet

	kubernetesMode = "containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	// oldHooks is kubernetes mode with hooks 0.7. The default image has 0.8.
	oldHooks      = kubernetesMode + ", image: 'ghcr.io/actions/actions-runner:2.336.0'"
	jit           = "registration: JIT"
	inSet         = "registration: ScaleSet"
	ownCredential = "githubAPICredentialsFrom: {secretRef: {name: github}}"
)

// forKinds runs a scenario for each kind of pool, all three by default.
func forKinds(t *testing.T, where place, scenario func(t *testing.T, kind string), kinds ...string) {
	t.Helper()
	t.Parallel()
	if len(kinds) == 0 {
		kinds = []string{runnerSet, statefulSet, deployment}
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { where(t, func(t *testing.T) { scenario(t, kind) }) })
	}
}

// pool is the same runners written as any of the kinds. Its text fields are YAML in flow style.
type pool struct {
	tm         *team
	kind, name string
	replicas   int
	// scope defaults to the repository acme/app.
	scope, config string
	// pod has pod fields, and spec those of the object itself.
	pod, spec string
}

// autoscalingManifest has the replicas as its spare runners, and also as its maximum unless the config has one.
// Its scope is a URL, and its credential the team's Secret named github.
func (p *pool) autoscalingManifest() string {
	most, containers := fmt.Sprint("maxRunners: ", p.replicas), "containers: ["+chartRunner("")+"]"
	if strings.Contains(p.config, "maxRunners") {
		most = ""
	}
	if strings.Contains(p.pod, "containers:") {
		containers = ""
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", githubv1alpha1.GroupVersion, p.kind, p.name,
		flow(fmt.Sprintf("githubConfigUrl: %q, githubConfigSecret: github, minRunners: %d", cmp.Or(p.scope, p.tm.GitHubURL+"/acme/app"), p.replicas),
			most, p.config, "template: {spec: "+flow(p.pod, containers)+"}"))
}

// chartRunner is the runner container as the chart gha-runner-scale-set has it.
func chartRunner(fields string) string {
	return flow("name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh]", fields)
}

// hasAutoscaling leaves the replicas out of the manifest. They are then only the count that untilSettled waits for.
func (p *pool) hasAutoscaling() bool { return strings.Contains(p.spec, "autoscaling:") }

func (p *pool) manifest() string {
	if p.kind == autoscalingSet {
		return p.autoscalingManifest()
	}
	config := flow(cmp.Or(p.scope, "repository: acme/app"), p.config)
	config, replicas := config[1:len(config)-1], fmt.Sprint("replicas: ", p.replicas)
	if p.hasAutoscaling() {
		replicas = ""
	}
	apiVersion, spec := v1alpha1.GroupVersion.String(), ""
	switch p.kind {
	case runnerSet:
		template := ""
		if p.pod != "" {
			template = "template: {spec: " + flow(p.pod) + "}"
		}
		spec = flow(replicas, config, p.spec, template)
	case statefulSet:
		containers := "containers: [{name: runner, image: summerwind/actions-runner}]"
		if strings.Contains(p.config, jit) {
			containers = "containers: [{name: runner, image: ghcr.io/actions/actions-runner}]"
		}
		if strings.Contains(p.pod, "containers:") {
			containers = ""
		}
		apiVersion, spec = "apps/v1", flow(replicas, "podManagementPolicy: Parallel", "selector: {matchLabels: {app: "+p.name+"}}", p.spec,
			fmt.Sprintf(`template: {metadata: {labels: {app: %s, %s: "true"}, annotations: {%s: %q}}, spec: %s}`,
				p.name, v1alpha1.LabelRunner, v1alpha1.AnnotationConfig, "{"+config+"}", flow(p.pod, containers)))
	default:
		spec = flow(replicas, p.spec, "template: {spec: "+flow(config, p.pod)+"}")
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", apiVersion, p.kind, p.name, spec)
}

// add creates a pool, by default a RunnerSet named ci.
func (tm *team) add(p pool) *pool {
	tm.Helper()
	p.tm, p.kind, p.name = tm, cmp.Or(p.kind, runnerSet), cmp.Or(p.name, "ci")
	p.apply()
	return &p
}

// up creates a pool and waits until all its runners are online.
func (tm *team) up(p pool) *pool {
	tm.Helper()
	created := tm.add(p)
	created.untilSettled()
	return created
}

func (p *pool) object() *unstructured.Unstructured {
	objects, err := harness.Decode([]byte(p.manifest()))
	require.NoError(p.tm, err)
	objects[0].SetNamespace(p.tm.namespace)
	return objects[0]
}

func (p *pool) tryApply() error {
	return p.tm.Client.Apply(p.tm.ctx, client.ApplyConfigurationFromUnstructured(p.object()), client.FieldOwner("test"), client.ForceOwnership)
}

func (p *pool) apply() {
	p.tm.Helper()
	require.NoError(p.tm, p.tryApply())
}

func (p *pool) reconfigure(config string) {
	p.tm.Helper()
	p.config = config
	p.apply()
}

// scale goes through the scale subresource.
func (p *pool) scale(replicas int) {
	p.tm.Helper()
	p.replicas = replicas
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	require.NoError(p.tm, p.tm.Client.SubResource("scale").Patch(p.tm.ctx, p.object(), patch))
}

func (p *pool) reference() string { return strings.ToLower(p.kind) + "/" + p.name }

func (p *pool) delete() {
	p.tm.Helper()
	require.NoError(p.tm, p.tm.Client.Delete(p.tm.ctx, p.object()))
}

func (p *pool) read() (*unstructured.Unstructured, error) {
	object := p.object()
	return object, p.tm.Client.Get(p.tm.ctx, p.tm.key(p.name), object)
}

func (p *pool) status() (status v1alpha1.PoolStatus) {
	if object, err := p.read(); err == nil {
		fields, _, _ := unstructured.NestedMap(object.Object, "status")
		require.NoError(p.tm, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status))
	}
	return status
}

// state is the Ready condition of the current generation, or for a StatefulSet what its record says.
func (p *pool) state() condition.State {
	if p.kind != statefulSet {
		object, _ := p.read()
		return condition.Get(p.status().Conditions, object.GetGeneration())
	}
	pools, _ := inventory.Read(p.tm.ctx, p.tm.Client, p.tm.namespace)
	for _, found := range pools {
		if found.Name == p.name {
			return found.State
		}
	}
	return condition.State{}
}

// untilReason waits for a reason, which a StatefulSet gives as an event, and returns its message.
func (p *pool) untilReason(reason v1alpha1.Reason) (message string) {
	p.tm.Helper()
	if p.kind == statefulSet && reason != v1alpha1.ReasonRunnersOnline {
		return p.tm.untilEvent(reason)
	}
	p.tm.until(func() error {
		state := p.state()
		if message = state.Message; state.Reason != reason {
			return fmt.Errorf("%s: want reason %s, got %v", p.reference(), reason, state)
		}
		return nil
	})
	return message
}

// untilSays waits for a reason with a message that matches. A failure's cause can come later than the failure.
func (p *pool) untilSays(reason v1alpha1.Reason, pattern string) {
	p.tm.Helper()
	p.tm.until(func() error {
		if state := p.state(); state.Reason != reason || !regexp.MustCompile(pattern).MatchString(state.Message) {
			return fmt.Errorf("%s: want %s with %s, got %v", p.reference(), reason, pattern, state)
		}
		return nil
	})
}

// podNames are the pool's ungated pods, in order of name.
func (p *pool) podNames() (names []string) {
	for _, pod := range p.tm.ungated() {
		if strings.HasPrefix(pod.Name, p.name+"-") {
			names = append(names, pod.Name)
		}
	}
	return names
}

// untilSettled waits until the pool is Ready, with exactly its count of pods, all online.
func (p *pool) untilSettled() {
	p.tm.Helper()
	untilEqual(p.tm, p.reference()+": state, pods and runners online", []any{v1alpha1.ReasonRunnersOnline, p.replicas, p.replicas}, func() []any {
		online := 0
		for _, runner := range p.tm.online("") {
			if strings.HasPrefix(runner.Name, p.name+"-") {
				online++
			}
		}
		return []any{p.state().Reason, len(p.podNames()), online}
	})
}
