package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

const (
	poolName  = "namespace: team, name: ci, uid: u"
	ownSecret = "organization: acme, githubAPICredentialsFrom: {secretRef: {name: github}}"
	annotated = "labels: {actions.summerwind.dev/runner: 'true'}, annotations: {actions.summerwind.dev/runner-config: '{" + ownSecret + "}'}"
	withHooks = "containers: [{name: runner, env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: a}, {name: ACTIONS_RUNNER_POD_NAME, value: a}]}]"

	current = "actions.summerwind.dev/default-docker-daemon: Rootless, actions.summerwind.dev/scale-sets: 'true'"

	refusedDocker = `violates PodSecurity "baseline:latest": privileged (container "docker" must not set securityContext.privileged=true)`
	keepsACopy    = `^kubectl -n team get secret github -o .*generateName.* \| kubectl -n team create -f - && `
)

var manifests = map[string]string{
	"RunnerSet":        "{metadata: {" + poolName + "}, spec: {" + ownSecret + "}}",
	"StatefulSet":      "{metadata: {" + poolName + "}, spec: {template: {metadata: {" + annotated + "}}}}",
	"RunnerDeployment": "{metadata: {" + poolName + "}, spec: {template: {spec: {" + ownSecret + "}}}}",
	"RunnerReplicaSet": "{metadata: {" + poolName + "}, spec: {template: {spec: {" + ownSecret + "}}}}",
	"Runner":           "{metadata: {" + poolName + "}, spec: {" + ownSecret + "}}",
	"Pod":              "{metadata: {" + poolName + ", " + annotated + "}}",
	"AutoscalingRunnerSet": "{metadata: {" + poolName + "}, status: {conditions: [{type: Ready}]}, spec: {githubConfigUrl: 'https://github.com/acme', " +
		"githubConfigSecret: github, template: {spec: {" + withHooks + "}}}}",
}

func secretWith(namespace, name string, keys ...string) string {
	data := ""
	for _, key := range keys {
		data += key + ": YQ==, "
	}
	return fmt.Sprintf("apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, data: {%s}", namespace, name, data)
}

// examinationOf is that of the namespace team, whose API server gives that answer to each pod.
func examinationOf(t *testing.T, answer error, objects ...string) *examination {
	t.Helper()
	cluster := clusterOf(t, append(objects, webhooks(current), teamWith("team", "acme"),
		operatorWith(`"--allowed-github-hosts=github.com,*.ghe.com"`))...)
	e := &examination{namespace: &corev1.Namespace{}, cluster: cluster, trials: interceptor.NewClient(cluster.(client.WithWatch), interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			if _, isPod := object.(*corev1.Pod); isPod {
				return answer
			}
			return nil
		},
	})}
	require.NoError(t, cluster.Get(t.Context(), client.ObjectKey{Name: "team"}, e.namespace))
	e.findInstallation(t.Context())
	return e
}

func forbidden(text string) error {
	return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(text))
}

func poolIn(t *testing.T, kind *kinds.Kind, state condition.State) inventory.Pool {
	t.Helper()
	object := kind.New()
	require.NoError(t, yaml.Unmarshal([]byte(manifests[kind.Name]), object))
	pool, isPool := inventory.PoolOf(object)
	require.True(t, isPool, kind.Name)
	pool.State = state
	return pool
}

func failuresIn(results []Result) []Result {
	return slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Verdict != Fail })
}

func everyReason(t *testing.T) (reasons []v1alpha1.Reason) {
	t.Helper()
	source, err := os.ReadFile("../../../api/v1alpha1/reasons.go")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1) {
		reasons = append(reasons, v1alpha1.Reason(match[1]))
	}
	require.Greater(t, len(reasons), 40)
	return reasons
}

var (
	destroys    = regexp.MustCompile(`\bdelete\b|\breplace\b|: null|apply -f -`)
	writesPool  = regexp.MustCompile(`patch \w+/ci --type=merge -p '(.*?)'`)
	runnerField = regexp.MustCompile(`\b(containerMode|jobPodTemplate|githubAPICredentialsFrom|imageFlavor|dockerEnabled|scaleSetName)\b|correct (group|organization)`)
)

