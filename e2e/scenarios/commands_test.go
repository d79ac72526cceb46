package scenarios

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/cli"
	"github.com/paddock/paddock/internal/report/inventory"
)

// exitCode is that of a command that has run in this process.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }
func (c exitCode) ExitCode() int { return int(c) }

func (tm *team) paddock(args ...string) (string, error) {
	args = append(args, "-n", tm.namespace)
	if !tm.IsInMemory() {
		output, err := tm.Command(tm.ctx, "paddock", args...).CombinedOutput()
		return string(output), err
	}
	var output strings.Builder
	if code := cli.Main(tm.ctx, slices.Concat([]string{"paddock"}, args, []string{"--kubeconfig", tm.Kubeconfig}), nil, &output, &output); code != 0 {
		return output.String(), exitCode(code)
	}
	return output.String(), nil
}

func (tm *team) untilPrints(pattern string, args ...string) (output string, failed bool) {
	tm.Helper()
	var err error
	tm.until(func() error {
		if output, err = tm.paddock(args...); !regexp.MustCompile(pattern).MatchString(output) {
			return fmt.Errorf("paddock %s: want %s, got:\n%s", args, pattern, output)
		}
		return nil
	})
	return output, err != nil
}

func TestStatusShowsEveryPoolAndItsRunners(t *testing.T) {
	onCluster(t)
	tm := startWithHook(t, harness.Options{})
	p := tm.add(pool{}).autoscale(2, 2, followJobs)
	p.untilScaledTo(2)
	tm.add(pool{kind: statefulSet, name: "plain", replicas: 1, config: "image: " + nodesim.ImageCrash})
	tm.up(pool{kind: deployment, name: "deploy", replicas: 1})
	job := tm.hold("ci-1")

	tm.untilPrints(`runnerset/ci +acme/app +2 +0 +1 +1 +0 +RunnersOnline.*\n.*runnerdeployment/deploy +acme/app +1 +0 +1 +0 +0 +RunnersOnline.*\n.*statefulset/plain .*CrashLoop`, "status")
	tm.untilPrints(fmt.Sprintf(`ci-0 +idle +\d+s +node-. +-\nci-1 +busy +\d+s +node-. +https://github.example/acme/app/actions/runs/%d/`, job), "status", "runnerset/ci")
	tm.untilPrints(`plain-0 +backing-off`, "status", "plain")
	output, err := tm.paddock("status", "nope")
	require.Error(t, err)
	assert.Contains(t, output, "there is no pool nope")

	// As a kubectl plugin, following changes as JSON.
	plugins := t.TempDir()
	require.NoError(t, os.Symlink(tools.Path("paddock"), filepath.Join(plugins, "kubectl-paddock")))
	follow := tm.Command(t.Context(), "kubectl", "paddock", "status", "ci", "-n", tm.namespace, "--context=local", "-w", "-o", "json")
	follow.Env = append(follow.Env, "PATH="+plugins)
	stdout, err := follow.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follow.Start())
	t.Cleanup(func() { _ = follow.Wait() })
	var pools []inventory.Pool
	decoder := json.NewDecoder(bufio.NewReader(stdout))
	require.NoError(t, decoder.Decode(&pools))
	assert.Equal(t, "ci-1", pools[0].Runners[1].Pod)
	tm.requireRefusal(tm.evict("ci-1"), "is running a job")
	for pools[0].Runners[1].State != "draining" {
		require.NoError(t, decoder.Decode(&pools))
	}
}

// diagnose waits for a check to fail, and returns the command that doctor offers.
func (tm *team) diagnose(check, says string) (fix string) {
	tm.Helper()
	pattern := `FAIL +\S* ?` + check + `: .*` + says + `.*\n +fix: (.*)`
	output, failed := tm.untilPrints(pattern, "doctor")
	require.True(tm, failed, "the exit code")
	return regexp.MustCompile(pattern).FindStringSubmatch(output)[1]
}

// runFix runs a command as a user would.
func (tm *team) runFix(fix string) {
	tm.Helper()
	output, err := tm.shell(tools.Root(), fix)
	require.NoError(tm, err, output)
}

