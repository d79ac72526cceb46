package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

// No Docker runs here. The test on the real node has that.
const (
	realOfficial   = "dockerEnabled: false, image: '" + nodesim.ImageRealOfficial + "'"
	realSummerwind = "dockerEnabled: false, image: '" + nodesim.ImageRealSummerwind + "'"
)

func forRealFlavors(t *testing.T, scenario func(t *testing.T, config string)) {
	t.Helper()
	t.Parallel()
	for name, config := range map[string]string{"Official": realOfficial, "Summerwind": realSummerwind} {
		t.Run(name, func(t *testing.T) {
			onCluster(t)
			scenario(t, config)
		})
	}
}

// runScript runs a job of one step on a real agent, and returns its log.
func (tm *team) runScript(script string) string {
	tm.Helper()
	return tm.untilSuccess(tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Steps: []string{script}})).Log
}

func TestRealAgentRegistersAndRunsOneJobInEachPod(t *testing.T) {
	forRealFlavors(t, func(t *testing.T, config string) {
		tm := start(t, harness.Options{})
		labels, group := []string{`$(RUNNER_ORG)`, `$$ "quoted" 'too'`, "größe 2", "; false"}, `$(HOME) & "co"`
		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.Groups = []githubsim.Group{{Scope: "acme", Name: group, Repositories: []string{"acme/app"}}}
		})
		p := tm.up(pool{
			replicas: 1, scope: "organization: acme", config: fmt.Sprintf("%s, labels: %s, group: %q, workDir: /scratch/jobs", config, toJSON(labels), group),
			pod: "containers: [{name: runner, env: [{name: MINE, value: kept}, {name: DISABLE_RUNNER_UPDATE, value: 'true'}]}]",
		})
		runner := tm.online("")[0]
		assert.Equal(t, slices.Concat([]string{"self-hosted", "Linux", "X64"}, labels), runner.Labels)
		assert.Equal(t, []any{group, true, true}, []any{runner.Group, runner.Ephemeral, runner.UpdatesDisabled})

		log := tm.runScript(`echo "$((6 * 7)) $MINE on $RUNNER_NAME in $PWD, token ${RUNNER_TOKEN-unset}"; touch ../../leftover`)
		assert.Regexp(t, `Z 42 kept on `+runner.Name+` in \S+/volumes/work/app/app, token unset\n`, log)
		assert.Contains(t, tm.runScript(`[ -e ../../leftover ] || echo "clean $((1 + 1))"`), "clean 2")

		p.untilSettled()
		p.scale(0)
		untilEqual(tm, "pods and registrations", []int{0, 0}, func() []int { return []int{len(tm.pods()), len(tm.GitHub.Runners(""))} })
		assert.Empty(t, tm.events())
	})
}

func TestRealAgentKeepsItsJobThroughAnEvictionAndARollout(t *testing.T) {
	forRealFlavors(t, func(t *testing.T, config string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: deployment, replicas: 1, config: config + ", ephemeral: false"})
		tm.runScript("touch ../../kept")
		job := tm.holdJob(p.podNames()[0], githubsim.Job{Steps: []string{"test -e ../../kept"}})
		tm.requireRefusal(tm.evict(p.podNames()[0]), "is running a job")
		p.reconfigure("labels: [new]")
		tm.untilOnline("new", 1)
		tm.finish(job)
		tm.untilSuccess(job)
		untilEqual(tm, "registrations", 1, func() int { return len(tm.GitHub.Runners("")) })
	})
}

func TestRealAgentRunsFromACopyWhenItsRootIsReadOnly(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.add(pool{replicas: 1, config: realOfficial, pod: "containers: [{name: runner, securityContext: {readOnlyRootFilesystem: true}}]"})
	assert.Contains(t, tm.runScript("pwd -P"), "/volumes/paddock-home/_work/app/app\n")
}

// startWithPrivateCA has runners register at a host whose certificate nobody trusts. The ConfigMap ca has its CA.
func startWithPrivateCA(t *testing.T, flags ...string) *team {
	t.Helper()
	tm := install(t, args(flags...))
	name := "secure." + tm.Name + ".test"
	host, err := tm.Network.AddSecure(name, tm.GitHub)
	require.NoError(t, err)
	t.Cleanup(func() { tm.Network.Remove(name) })
	tm.Args = append(tm.Args, "--github-enterprise-url=", "--github-url="+tm.GitHubURL+"/api/v3", "--runner-github-url=https://"+name)
	tm.startReplica()
	tm.namespace = tm.addNamespace(allowedScopes)
	require.NoError(t, tm.Client.Create(tm.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: tm.namespace, Name: "ca"}, Data: map[string]string{"ca.crt": string(host.CA)},
	}))
	return tm
}

// oneFailure spares the machine the further starts that a back-off usually takes.
var oneFailure = []string{"--backoff-threshold=1"}

func TestRealAgentsUntrustedCertificateIsNamedAndItsFixWorks(t *testing.T) {
	onCluster(t)
	tm := startWithPrivateCA(t, oneFailure...)
	p := tm.add(pool{replicas: 1, config: realOfficial})
	assert.Regexp(t, "set SSL_CERT_DIR.*The SSL connection could not be established", p.untilReason(v1alpha1.ReasonCrashLoop))

	p.pod = "containers: [{name: runner, env: [{name: SSL_CERT_DIR, value: '/etc/ssl/certs:/certs'}], volumeMounts: [{name: ca, mountPath: /certs}]}], volumes: [{name: ca, configMap: {name: ca}}]"
	p.apply()
	assert.Contains(t, tm.runScript(`echo "at $GITHUB_SERVER_URL"`), "at https://secure.")
}

func TestEachFailureOfTheRealAgentShowsItsCause(t *testing.T) {
	t.Parallel()
	refuseVersion := func(s *githubsim.Settings) { s.OldestVersion = "2.999.0" }
	refuseTokens := func(s *githubsim.Settings) { s.Fault = githubsim.RefusedTokens() }
	for name, c := range map[string]struct {
		config string
		github func(*githubsim.Settings)
		reason v1alpha1.Reason
		says   string
	}{
		"a bad token":                   {realOfficial, refuseTokens, v1alpha1.ReasonCrashLoop, "refused the registration token.*NotFound from"},
		"a bad token, Summerwind":       {realSummerwind, refuseTokens, v1alpha1.ReasonCrashLoop, "paddock-prepare.*refused the registration token.*NotFound from"},
		"a bad token, in the runner":    {realSummerwind + ", imageFlavor: SelfRegistering", refuseTokens, v1alpha1.ReasonCrashLoop, "code 0.*refused the registration token.*NotFound from.*Configuration failed!"},
		"an unknown group":              {realOfficial + ", group: nope", func(*githubsim.Settings) {}, v1alpha1.ReasonCrashLoop, `correct group.*group named "nope"`},
		"a refused version":             {realOfficial, refuseVersion, v1alpha1.ReasonRunnerOutdated, "use a newer image.*v2.324.0 is deprecated"},
		"a refused version, Summerwind": {realSummerwind, refuseVersion, v1alpha1.ReasonRunnerOutdated, "use a newer image.*v2.324.0 is deprecated"},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t)
			tm := start(t, args(oneFailure...))
			tm.GitHub.Configure(c.github)
			p := tm.add(pool{replicas: 1, scope: "organization: acme", config: c.config})
			p.untilSays(c.reason, c.says)
		})
	}
}
