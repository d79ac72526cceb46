package scenarios

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
)

// startWithSets has a team with a credential of its own, and an installation that serves AutoscalingRunnerSets.
func startWithSets(t *testing.T) *team {
	t.Helper()
	tm := start(t, values(harness.ScaleSets))
	tm.giveToken()
	return tm
}

func (tm *team) giveToken() {
	_, err := tm.GiveToken(tm.ctx, tm.namespace, "github", "acme")
	require.NoError(tm, err)
}

func (tm *team) autoscalingSet() *githubv1alpha1.AutoscalingRunnerSet {
	return get[githubv1alpha1.AutoscalingRunnerSet](tm, "ci")
}

func (tm *team) patchSet(spec string) {
	tm.Helper()
	tm.patch(autoscalingSet, "ci", `{"spec": `+spec+`}`)
}

func TestAnAutoscalingRunnerSetWorksAsWithARC(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		p := tm.add(pool{kind: autoscalingSet, config: `maxRunners: 2, runnerScaleSetLabels: [gpu],
		ephemeralRunnerSetMetadata: {labels: {a: set, b: set}}, ephemeralRunnerMetadata: {labels: {b: runner}},
		ephemeralRunnerConfigSecretMetadata: {labels: {c: secret}}`})
		set := tm.untilSet(2)
		assert.Equal(t, []string{"ci", "gpu"}, set.Labels)
		assert.Empty(t, tm.pods())

		resume, early := tm.Nodes.Pause(tm.namespace), tm.queueFor("ci", time.Millisecond)
		tm.untilLeft(1, 1)
		assert.Equal(t, "secret", tm.tokenSecrets()[0].Labels["c"])
		resume()
		tm.untilSuccess(early)

		first, busy := tm.holdIn("ci")
		second, _ := tm.holdIn("gpu")
		third := tm.queueFor("ci", time.Millisecond)
		untilEqual(tm, "ARC's status", githubv1alpha1.Summary{Phase: "Running", CurrentRunners: 2, RunningEphemeralRunners: 2},
			func() githubv1alpha1.Summary { return tm.autoscalingSet().Status.Summary })
		assert.Equal(t, fmt.Sprint(set.ID), tm.autoscalingSet().Annotations["runner-scale-set-id"])
		pod := get[corev1.Pod](tm, busy)
		assert.Subset(t, pod.Labels, map[string]string{
			"actions.github.com/scale-set-name": "ci", "actions.github.com/scale-set-namespace": tm.namespace,
			"actions.github.com/organization": "acme", "actions.github.com/repository": "app", "actions-ephemeral-runner": "True",
			"app.kubernetes.io/component": "runner", "app.kubernetes.io/part-of": "gha-runner-scale-set", "a": "set", "b": "set",
		})
		assert.Equal(t, corev1.RestartPolicyNever, pod.Spec.RestartPolicy)
		assert.Empty(t, pod.Spec.InitContainers)
		tm.untilPrints(`autoscalingrunnerset/ci +acme/app +2 +0 +0 +2 `, "status")
		tm.untilPrints(`ok .*scale set: .*runs-on: ci`, "doctor")
		tm.requireRefusal(tm.evict(busy), "is running a job")

		tm.finish(first, second)
		tm.untilSuccess(third)
		p.untilSettled()
		tm.untilLeft(0, 0)
		untilEqual(tm, "jobs in the metrics", 4, func() float64 {
			return tm.metric("gha_completed_jobs_total", `job_result="succeeded"`, `repository="app"`)
		})
		assert.InDelta(t, 2, tm.metric("gha_max_runners", `name="ci"`, `namespace="`+tm.namespace+`"`), 0)

		t.Log("The minimum is spare runners, and an edit replaces only the idle ones")
		p.replicas, p.config = 1, "maxRunners: 3"
		p.apply()
		p.untilSettled()
		job, busy := tm.holdIn("ci")
		tm.untilOnline("", 2)
		before := tm.uids()
		p.pod = "terminationGracePeriodSeconds: 7"
		p.apply()
		untilEqual(tm, "old pods", []string{busy}, func() (names []string) {
			for _, pod := range tm.pods() {
				if slices.Contains(before, pod.UID) {
					names = append(names, pod.Name)
				}
			}
			return names
		})

		t.Log("A new name takes jobs at once")
		set = tm.untilSet(3) // The edit above took a label away, and so replaced the first.
		tm.patchSet(`{"runnerScaleSetName": "renamed"}`)
		tm.runIn("renamed")

		p.delete()
		tm.untilOnline("", 1)
		tm.afterPasses()
		assert.Equal(t, set.ID, tm.GitHub.ScaleSets()[0].ID, "the set stays for its job")
		tm.finish(job)
		tm.untilNoSet()
		tm.untilGone(p.kind, p.name)
		assert.NotContains(t, tm.scrape(), "gha_")
	})
}

