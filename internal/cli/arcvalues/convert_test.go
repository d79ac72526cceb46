package arcvalues

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) Values {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	require.NoError(t, err)
	values, err := decode(data)
	require.NoError(t, err)
	return values
}

func TestEachSettingArrivesOrIsNamed(t *testing.T) {
	const on = "enabled: true, secret: {github_webhook_secret_token: a}"
	for _, c := range []struct {
		arc, paddock string
		named        []string
	}{
		{"image: {repository: mirror.test/arc, tag: v0.27.6, pullPolicy: Always}", "image: {pullPolicy: Always}", []string{"image.repository", "image.tag"}},
		{"image: {repository: mirror.test/paddock, tag: v1}", "image: {repository: mirror.test/paddock, tag: v1}", nil},
		{"metrics: {serviceMonitor: true, proxy: {enabled: false, image: {tag: v1}}}", "metrics: {serviceMonitor: {enable: true}}", []string{"metrics.proxy.enabled", "metrics.proxy"}},
		{"syncPeriod: '0', dockerGID: 121, nodeSelector: {ci: ''}, affinity: {}", "syncPeriod: 0s, dockerGID: 121, nodeSelector: {ci: ''}", nil},
		{"authSecret: {github_token: a}", "authSecret: {github_token: a, create: true}", []string{"authSecret"}},
		{"enableLeaderElection: false", "enableLeaderElection: false, replicaCount: 1", nil},
		{"resources: {limits: {cpu: 10m}}, securityContext: {runAsUser: 0}", "resources: {limits: {cpu: 10m}, requests: {cpu: 10m}}", []string{"securityContext.runAsUser"}},
		{
			"flags: {logLevel: debug, watchSingleNamespace: ci, k8sClientRateLimiterQPS: 50, updateStrategy: eventual}, metrics: {controllerManagerAddr: ':8080'}",
			"scaleSets: {enabled: true}, logLevel: debug, scope: {singleNamespace: true, watchNamespace: ci}, " +
				"extraArgs: [--k8s-client-rate-limiter-qps=50], metrics: {port: 8080}", []string{"metrics.controllerManagerAddr", "flags.updateStrategy"},
		},
		{
			"env: {A: 1}, githubWebhookServer: {" + on + ", replicaCount: 2, env: [{name: A, value: '2'}, {name: B, value: b}, {name: GITHUB_TOKEN, value: c}]}",
			"env: [{name: A, value: '1'}, {name: B, value: b}], githubWebhookServer: {" + on + "}",
			[]string{"githubWebhookServer.env", "githubWebhookServer.env", "githubWebhookServer.replicaCount", "githubWebhookServer"},
		},
		{
			"githubWebhookServer: {" + on + ", service: {type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]}, " +
				"ingress: {enabled: true, hosts: [{host: a.test, paths: [/hook]}]}}",
			"githubWebhookServer: {" + on + ", service: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}, " +
				"ingress: {enabled: true, hosts: [{host: a.test, paths: [{path: /hook, pathType: ImplementationSpecific}]}]}}", nil,
		},
		{
			"serviceAccount: {create: false}, labels: {app.kubernetes.io/name: arc, team: ci}, metrics: {port: 8081}",
			"labels: {team: ci}, metrics: {port: 8081}, healthProbeBindAddress: ':8082'", []string{"serviceAccount.create", "labels"},
		},
		{"githubConfigUrl: 'https://github.com/acme', minRunners: 1", "", nil},
	} {
		result := Convert(parse(t, c.arc))
		if c.paddock != "" {
			assert.Equal(t, result.Values, Convert(Clone(result.Values)).Values, "converting again changes nothing")
		}
		Take(result.Values, DockerDaemon)
		Take(result.Values, TeamsTrust)
		assert.Equal(t, parse(t, c.paddock), result.Values, c.arc)
		var named []string
		for _, note := range result.Notes {
			if assert.False(t, note.IsError, note); note.Path != "" {
				named = append(named, note.Path)
			}
		}
		assert.Equal(t, c.named, named, c.arc)
	}
}

func TestWhatARCsJobsReliedOnIsKeptAndExplained(t *testing.T) {
	const both = "defaultDockerDaemon: Root, teamsTrustEachOther: true"
	for _, c := range []struct{ arc, paddock, says string }{
		{"", both, "root on its node.*take the others' jobs.*automountServiceAccountToken.*SelfRegistering"},
		{"syncPeriod: 1m", "syncPeriod: 1m, " + both, "root on its node.*take the others' jobs"},
		{"syncPeriod: 1m, scaleSets: {enabled: true}", "syncPeriod: 1m, scaleSets: {enabled: true}, " + both, "root on its node"},
		{"defaultDockerDaemon: Rootless, teamsTrustEachOther: false", "defaultDockerDaemon: Rootless, teamsTrustEachOther: false", ""},
		// Its teams write their whole pods, and bring their own credentials.
		{"flags: {logLevel: info}", "logLevel: info, scaleSets: {enabled: true}", ""},
	} {
		result := Convert(parse(t, c.arc))
		assert.Equal(t, parse(t, c.paddock), result.Values, c.arc)
		said := fmt.Sprint(result.Notes)
		if assert.Regexp(t, c.says, said, c.arc); c.says == "" {
			assert.NotContains(t, said, "has been added", c.arc)
		}
	}
}

func TestMetricsThatWereOpenAreNotAndScrapersAreTold(t *testing.T) {
	for _, arc := range []string{
		"metrics: {controllerManagerAddr: ':8080'}", "controller: {metrics: {controllerManagerAddr: ':8080'}}",
		"metrics: {proxy: {enabled: false}}", "kube_rbac_proxy: {enabled: false}",
	} {
		result := Convert(parse(t, arc))
		assert.Nil(t, Get[any](result.Values, "metrics.secure"), arc)
		assert.Regexp(t, "HTTPS.*paddock-metrics-reader", fmt.Sprint(result.Notes), arc)
	}
	assert.NotContains(t, fmt.Sprint(Convert(parse(t, "metrics: {proxy: {enabled: true}}")).Notes), "metrics.proxy")
	asked := Convert(parse(t, "metrics: {secure: false, controllerManagerAddr: ':8080'}"))
	assert.Equal(t, false, Get[any](asked.Values, "metrics.secure"), "it was asked for by name")
	assert.NotContains(t, fmt.Sprint(asked.Notes), "HTTPS")
}

func TestWhatMayBeACredentialIsRemoved(t *testing.T) {
	const harmless = "image: {dindSidecarRepositoryAndTag: 'docker:dind@sha256:abc'}"
	values := parse(t, harmless+", authSecret: {name: own, github_token: a}, githubWebhookServer: {secret: {github_webhook_secret_token: a}}, "+
		"env: {HTTPS_PROXY: 'me:a@proxy:3128', VAULT_TOKEN: a, TZ: UTC}, dockerRegistryMirror: 'https://a@mirror.test', extraArgs: [--github-token=ghp_0123456789abcdefgh]")
	assert.Equal(t, []string{"env.HTTPS_PROXY", "env.VAULT_TOKEN", "dockerRegistryMirror", "extraArgs"}, RemoveSecrets(values))
	assert.Equal(t, parse(t, harmless+", authSecret: {name: own}, env: [{name: TZ, value: UTC}]"), values)
}
