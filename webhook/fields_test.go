package webhook

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// fieldsOf are the JSON fields of a struct, with those of the structs that it embeds.
func fieldsOf(shape reflect.Type) map[string]reflect.Type {
	for shape.Kind() == reflect.Pointer || shape.Kind() == reflect.Slice || shape.Kind() == reflect.Map {
		shape = shape.Elem()
	}
	fields := map[string]reflect.Type{}
	if shape.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(shape) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				fields[name] = field.Type
			}
		}
	}
	return fields
}

func addFieldNames(shape reflect.Type, names map[string]bool, seen map[reflect.Type]bool) {
	if !seen[shape] {
		seen[shape] = true
		for name, inner := range fieldsOf(shape) {
			names[name] = true
			addFieldNames(inner, names, seen)
		}
	}
}

var (
	subscript = regexp.MustCompile(`\[[^]]*]`)
	fieldPath = regexp.MustCompile(`\b(spec|metadata)(\.\w+)+`)
	camelCase = regexp.MustCompile(`\b[a-z]+[A-Z]\w*`)
	// ofOthers are the words with which a message turns to the operator's settings, or to the team's chart.
	ofOthers = regexp.MustCompile(`(the operator's|the chart value|the chart calls) \S+`)
)

// assertOwnFields fails if a message names a field, or a path, that the object's kind lacks.
func assertOwnFields(t *testing.T, pool *kinds.Pool, message string) {
	t.Helper()
	object, config := reflect.TypeOf(pool.Object), reflect.TypeFor[v1alpha1.RunnerConfig]()
	names, seen := map[string]bool{}, map[reflect.Type]bool{}
	if addFieldNames(object, names, seen); pool.Kind.ConfigIn == kinds.InAnnotation {
		addFieldNames(config, names, seen)
	}
	text := ofOthers.ReplaceAllString(subscript.ReplaceAllString(message, ""), "")
	for _, word := range camelCase.FindAllString(text, -1) {
		assert.True(t, names[word], "a %s has no %s: %s", pool.Kind.Name, word, message)
	}
	for _, path := range fieldPath.FindAllString(text, -1) {
		shape := object
		for name := range strings.SplitSeq(path, ".") {
			if shape = fieldsOf(shape)[name]; name == "annotations" {
				shape = config
			}
			require.NotNil(t, shape, "a %s has no %s: %s", pool.Kind.Name, path, message)
		}
	}
}

func TestAdmissionNamesOnlyFieldsThatTheKindHas(t *testing.T) {
	const (
		scope = "organization: acme, "
		claim = "workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, "
		plain = "containers: [{name: runner}]"
	)
	configs := []string{
		"", "repository: acme/app, enterprise: big, group: web, labels: ['a,b', '']", "repository: 'https://github.com/a/b'",
		scope + "workDir: w, imageFlavor: x, containerMode: K, dockerMTU: 1, dockerDaemon: x, volumeSizeLimit: 0, " + claim,
		scope + "registration: JIT, ephemeral: false, imageFlavor: SelfRegistering, scaleSetName: a", scope + "registration: ScaleSet",
		scope + "containerMode: kubernetes, dockerEnabled: true, image: mine, githubAPICredentialsFrom: {secretRef: {name: a}}",
		scope + "containerMode: kubernetes, image: ghcr.io/actions/actions-runner, workDir: /w, jobPodTemplate: {nodeSelector: {a: b}}, " + claim,
		scope + "dockerdWithinRunnerContainer: true, dockerVarRunVolumeSizeLimit: 1Mi", scope + "dockerEnabled: false, dockerMTU: 1400", scope,
	}
	pods := []string{
		plain, plain + ", nodeSelector: {kubernetes.io/os: windows}, securityContext: {runAsNonRoot: true}",
		plain + ", volumes: [{name: work, hostPath: {path: /w}}], ephemeralContainers: [{name: debug}]",
		`containers: [{name: runner, env: [{name: RUNNER_NAME}, {name: RUNNER_GROUP}, {name: GITHUB_URL}, {name: DOCKER_HOST}],
			volumeMounts: [{name: disk, mountPath: /var/lib/docker}, {name: disk, mountPath: /runner/_work}]},
			{name: docker, image: 'docker:dind', securityContext: {runAsUser: 5}}], volumes: [{name: disk, hostPath: {path: /d}}]`,
	}
	annotated := func(config, pod string) string {
		return fmt.Sprintf(`metadata: {name: ci, labels: {%s: "true"}, annotations: {%s: %q}}, spec: {%s}`,
			v1alpha1.LabelRunner, v1alpha1.AnnotationConfig, "{"+config+"}", pod)
	}
	manifests := map[string][]string{}
	for _, pod := range pods {
		for _, config := range configs {
			flat := "spec: {" + pod + ", " + config + "}"
			for kind, manifest := range map[string]string{
				"Pod": annotated(config, pod), "StatefulSet": "spec: {template: {" + annotated(config, pod) + "}}",
				"Runner": flat, "RunnerReplicaSet": "spec: {template: {" + flat + "}}", "RunnerDeployment": "spec: {template: {" + flat + "}}",
				"RunnerSet": "spec: {template: {spec: {" + pod + "}}, " + config + "}",
			} {
				manifests[kind] = append(manifests[kind], manifest)
			}
		}
		const access = "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, "
		for _, fields := range []string{"vaultConfig: {}", access + "runnerGroup: web, runnerScaleSetLabels: [gpu, ''], minRunners: 9", access + "runnerScaleSetName: 'a,b'"} {
			manifests["AutoscalingRunnerSet"] = append(manifests["AutoscalingRunnerSet"], "spec: {template: {spec: {nodeName: a, "+pod+"}}, "+fields+"}")
		}
	}
	lenient := v1alpha1.Policy{AllowedScopes: v1alpha1.AllScopes(), ProvideServiceAccount: true, DefaultImage: "summerwind/actions-runner"}
	strict := v1alpha1.Policy{AllowedGroups: v1alpha1.Patterns{"x"}, AllowedLabels: v1alpha1.Patterns{"x"}, MaxRunners: new(0)}
	a := admissionOver(nil, nil)
	a.DryRuns = interceptor.NewClient(fake.NewClientBuilder().Build(), interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return apierrors.NewForbidden(corev1.Resource("pods"), "ci-0", errors.New(`violates PodSecurity: privileged (container "docker")`))
		},
	})
	for _, kind := range kinds.All() {
		messages, pool := map[string]bool{}, (*kinds.Pool)(nil)
		for _, manifest := range manifests[kind.Name] {
			object := kind.New()
			require.NoError(t, yaml.Unmarshal([]byte("{"+manifest+"}"), object), manifest)
			object.SetName("ci")
			pool = kinds.Of(object)
			for _, rules := range []v1alpha1.Policy{lenient, strict} {
				findings := Validate(object, rules)
				for _, refusal := range findings.Refusals() {
					messages[refusal.Error()] = true
				}
				if len(findings.Refusals()) == 0 {
					findings.Warnings = append(findings.Warnings, a.tryFirstPods(t.Context(), pool)...)
				}
				for _, warning := range findings.Warnings {
					messages[warning] = true
				}
			}
		}
		assert.Greater(t, len(messages), 10, kind.Name)
		for message := range messages {
			assertOwnFields(t, pool, message)
		}
	}
}