func TestTheExampleAutoscalingRunnerSetRunsTheRealAgent(t *testing.T) {
	onCluster(t)
	tm := startWithSets(t)
	example, err := os.ReadFile(filepath.Join(tools.Root(), "manifests/examples/scale-sets/autoscalingrunnerset.yaml"))
	require.NoError(t, err)
	text := regexp.MustCompile(`ghcr.io/\S+`).ReplaceAllString(string(example), nodesim.ImageRealOfficial)
	output, err := tm.tryApply(strings.Replace(text, "https://github.com", tm.GitHubURL, 1))
	require.NoError(t, err)
	assert.NotContains(t, output, "Warning")
	job := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"build"}, Steps: []string{`echo "$((6 * 7)) on $RUNNER_NAME"`}})
	assert.Contains(t, tm.untilSuccess(job).Log, "42 on build-runner-")
	tm.untilLeft(0, 0)
}

// chartRelease has the objects of a release of the chart gha-runner-scale-set, but for its AutoscalingRunnerSet.
// It returns that one's annotations too.
func (tm *team) chartRelease(hasHooks bool) (manifest, annotations string) {
	var objects, named []string
	add := func(kind, name, annotation, fields string) {
		apiVersion := "v1"
		if strings.HasPrefix(kind, "Role") {
			apiVersion = "rbac.authorization.k8s.io/v1"
		}
		objects = append(objects, flow(fmt.Sprintf("apiVersion: %s, kind: %s, metadata: {name: ci-gha-rs-%s, finalizers: [actions.github.com/cleanup-protection]}",
			apiVersion, kind, name), fields))
		named = append(named, "actions.github.com/cleanup-"+annotation+": ci-gha-rs-"+name)
	}
	bind := func(role, account string) string {
		return "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ci-gha-rs-" + role + "}, subjects: [{kind: ServiceAccount, name: " + account + "}]"
	}
	add("Secret", "github-secret", "github-secret-name", "stringData: {github_token: "+tm.GitHub.AddToken("acme")+"}")
	add("Role", "manager", "manager-role-name", "")
	add("RoleBinding", "manager", "manager-role-binding", bind("manager", "controller"))
	if hasHooks {
		add("ServiceAccount", "kube-mode", "kubernetes-mode-service-account-name", "")
		add("Role", "kube-mode", "kubernetes-mode-role-name", `rules: [{apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]},
			{apiGroups: [""], resources: [pods, pods/exec, pods/log, secrets], verbs: [get, list, watch, create, delete]}]`)
		add("RoleBinding", "kube-mode", "kubernetes-mode-role-binding-name", bind("kube-mode", "ci-gha-rs-kube-mode"))
	} else {
		add("ServiceAccount", "no-permission", "no-permission-service-account-name", "")
	}
	return strings.Join(objects, "\n---\n"), flow(named...)
}

// chartOf writes a chart that installs these objects.
func (tm *team) chartOf(manifests ...string) (dir string) {
	dir = tm.TempDir()
	require.NoError(tm, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	require.NoError(tm, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: ci, version: 1.0.0}"), 0o600))
	require.NoError(tm, os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte("---\n"+strings.Join(manifests, "\n---\n")), 0o600))
	return dir
}