// cure runs a fix, and waits for a clean bill.
func (tm *team) cure(fix string) {
	tm.Helper()
	tm.runFix(fix)
	tm.until(func() error {
		if output, err := tm.paddock("doctor"); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
}

func TestDoctorFindsEachFaultOfATeamAndItsFixWorks(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.diagnose("pools", "nothing in namespace")
	p := tm.up(pool{replicas: 1})

	tm.allowScopes("other")
	tm.cure(tm.diagnose("scope", "may not use the shared GitHub credential"))

	tm.GitHub.Revoke(tm.Token)
	tm.cure(strings.Replace(tm.diagnose("credential", "Bad credentials"), "TOKEN", tm.GitHub.AddToken("acme"), 1))
	assert.Contains(t, tm.kubectl("-n", tm.Name, "get", "secrets", "-o=jsonpath={..github_token}"),
		base64.StdEncoding.EncodeToString([]byte(tm.Token)), "the fix has kept a copy")
	app, err := tm.GiveApp(tm.ctx, tm.namespace, "app", "acme")
	require.NoError(t, err)
	key := filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(key, get[corev1.Secret](tm, "app").Data["github_app_private_key"], 0o600))
	tm.putSecret(tm.Name, "controller-manager", map[string]string{"github_app_id": "1", "github_app_installation_id": app, "github_app_private_key": "wrong"})
	tm.cure(strings.NewReplacer("=ID", "="+app, "KEY.pem", key).Replace(tm.diagnose("credential", "github_app_private_key")))
	tm.putSecret(tm.Name, "controller-manager", map[string]string{"github_token": tm.GitHub.AddToken("another")})
	advice := tm.diagnose("credential", "GitHub answered 40[34].*it needs the repo scope")
	tm.putSecret(tm.Name, "controller-manager", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
	tm.cure(advice) // It is a step at GitHub, and so a comment.

	tm.patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}`)
	tm.untilPrints(`fix: .*"dockerEnabled": false.*\n +or else: .*enforce=privileged`, "doctor")
	tm.cure(tm.diagnose("Pod Security", "privileged"))
	p.untilSettled()

	tm.addQuota("1")
	p.scale(2)
	assert.Contains(t, tm.diagnose("quota", "exceeded quota"), "edit resourcequotas")
	tm.cure("kubectl -n " + tm.namespace + " delete resourcequota pods")

	tm.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: hooks}}")
	hooks := tm.add(pool{name: "hooks", replicas: 1, config: kubernetesMode + ", serviceAccountName: hooks"})
	tm.cure(tm.diagnose("hooks' access", "pods/exec: get, create"))
	hooks.reconfigure(strings.Replace(hooks.config, "accessModes", "storageClassName: fast, accessModes", 1))
	tm.diagnose("storage class", "no class named fast")
}

func TestDoctorChecksAutoscalersTheReceiverAndTheRunnersVersion(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, withReceiver(harness.Options{}))
		p := tm.up(pool{replicas: 1, config: jit + ", image: 'ghcr.io/actions/actions-runner:2.498.0'"})
		tm.untilPrints(`warn +receiver: it has never had a signed delivery`, "doctor")

		warning := "no job to version 2.498.0 of the runner after " + tm.GitHub.LastDay("2.498.0").Format(time.DateOnly)
		p.untilSays(v1alpha1.ReasonRunnersOnline, warning)
		tm.untilEvent(v1alpha1.ReasonRunnerExpiring)
		tm.untilPrints(`warning: \S+/ci: .*`+warning, "status")
		tm.untilPrints(`"verdict": "warn",\s+"detail": ".*`+warning, "doctor", "-o", "json")
		p.reconfigure(jit + ", image: 'ghcr.io/actions/actions-runner:2.499.0'")
		p.untilSays(v1alpha1.ReasonRunnersOnline, "online at GitHub$")

		tm.create((&pool{tm: tm, kind: runnerSet, name: "misspelt"}).autoscaler(0, 1, followJobs))
		assert.Contains(t, tm.diagnose("autoscaler", "there is no RunnerSet named misspelt"), "edit hra/misspelt")
	})
}

