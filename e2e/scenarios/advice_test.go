package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// The doctor tells the causes behind one reason apart by the operator's words, so this has the operator say them.
func TestTheDoctorTellsWhatIsBehindARefusal(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values(harness.ScaleSets))
		tm.giveToken()
		tm.putSecret(tm.namespace, "revoked", map[string]string{"github_token": "revoked"})
		tm.putSecret(tm.namespace, "stranger", map[string]string{"github_token": tm.GitHub.AddToken("another")})
		tm.putSecret(tm.namespace, "app", map[string]string{"github_app_id": "1", "github_app_private_key": "wrong"})
		from := func(secret string) string { return "githubAPICredentialsFrom: {secretRef: {name: " + secret + "}}" }
		for _, c := range []struct {
			pool
			check, fix string
		}{
			{pool{kind: autoscalingSet, name: "set-group", scope: tm.GitHubURL + "/acme", config: "runnerGroup: missing"}, "runner group", "edit autoscalingrunnerset/set-group$"},
			{pool{name: "jit-group", scope: "organization: acme", config: jit + ", group: missing, " + from("github")}, "runner group", "edit runnerset/jit-group$"},
			{pool{kind: autoscalingSet, name: "server", scope: "https://git.example.com/acme"}, "host", "git.example.com"},
			{pool{kind: autoscalingSet, name: "proxy", config: "proxy: {https: {url: 'http://proxy.example.com:3128'}}"}, "host", "http://proxy.example.com:3128"},
			{pool{kind: autoscalingSet, name: "ca", config: "githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca}}}"}, "route", "edit autoscalingrunnerset/ca$"},
			{pool{name: "absent", config: from("absent")}, "credential", "^kubectl -n \\S+ create secret generic absent "},
			{pool{name: "revoked", config: from("revoked")}, "credential", "generateName: revoked-.*github_token=TOKEN"},
			{pool{name: "stranger", config: inSet + ", " + from("stranger")}, "credential", "^# at GitHub"},
			{pool{name: "app", config: from("app")}, "credential", "generateName: app-.*github_app_private_key=KEY.pem"},
		} {
			c.replicas = 1
			tm.add(c.pool)
			assert.Regexp(t, c.fix, tm.diagnose(c.name+" "+c.check, ""), c.name)
		}
	})
}

func TestTheSearchForLostDeliveriesBeginsWhenAPoolLeavesItsScaleSet(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, withReceiver(harness.Options{}))
		p := tm.add(pool{config: inSet}).autoscale(0, 2, followJobs)
		p.untilReason(v1alpha1.ReasonRunnersOnline)
		tm.elapse(10 * time.Minute)
		tm.patch(runnerSet, "ci", `{"spec": {"registration": "JIT"}}`)
		require.Len(t, tm.run(1), 1) // No delivery tells of it.
		p.untilScaledTo(0)
	})
}