func (tm *team) helm(args ...string) {
	tm.Helper()
	output, err := tm.Command(tm.ctx, "helm", append(args, "-n", tm.namespace)...).CombinedOutput()
	require.NoError(tm, err, "%s", output)
}

func TestAHelmReleaseInstallsUpgradesAndUninstallsInEachContainerMode(t *testing.T) {
	const mount = "volumeMounts: [{name: work, mountPath: /home/runner/_work}]"
	hooksIn := func(folder string) string {
		return "env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/" + folder + "/index.js}, {name: ACTIONS_RUNNER_IMAGE, value: runner}, " +
			"{name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: 'true'}]"
	}
	pods := map[string]string{
		"dind": "serviceAccountName: ci-gha-rs-no-permission, volumes: [{name: work, emptyDir: {}}], containers: [" + chartRunner(mount) + "], " +
			"initContainers: [{name: dind, image: 'docker:dind', restartPolicy: Always, securityContext: {privileged: true}}]",
		"kubernetes": "serviceAccountName: ci-gha-rs-kube-mode, containers: [" + chartRunner(mount+", "+hooksIn("k8s")) + "], " +
			"volumes: [{name: work, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]",
		"kubernetes-novolume": "serviceAccountName: ci-gha-rs-kube-mode, containers: [" + chartRunner(hooksIn("k8s-novolume")) + "]",
	}
	forKinds(t, withCluster, func(t *testing.T, mode string) {
		tm := start(t, values(harness.ScaleSets))
		others, annotations := tm.chartRelease(mode != "dind")
		// Version 0.15 writes listenerConfig. The other field stands for whatever comes next.
		apply := func(version, fields string) (chart string) {
			chart = tm.chartOf(others, fmt.Sprintf(
				`{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, metadata: {name: ci, labels: {app.kubernetes.io/version: %s}, annotations: %s},
 spec: {%s githubConfigUrl: "%s/acme", githubConfigSecret: ci-gha-rs-github-secret, minRunners: 1, template: {spec: {restartPolicy: Never, %s}}}}`,
				version, annotations, fields, tm.GitHubURL, pods[mode]))
			tm.helm("upgrade", "--install", "ci", chart)
			return chart
		}
		apply("0.13.1", "")
		tm.runIn("ci")
		job, _ := tm.holdIn("ci")
		tm.untilOnline("", 2)
		assert.Equal(t, mode != "dind", len(tm.jobPods()) > 0, "the hooks run the job's container")

		before := tm.uids()
		chart := apply("0.15.0", "listenerConfig: {scaler: {qps: 50, burst: 100}}, ofTomorrow: {a: [1]},")
		next, _ := tm.holdIn("ci")
		assert.Subset(t, tm.uids(), before, "a new version of the chart replaces no runner")

		tm.helm("uninstall", "ci")
		tm.untilOnline("", 2)
		untilEqual(tm, "a new release may adopt the object", false, func() bool {
			return tm.autoscalingSet().Annotations["meta.helm.sh/release-name"] == "ci"
		})
		output, err := tm.Command(tm.ctx, "helm", "install", "ci", chart, "-n", tm.namespace).CombinedOutput()
		require.Error(t, err, "this release would lose its objects when the jobs end")
		assert.Contains(t, string(output), "install again")
		if mode != "dind" {
			assert.Nil(t, get[corev1.ServiceAccount](tm, "ci-gha-rs-kube-mode").DeletionTimestamp, "or the hooks' token would soon be refused")
		}
		assert.Equal(t, "50 [1]", tm.kubectl("get", autoscalingSet, "ci", "-o=jsonpath={.spec.listenerConfig.scaler.qps} {.spec.ofTomorrow.a}"),
			"the operator's writes lose nothing")
		tm.finish(job, next)
		tm.untilEmpty()
		tm.untilNoSet()
		tm.kubectl("wait", "--for=delete", autoscalingSet+"/ci", "--timeout=90s")
	}, slices.Sorted(maps.Keys(pods))...)
}

