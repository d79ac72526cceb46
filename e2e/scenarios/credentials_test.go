package scenarios

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

func TestEveryCredentialAndScope(t *testing.T) {
	onCluster(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	app := func(blockType string, der []byte, newline string) map[string]string {
		text := string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
		return map[string]string{"github_app_id": "7\n", "github_app_installation_id": "42\n", "github_app_private_key": strings.ReplaceAll(text, "\n", newline)}
	}

	tm := install(t, harness.Options{Env: []string{"GITHUB_BASICAUTH_USERNAME=proxy", "GITHUB_BASICAUTH_PASSWORD=pass word"}})
	tm.GitHub.Revoke(tm.Token) // Basic auth comes first.
	tm.GitHub.AddBasicAuth("proxy", "pass word", "acme", "enterprises/big")
	tm.GitHub.AddApp(githubsim.App{ID: "7", InstallationID: "42", Key: &key.PublicKey, Owners: []string{"team", "enterprises/big"}})
	tm.startReplica()
	tm.namespace = tm.addNamespace(allowedScopes)
	for name, data := range map[string]map[string]string{
		"token": {"github_token": tm.GitHub.AddToken("team") + "\n"},
		"pkcs1": app("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key), "\r\n"),
		"pkcs8": app("PRIVATE KEY", pkcs8, "\n"),
	} {
		tm.putSecret(tm.namespace, name, data)
		tm.up(pool{name: name, replicas: 1, scope: "organization: team", config: "githubAPICredentialsFrom: {secretRef: {name: " + name + "}}"})
	}
	for name, scope := range map[string]string{"repo": "repository: Acme/App", "org": "organization: acme", "enterprise": "enterprise: big"} {
		tm.up(pool{name: name, replicas: 1, scope: scope})
	}
	assert.Equal(t, "enterprises/big", tm.GitHub.Runners("enterprise-")[0].Scope)

	closed := tm.add(pool{name: "closed", replicas: 1, scope: "enterprise: big", config: "githubAPICredentialsFrom: {secretRef: {name: pkcs8}}"})
	assert.Contains(t, closed.untilReason(v1alpha1.ReasonGitHubRefused), "403: Resource not accessible by integration")
}

func TestBadCredentialIsAConditionAndRotationNeedsNoRestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.Missing = []string{"acme/nope"} })
		assert.Contains(t, tm.add(pool{name: "nope", replicas: 1, scope: "repository: acme/nope"}).untilReason(v1alpha1.ReasonGitHubRefused), "404: Not Found")

		own := tm.add(pool{name: "own", replicas: 1, config: ownCredential})
		assert.Contains(t, own.untilReason(v1alpha1.ReasonCredentialInvalid), "create secret generic github")
		for want, data := range map[string]map[string]string{
			"--allowed-github-hosts": {"github_token": "t", "github_enterprise_url": "https://127.0.0.1:1"},
			"RSA key as PEM text":    {"github_app_id": "1", "github_app_installation_id": "1", "github_app_private_key": tm.Kubeconfig},
			"401: Bad credentials":   {"github_token": "wrong"},
		} {
			tm.putSecret(tm.namespace, "github", data)
			tm.untilTrue("the condition says "+want, func() bool { return strings.Contains(own.state().Message, want) })
		}
		assert.Empty(t, tm.starts(), "no pod is started to fail")
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
		own.untilSettled()

		shared := tm.up(pool{name: "shared", replicas: 1})
		tm.GitHub.Revoke(tm.Token)
		shared.untilReason(v1alpha1.ReasonGitHubRefused)
		tm.putSecret(tm.Name, "controller-manager", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
		shared.untilSettled()
	})
}

func TestOperatorWithoutACredentialServesTeamsThatBringOne(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values("authSecret.enabled=false"))
		assert.Contains(t, tm.add(pool{name: "shared", replicas: 1}).untilReason(v1alpha1.ReasonCredentialInvalid), "githubAPICredentialsFrom")
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.Token})
		tm.up(pool{replicas: 1, config: ownCredential})
	})
}

