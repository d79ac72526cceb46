package githubv1alpha1

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Config is the runner config of the set's pods. It is meaningful once the object is valid.
func (s *AutoscalingRunnerSet) Config() *v1alpha1.RunnerConfig {
	spec := &s.Spec
	config := parseConfigURL(spec.GitHubConfigURL)
	config.Registration, config.ScaleSetName = v1alpha1.RegistrationScaleSet, cmp.Or(spec.RunnerScaleSetName, s.Name)
	config.Group, config.Labels, config.DockerEnabled = spec.RunnerGroup, spec.RunnerScaleSetLabels, new(false)
	config.GitHubAPICredentialsFrom = &v1alpha1.CredentialsFrom{
		SecretRef: v1alpha1.SecretReference{Name: spec.GitHubConfigSecret},
	}
	if strings.EqualFold(cmp.Or(s.Annotations[v1alpha1.AnnotationCache],
		spec.Template.Annotations[v1alpha1.AnnotationCache]), "false") {
		config.Cache = new(false)
	}
	if len(spec.Proxy.Variables()) > 0 || spec.CA() != nil {
		config.Route.Via = s.Name
	}
	if runner := v1alpha1.FindContainer(spec.Template.Spec.Containers, v1alpha1.ContainerRunner); runner != nil {
		config.WorkDir = runner.WorkingDir
		// The chart's container mode is not in the object. Only the hooks for Kubernetes need the pod's name.
		if v1alpha1.FindEnv(runner, v1alpha1.EnvContainerHooks) != nil &&
			v1alpha1.FindEnv(runner, "ACTIONS_RUNNER_POD_NAME") != nil {
			config.ContainerMode = string(v1alpha1.ModeKubernetes)
		}
	}
	return config
}

// Annotations name the set and its group as ARC does, on the object and on each of its pods.
func Annotations(config *v1alpha1.RunnerConfig) map[string]string {
	return map[string]string{
		AnnotationSetName: config.ScaleSetName, AnnotationGroupName: cmp.Or(config.Group, "Default"),
	}
}

// parseConfigURL gives a config with only a host and a scope, or an empty one if the text is no such address.
func parseConfigURL(text string) *v1alpha1.RunnerConfig {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" ||
		address.User != nil {
		return &v1alpha1.RunnerConfig{}
	}
	config := &v1alpha1.RunnerConfig{Route: v1alpha1.Route{URL: address.Scheme + "://" + strings.ToLower(address.Host)}}
	path := strings.Trim(address.Path, "/")
	switch scope := v1alpha1.ParseScope(path); {
	case !scope.IsValid():
		return &v1alpha1.RunnerConfig{}
	case scope.Kind == v1alpha1.ScopeEnterprise:
		_, config.Enterprise, _ = strings.Cut(path, "/")
	case scope.Kind == v1alpha1.ScopeRepository:
		config.Repository = path
	default:
		config.Organization = path
	}
	return config
}

// Bounds are the spare runners and the most runners.
func (s *AutoscalingRunnerSetSpec) Bounds() (spare, most int32) {
	most = int32(min(max(ptr.Deref(s.MaxRunners, v1alpha1.MaxReplicas), 0), v1alpha1.MaxReplicas))
	return int32(min(max(ptr.Deref(s.MinRunners, 0), 0), int64(most))), most
}

// CA is where the private CA is, or nil.
func (s *AutoscalingRunnerSetSpec) CA() *corev1.ConfigMapKeySelector {
	if s.GitHubServerTLS == nil || s.GitHubServerTLS.CertificateFrom == nil {
		return nil
	}
	return s.GitHubServerTLS.CertificateFrom.ConfigMapKeyRef
}

// The variables by which the runner learns of its proxy.
const (
	EnvHTTPProxy  = "http_proxy"
	EnvHTTPSProxy = "https_proxy"
	EnvNoProxy    = "no_proxy"
)

// Variables names those of the three that have a value. The proxy may be nil.
func (p *Proxy) Variables() (names []string) {
	for _, name := range []string{EnvHTTPProxy, EnvHTTPSProxy} {
		if p.Server(name) != nil {
			names = append(names, name)
		}
	}
	if p != nil && len(p.NoProxy) > 0 {
		names = append(names, EnvNoProxy)
	}
	return names
}

// Server is the one that a variable stands for, or nil.
func (p *Proxy) Server(variable string) (server *ProxyServer) {
	switch {
	case p == nil:
	case variable == EnvHTTPProxy:
		server = p.HTTP
	case variable == EnvHTTPSProxy:
		server = p.HTTPS
	}
	if server == nil || server.URL == "" {
		return nil
	}
	return server
}

// Address is the server's URL, or nil if it has none that can be used. Without a scheme it is http, as for curl.
func (s *ProxyServer) Address() *url.URL {
	text := strings.TrimSpace(s.URL)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, address.Scheme) {
		return nil
	}
	return address
}

// IsARCs reports whether ARC has served the object, and Paddock has not begun to take it over.
func (s *AutoscalingRunnerSet) IsARCs() bool {
	return slices.Contains(s.Finalizers, FinalizerARC) && !slices.Contains(s.Finalizers, v1alpha1.FinalizerDrain)
}

// HoldsAccount reports whether Paddock has undertaken to set that service account of the object's Helm release free.
func (s *AutoscalingRunnerSet) HoldsAccount(name string) bool {
	return slices.Contains(s.Finalizers, v1alpha1.FinalizerChartObjects) &&
		slices.Contains(strings.Split(s.Annotations[v1alpha1.AnnotationChartObjects], ","), "ServiceAccount/"+name)
}