// assertFits holds a pool's results to what goes for all advice.
func assertFits(t *testing.T, kind *kinds.Kind, results []Result) {
	t.Helper()
	for _, r := range failuresIn(results) {
		assert.NotEmpty(t, r.Fix, r)
		for _, command := range []string{r.Fix, r.Otherwise} {
			assert.NotRegexp(t, destroys, command)
			assert.NotContains(t, command, "edit pod/", "a pod cannot be changed")
			if strings.Contains(command, "patch secret") {
				assert.Regexp(t, keepsACopy, command)
			}
			if patch := writesPool.FindStringSubmatch(command); patch != nil {
				unknown, err := v1alpha1.UnmarshalStrict([]byte(patch[1]), kind.New())
				assert.NoError(t, errors.Join(append(unknown, err)...), command)
			}
		}
		if kind.ConfigIn == kinds.Nowhere {
			assert.NotRegexp(t, runnerField, r.Detail+r.Fix+r.Otherwise)
		}
	}
}

func TestEveryFixFitsItsKindAndDestroysNothing(t *testing.T) {
	answered := []v1alpha1.Reason{v1alpha1.ReasonSessionConflict, v1alpha1.ReasonStandby, v1alpha1.ReasonScaleSetTaken, v1alpha1.ReasonStatisticsStuck}
	for _, refusal := range []error{nil, forbidden(refusedDocker), forbidden("no PriorityClass")} {
		e := examinationOf(t, refusal, secretWith("team", "github", "github_token"))
		for _, kind := range kinds.All() {
			pool := poolIn(t, kind, condition.State{})
			pool.Desired, pool.Runners = 1, []inventory.Runner{{Pod: "ci-0"}}
			for _, reason := range everyReason(t) {
				pool.State = condition.New(reason, "so it says")
				results := e.checkPool(t.Context(), pool)
				assertFits(t, kind, results)
				assert.False(t, reason.NeedsAction() && len(failuresIn(results)) == 0, "%s passes with %s", kind.Name, reason)
				for _, r := range results {
					assert.NotContains(t, r.Fix, " secret ", "nothing in %s speaks against the credential", reason)
					if strings.HasSuffix(r.Check, " credential") && r.Verdict == OK {
						assert.True(t, reason.Is(v1alpha1.Serving) || slices.Contains(answered, reason), "%s is no word of GitHub's", reason)
					}
				}
			}
		}
	}
}