func TestAnAutoscalingRunnerSetIsCheckedAndHeldToPolicy(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		p := &pool{tm: tm, kind: autoscalingSet, name: "ci", config: "vaultConfig: {type: azure_key_vault}"}
		require.ErrorContains(t, p.tryApply(), "copy the entry into a Secret")
		p.config, p.replicas = "listenerTemplate: {spec: {containers: [{name: listener}]}}, maxRunner: 9, proxy: {socks: {}}", 3
		tm.setPolicy("max-runners=2")
		output, err := tm.tryApply(p.manifest())
		require.NoError(t, err)
		for _, field := range []string{"listenerTemplate", "maxRunner", "proxy.socks"} {
			assert.Contains(t, output, "Warning: spec."+field+": has no effect")
		}
		p.untilReason(v1alpha1.ReasonSparesCapped)
		tm.untilSet(2)
		tm.untilOnline("", 2)

		tm.patchSet(`{"suspend": true}`)
		p.untilReason(v1alpha1.ReasonSuspended)
		tm.untilSets(1)
		tm.untilLeft(0, 0)

		tm.setPolicy("allowed-labels=ci")
		tm.afterPasses()
		require.ErrorContains(t, (&pool{tm: tm, kind: autoscalingSet, name: "deploy"}).tryApply(), "set runnerScaleSetName to")
		other := tm.other(allowedScopes)
		other.add(pool{kind: autoscalingSet, name: "lent"}).untilSays(v1alpha1.ReasonCredentialInvalid, "github")
		other.giveToken()
		other.add(pool{kind: autoscalingSet}).untilSays(v1alpha1.ReasonScaleSetTaken, "belongs to AutoscalingRunnerSet "+tm.namespace+"/ci")
		other.add(pool{kind: autoscalingSet, name: "far", scope: "https://github.other.test/acme"}).
			untilSays(v1alpha1.ReasonCredentialInvalid, "--allowed-github-hosts")
	})
}

func TestAnAutoscalingRunnerSetUsesItsOwnProxyAndCA(t *testing.T) {
	onCluster(t)
	const password = "p@ss $(word)"
	tm := install(t, values(harness.ScaleSets))
	name := "secure." + tm.Name + ".test"
	host, err := tm.Network.AddSecure(name, tm.GitHub)
	require.NoError(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte("team:"+password)) {
			tm.Network.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
	}))
	t.Cleanup(func() { tm.Network.Remove(name); proxy.Listener.Close() })
	tm.Args = append(tm.Args, "--allowed-github-hosts="+name)
	tm.startReplica()
	tm.namespace = tm.addNamespace("")
	tm.giveToken()
	tm.putSecret(tm.namespace, "proxy", map[string]string{"username": "team", "password": password})
	tm.Nodes.Pause(tm.namespace) // A simulated runner trusts no private CA.

	p := tm.add(pool{kind: autoscalingSet, replicas: 1, scope: "https://" + name + "/acme", config: fmt.Sprintf(
		"proxy: {https: {url: %q, credentialSecretRef: proxy}, noProxy: [a.test, b.test]}, "+
			"githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: pem}}}", proxy.URL)})
	p.untilSays(v1alpha1.ReasonCredentialInvalid, "the proxy cannot be used.*--allowed-github-hosts")
	tm.restart("--allowed-github-hosts=" + proxy.URL)
	p.untilSays(v1alpha1.ReasonCredentialInvalid, `githubServerTLS cannot be used: .*"ca" not found`)
	tm.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: ca}, data: {pem: " + toJSON(string(host.CA)) + "}}")
	tm.untilSet(1)

	untilEqual(tm, "ungated pods", 1, func() int { return len(tm.ungated()) })
	pod, secret := tm.ungated()[0], tm.tokenSecrets()[0]
	for variable, want := range map[string]string{
		"https_proxy": strings.Replace(proxy.URL, "//", "//"+url.UserPassword("team", password).String()+"@", 1), "no_proxy": "a.test,b.test",
	} {
		source := envOf(runnerOf(&pod), variable).ValueFrom.SecretKeyRef
		assert.Equal(t, []string{secret.Name, want}, []string{source.Name, string(secret.Data[source.Key])})
	}
	assert.NotContains(t, toJSON(pod)+toJSON(tm.events())+tm.Log(), "word)")
}