func TestADrainThatTheCredentialHoldsUpSaysSo(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 1})
	tm.GitHub.Revoke(tm.Token)
	p.delete()
	p.untilSays(v1alpha1.ReasonGitHubRefused, "is draining, and cannot remove its runners: .*Bad credentials")
	tm.runFix(strings.Replace(tm.diagnose("credential", "Bad credentials"), "TOKEN", tm.GitHub.AddToken("acme"), 1))
	tm.untilEmpty()
}

func TestTheShellCanCompleteWhatIsInTheCluster(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.add(pool{name: "train", config: "labels: [gpu]"})
	for want, words := range map[string][]string{
		"train": {"status", "-n", tm.namespace}, tm.namespace: {"jobs", "-n"}, "gpu": {"why", "-n", tm.namespace, "--labels"},
	} {
		output, err := tm.Command(tm.ctx, "paddock", slices.Concat([]string{"__complete"}, words, []string{""})...).Output()
		require.NoError(t, err)
		assert.Contains(t, strings.Fields(string(output)), want)
	}
}

func TestDoctorFindsEachFaultOfAnInstallation(t *testing.T) {
	aloneOnCluster(t) // Every installation answers for a namespace that none serves.
	tm := start(t, harness.Options{OptIn: v1alpha1.DefaultOptInValue})
	tm.up(pool{replicas: 1})
	tm.kubectl("label", "namespace", tm.namespace, v1alpha1.LabelOptIn+"-")
	tm.cure(tm.diagnose("opt-in", "no installation serves"))

	tm.Replicas[0].Kill()
	assert.Contains(t, tm.diagnose("webhook", "failed calling webhook"), "kubectl -n "+tm.Name+" get pods")

	tm.kubectl("-n", tm.Name, "delete", "secret", tm.Name+"-serving-cert")
	tm.diagnose("certificate", "not found")
	_, err := tm.SupplyCertificate(tm.ctx)
	require.NoError(t, err)
	tm.diagnose("certificate", "unknown authority")
	tm.kubectl("patch", "runnerset", "ci", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
}

func TestDoctorFindsAClusterWithoutPaddock(t *testing.T) {
	onOwnCluster(t)
	bare, err := cluster.Start(t.Context(), cluster.Options{})
	require.NoError(t, err)
	defer bare.Stop()
	tm := &team{T: t, Installation: &harness.Installation{World: &harness.World{Cluster: bare}}, ctx: t.Context(), namespace: "default", shared: &shared{}}
	tm.kubectl(strings.Fields(tm.diagnose("CRDs", "RunnerSet"))[1:]...)
	assert.Contains(t, tm.diagnose("installation", "no mutating webhook configuration"), "helm upgrade --install")
}

func TestRenderPrintsThePodThatRuns(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	p := tm.up(pool{replicas: 1, config: kubernetesMode + ", labels: [a]"})
	render := exec.Command(tools.Path("paddock"), "render", "--provide-service-account", "--github-enterprise-url="+tm.GitHubURL)
	render.Stdin = strings.NewReader(p.manifest())
	output, err := render.Output()
	require.NoError(t, err)
	rendered, admitted := &corev1.Pod{}, get[corev1.Pod](tm, "ci-0")
	require.NoError(t, yaml.UnmarshalStrict(output, rendered))

	secretName := regexp.MustCompile(`paddock-token-\w+`)
	assert.Equal(t, secretName.ReplaceAllString(toJSON(runnerOf(admitted).Env), ""), secretName.ReplaceAllString(toJSON(runnerOf(rendered).Env), ""))
	assert.Equal(t, admitted.Labels[v1alpha1.LabelTemplateHash], rendered.Labels[v1alpha1.LabelTemplateHash])
	for _, volume := range admitted.Spec.Volumes {
		if volume.DownwardAPI != nil {
			volume.DownwardAPI.DefaultMode = nil // The API server has filled it in.
		}
	}
	assert.Subset(t, admitted.Spec.Volumes, rendered.Spec.Volumes)
}