func TestEachCauseOfARefusalHasItsOwnFix(t *testing.T) {
	const (
		refused, invalid = v1alpha1.ReasonGitHubRefused, v1alpha1.ReasonCredentialInvalid
		edit, atGitHub   = `kubectl -n team edit \w+/ci$|manifest of pod/ci`, `^# at GitHub, `
		unusable         = "Secret team/github is not a usable GitHub credential: "
	)
	token, app := []string{"github_token"}, []string{"github_app_id", "github_app_private_key"}
	for _, c := range []struct {
		reason     v1alpha1.Reason
		message    string
		keys       []string
		check, fix string
	}{
		{refused, `there is no runner group named "missing"`, app, "runner group", edit},
		{refused, "GitHub answered 404: Not Found", token, "credential", atGitHub},
		{refused, "GitHub answered 403: Must have admin rights", app, "credential", atGitHub},
		{refused, "the GitHub App is not installed on acme", app, "credential", atGitHub},
		{refused, "GitHub answered 422: Validation Failed", token, "runners", `describe \w+/ci$`},
		{refused, "GitHub answered 401: Bad credentials", token, "credential", keepsACopy + ".*github_token=TOKEN"},
		{refused, "GitHub answered 401: Bad credentials", app, "credential", keepsACopy + ".*github_app_private_key=KEY.pem"},
		{refused, "GitHub answered 401: Bad credentials", []string{"github_token", "github_basicauth_username", "github_basicauth_password"}, "credential", "password=PASSWORD"},
		{invalid, "Secret team/github does not exist", nil, "credential", `^kubectl -n team create secret generic github \S+$`},
		{invalid, unusable + "it has neither github_token nor github_app_id", []string{"token"}, "credential", "github_token=TOKEN"},
		{invalid, unusable + "github_app_private_key must be the App's RSA key", app, "credential", "github_app_private_key=KEY.pem"},
		{invalid, unusable + "github_enterprise_url must be a URL", token, "credential", "from-literal=github_enterprise_url=VALUE --dry-run"},
		{invalid, "a GitHub App without an installation id serves only organizations and repositories", app, "credential", "^# .*classic token"},
		{invalid, unusable + "it names https://git.test; an administrator must add that", token, "host", `'allowedGitHubHosts=\{github.com,\*.ghe.com,git.test\}'$`},
		{invalid, "the proxy cannot be used: it names http://proxy.test:3128; an administrator", token, "host", `,http://proxy.test:3128\}'$`},
		{invalid, "githubServerTLS: the key ca of ConfigMap ca holds no certificate", token, "route", edit},
		{invalid, `the proxy's credentialSecretRef cannot be used: secrets "proxy" not found`, token, "route", edit},
	} {
		var secrets []string
		if c.keys != nil {
			secrets = append(secrets, secretWith("team", "github", c.keys...))
		}
		e := examinationOf(t, nil, secrets...)
		for _, kind := range kinds.All() {
			pool := poolIn(t, kind, condition.New(c.reason, "%s", c.message))
			failures := failuresIn(e.checkPool(t.Context(), pool))
			if assertFits(t, kind, failures); assert.Len(t, failures, 1, c.message) {
				assert.Equal(t, pool.Reference()+" "+c.check, failures[0].Check, c.message)
				assert.Regexp(t, c.fix, failures[0].Fix, c.message)
			}
		}
	}
}

func TestARefusedPodIsBlamedOnWhatRefusedIt(t *testing.T) {
	for fix, answer := range map[string]error{
		`patch runnerset/ci .*dockerEnabled`: forbidden(refusedDocker),
		`^kubectl -n team edit runnerset/ci`: forbidden(strings.Replace(refusedDocker, "docker", "buildkit", 1)),
		`edit runnerset/ci$`:                 forbidden("failed quota: team: must specify limits.cpu"),
		`edit resourcequotas$`:               forbidden("exceeded quota: team"),
		`create serviceaccount builder$`:     forbidden(`error looking up service account team/builder: serviceaccount "builder" not found`),
		`kubectl -n home get pods`:           apierrors.NewInternalError(errors.New(`failed calling webhook "pods.actions.summerwind.dev"`)),
		`cluster-info`:                       apierrors.NewTimeoutError("slow", 1),
	} {
		pool := poolIn(t, kinds.Named("RunnerSet"), condition.New(v1alpha1.ReasonStarting, "soon"))
		failures := failuresIn(examinationOf(t, answer).checkPool(t.Context(), pool))
		if assert.Len(t, failures, 1, answer) {
			assert.Regexp(t, fix, failures[0].Fix)
		}
	}
}

func TestTheHooksRightsNeverGoToEveryPodOfANamespace(t *testing.T) {
	pool := poolIn(t, kinds.Named("AutoscalingRunnerSet"), condition.New(v1alpha1.ReasonServiceAccountIncomplete, "it lacks verbs"))
	pool.Desired = 1
	failures := failuresIn(examinationOf(t, nil).checkPool(t.Context(), pool))
	require.Len(t, failures, 1)
	assert.NotContains(t, failures[0].Fix, "team:default")
	assert.Contains(t, failures[0].Fix, `"serviceAccountName": "container-hooks"`)
}

func fixOf(t *testing.T, check string, results []Result) string {
	t.Helper()
	i := slices.IndexFunc(results, func(r Result) bool { return r.Check == check && r.Verdict == Fail })
	require.GreaterOrEqual(t, i, 0, "%s does not fail: %v", check, results)
	return results[i].Fix
}