func TestWithoutItsFlagAnAutoscalingRunnerSetIsLeftAlone(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		require.NoError(t, worldOf(t).AddScaleSetsCRD())
		tm := start(t, harness.Options{})
		tm.giveToken()
		p := tm.add(pool{kind: autoscalingSet, replicas: 1, config: "vaultConfig: {type: azure_key_vault}"})
		version := tm.autoscalingSet().ResourceVersion
		tm.up(pool{name: "other", replicas: 1})
		tm.afterPasses()
		assert.Equal(t, version, tm.autoscalingSet().ResourceVersion)
		assert.Empty(t, p.podNames())
		assert.Contains(t, tm.diagnose("kind", "does not serve"), "scaleSets.enabled=true")

		objects, err := harness.RenderChart(t.Context(), "paddock", "paddock-system")
		require.NoError(t, err)
		assert.NotRegexp(t, `actions\.github\.com|gha-rs-controller`, toJSON(objects))
	})
}

func TestASetKeepsItsPoolsCachesScheduleAndCap(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.setPolicy("max-runners=2")
	p := tm.add(pool{config: inSet, spec: caches("Retain", "Delete", "cache")}).autoscale(0, 5, fmt.Sprintf(
		"scheduledOverrides: [{startTime: %q, endTime: %q, minReplicas: 1}]",
		time.Now().Add(-time.Hour).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339)))
	tm.untilSet(2)
	p.untilScaledTo(1)
	before := tm.claims()
	require.Len(t, before, 1)
	var jobs []int64
	for range 5 {
		jobs = append(jobs, tm.queueFor("ci", 100*time.Millisecond))
	}
	for _, job := range jobs {
		tm.untilSuccess(job)
	}
	p.untilScaledTo(1)
	assert.Subset(t, tm.claims(), before)
	assert.LessOrEqual(t, tm.mostAtOnce(), 2)
}

func TestWhatAnUpgradeDropsFromAReleaseIsSetFree(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.up(pool{kind: autoscalingSet, replicas: 1})
		const annotation = "actions.github.com/cleanup-no-permission-service-account-name"
		tm.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: old, finalizers: [actions.github.com/cleanup-protection]}}")
		tm.annotate(autoscalingSet, "ci", annotation, "old")
		tm.untilTrue("the account is noted", func() bool {
			return strings.Contains(toJSON(tm.autoscalingSet()), "ServiceAccount/old")
		})
		tm.annotate(autoscalingSet, "ci", annotation, "")
		tm.remove("ServiceAccount", "old")
		tm.untilGone("ServiceAccount", "old")
	})
}

func TestASetThatCannotBeDeletedIsTheReasonForTheWait(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		p := tm.add(pool{kind: autoscalingSet, config: "maxRunners: 3"})
		tm.untilSet(3)
		tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool {
			return r.Method == http.MethodDelete && !strings.Contains(r.URL.Path, "sessions")
		}, githubsim.Outage()))
		p.delete()
		tm.untilTrue("the condition says why", func() bool {
			return strings.Contains(toJSON(tm.autoscalingSet()), "the scale set cannot be deleted")
		})
		tm.GitHub.SetFault(nil)
		tm.untilGone(autoscalingSet, "ci")
	})
}

func TestASetThatAnotherControllerReadsIsLeftAsItIs(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.GitHub.SeizeSession(tm.GitHub.AddScaleSet("acme/app", "ci"))
		p := tm.add(pool{replicas: 1, config: inSet + ", labels: [mine], " + ownCredential})
		p.untilReason(v1alpha1.ReasonSessionConflict)
		p.delete()
		tm.untilGone(runnerSet, "ci")
		untilEqual(tm, "locks", 0, tm.locks)
		assert.Zero(t, tm.requests(func(r githubsim.Request) bool {
			return r.Method == http.MethodPatch || r.Method == http.MethodDelete || strings.Contains(r.Path, "generatejit")
		}))
	})
}