// The proxy answers for every host itself, so no request leaves this machine.
func TestHostedGitHubsThroughAProxyWithAPrivateCA(t *testing.T) {
	onCluster(t)
	hosts := []string{"api.github.com", "api.octo.ghe.com", "ghes.example"}
	chain, key, err := cert.GenerateSelfSignedCertKey(hosts[0], nil, hosts[1:])
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(chain, key)
	require.NoError(t, err)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, chain, 0o600))

	var seen sync.Map
	github := githubsim.New()
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Host+r.URL.Path, true)
		r.URL.Path = "/api/v3" + strings.TrimPrefix(r.URL.Path, "/api/v3")
		github.ServeHTTP(w, r)
	}))
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	front.StartTLS()
	t.Cleanup(front.Close)
	proxy := httptest.NewServer(tunnelTo(t, front.Listener.Addr().String()))
	t.Cleanup(proxy.Close)

	tm := start(t, harness.Options{
		Values: []string{"githubEnterpriseServerURL=", "allowedGitHubHosts={*.ghe.com,ghes.example}"},
		Args:   []string{"--github-ca-file=" + caFile}, Env: []string{"HTTPS_PROXY=" + proxy.URL, "GITHUB_TOKEN=" + github.AddToken("acme")},
	})
	t.Cleanup(tm.Nodes.Pause(tm.namespace)) // Its pods could not reach these hosts.
	tm.add(pool{name: "hosted", replicas: 1})
	for name, address := range map[string]string{"residency": "https://octo.ghe.com", "server": "https://ghes.example"} {
		tm.putSecret(tm.namespace, name, map[string]string{"github_token": github.AddToken("acme"), "github_enterprise_url": address})
		tm.add(pool{name: name, replicas: 1, config: "githubAPICredentialsFrom: {secretRef: {name: " + name + "}}"})
	}
	untilEqual(tm, "ungated pods", 3, func() int { return len(tm.ungated()) })
	for _, base := range []string{"api.github.com", "api.octo.ghe.com", "ghes.example/api/v3"} {
		_, asked := seen.Load(base + "/repos/acme/app/actions/runners/registration-token")
		assert.True(t, asked, base)
	}
	var addresses []string
	for _, secret := range tm.tokenSecrets() {
		addresses = append(addresses, string(secret.Data["github-url"]))
	}
	assert.ElementsMatch(t, []string{"https://github.com/", "https://octo.ghe.com/", "https://ghes.example/"}, addresses)
}

func tunnelTo(t *testing.T, address string) http.HandlerFunc {
	t.Helper()
	return func(w http.ResponseWriter, _ *http.Request) {
		backend, err := net.Dial("tcp", address)
		if !assert.NoError(t, err) {
			return
		}
		defer backend.Close()
		caller, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer caller.Close()
		_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(caller, backend) }()
		_, _ = io.Copy(backend, caller)
	}
}

func TestARepositoryThatMovesOutOfPolicyGetsNoTokenAndStillDrains(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.allowScopes("acme/app")
		p := tm.up(pool{replicas: 1})
		tm.GitHub.Rename("acme/app", "acme/vault")
		isTokenForNewName := func(r githubsim.Request) bool {
			return strings.HasSuffix(r.Path, "/registration-token") && !strings.Contains(r.Path, "/acme/app/")
		}

		// A new credential asks for a token at once.
		tm.putSecret(tm.Name, "controller-manager", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
		p.untilSays(v1alpha1.ReasonRepositoryMoved, "acme/app to acme/vault.*kubectl annotate")
		untilEqual(tm, "token Secrets", 0, func() int { return len(tm.tokenSecrets()) })
		p.scale(0)
		untilEqual(tm, "runners at GitHub", 0, func() int { return len(tm.GitHub.Runners("")) })
		assert.Zero(t, tm.requests(isTokenForNewName))

		t.Cleanup(tm.Nodes.Pause(tm.namespace)) // The simulator takes no registration at the old address.
		p.scale(1)
		p.untilReason(v1alpha1.ReasonRepositoryMoved)
		tm.allowScopes("acme/app, acme/vault")
		tm.untilTrue("a token for the new name", func() bool { return len(tm.tokenSecrets()) == 1 })
		assert.Positive(t, tm.requests(isTokenForNewName))
	})
}