func TestAnAutoscalerIsEditedOnlyForItsOwnFaults(t *testing.T) {
	status := func(reason v1alpha1.Reason, message string) string {
		return fmt.Sprintf(", status: {conditions: [{type: Ready, reason: %s, message: %q}]}", reason, message)
	}
	for _, c := range []struct {
		reason, targets v1alpha1.Reason
		message, fix    string
	}{
		{v1alpha1.ReasonTargetTaken, "", "an older one has it", "edit hra/more$"},
		{v1alpha1.ReasonGitHubRefused, v1alpha1.ReasonGitHubRefused, "the target's runners cannot be listed", "^# cure runnerset/ci"},
		{v1alpha1.ReasonGitHubRefused, "", "GitHub answered 404: Not Found", "^# at GitHub, .*edit hra/more$"},
		{v1alpha1.ReasonRepositoryMoved, "", "its jobs do not count; correct the target's repository", "edit runnerset/ci$"},
		{v1alpha1.ReasonScopeNotAllowed, "", "no; or ask an administrator to run: kubectl annotate it", "^kubectl annotate it$"},
		{v1alpha1.ReasonScopeShared, "", "another was first", "^paddock doctor -A$"},
		{v1alpha1.ReasonNeverScalesUp, "", "the receiver is off", "--set githubWebhookServer.enabled=true$"},
	} {
		cluster := clusterOf(t, webhooks(current), teamWith("team", "acme"), poolWith("RunnerSet", "organization: acme")+status(c.targets, "x"),
			ownKind+"HorizontalRunnerAutoscaler, metadata: {namespace: team, name: more}, spec: {scaleTargetRef: {kind: RunnerSet, name: ci}, "+
				"scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]}"+status(c.reason, c.message))
		assert.Regexp(t, c.fix, fixOf(t, "hra/more autoscaler", Examine(t.Context(), cluster, "team")))
	}
}

func TestNoFixOfAnInstallationOverwritesAKeyOrAValue(t *testing.T) {
	const selfManaged = "--self-managed-cert-secret=cert"
	for fix, objects := range map[string][]string{
		`^kubectl -n home get pods`:                            {operatorWith(selfManaged)},
		`^kubectl -n home create secret tls cert \S+ \S+$`:     {operatorWith("--a")},
		`create secret tls cert-new .*existingSecret=cert-new`: {operatorWith("--a"), secretWith("home", "cert", "tls.key")},
	} {
		results := Examine(t.Context(), clusterOf(t, append(objects, webhooks(current), teamWith("team", "acme"))...), "team")
		assert.Regexp(t, fix, fixOf(t, "certificate", results))
		assert.Contains(t, fixOf(t, "webhook", results), "--reset-then-reuse-values")
	}
}

func TestARestrictionIsAddedBesideThoseThatANamespaceHas(t *testing.T) {
	const labels, groups = ", " + v1alpha1.AnnotationAllowedLabels + ": ", ", " + v1alpha1.AnnotationAllowedGroups + ": "
	results := ExamineAll(t.Context(), clusterOf(t, webhooks(current), teamWith("a", "acme"+labels+"a"+groups+"a"), teamWith("b", "acme"+labels+"'*'")))
	assert.Equal(t, "kubectl annotate namespace b "+v1alpha1.AnnotationAllowedGroups+"=GROUPS", fixOf(t, "a isolation", results))
	assert.Contains(t, fixOf(t, "a sharing", results), "--overwrite namespace b ", "its * restricts nothing")
}

func TestWhatTheMoveFromARCWritesIsNotCalledUseless(t *testing.T) {
	for value, want := range map[string]string{"'2030-01-31T09:00:00Z'": `^\[\]$`, "yesterday": "RFC 3339"} {
		e := &examination{cluster: clusterOf(t, teamWith("team", "acme, "+v1alpha1.AnnotationARCStoppedAt+": "+value)), namespace: &corev1.Namespace{}}
		require.NoError(t, e.cluster.Get(t.Context(), client.ObjectKey{Name: "team"}, e.namespace))
		assert.Regexp(t, want, fmt.Sprint(e.checkPolicy(t.Context())))
	}
}
