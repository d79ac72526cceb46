package credentials

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// detour is an AutoscalingRunnerSet's proxy and CA. The zero value is the operator's own way to GitHub.
type detour struct {
	proxy httpproxy.Config
	ca    string
}

func (s *Store) readDetour(ctx context.Context, ref Ref) (way detour, _ error) {
	if ref.Route.Via == "" {
		return way, nil
	}
	set := &githubv1alpha1.AutoscalingRunnerSet{}
	if err := readNamed(ctx, s.Reader, "the route", ref.Namespace, ref.Route.Via, set); err != nil {
		return way, err
	}
	if err := s.ProxyRefusal(set.Spec.Proxy); err != nil {
		return way, err
	}
	variables, err := ProxyVariables(ctx, s.Reader, ref.Namespace, set.Spec.Proxy)
	if err != nil {
		return way, err
	}
	way.proxy = httpproxy.Config{
		HTTPProxy:  string(variables[githubv1alpha1.EnvHTTPProxy]),
		HTTPSProxy: string(variables[githubv1alpha1.EnvHTTPSProxy]),
		NoProxy:    string(variables[githubv1alpha1.EnvNoProxy]),
	}
	if source := set.Spec.CA(); source != nil {
		stored := &corev1.ConfigMap{}
		if err := readNamed(ctx, s.Reader, "githubServerTLS", ref.Namespace, source.Name, stored); err != nil {
			return way, err
		}
		way.ca = cmp.Or(stored.Data[source.Key], string(stored.BinaryData[source.Key]))
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(way.ca)) {
			return way, github.InvalidCredential("githubServerTLS: the key %s of ConfigMap %s holds no certificate "+
				"in PEM form", source.Key, source.Name)
		}
	}
	return way, nil
}

// ProxyRefusal holds a team's proxy, which may be nil, to the allowed hosts, since the operator connects to it.
// Its own is allowed too.
func (s *Store) ProxyRefusal(proxy *githubv1alpha1.Proxy) error {
	own := httpproxy.FromEnvironment()
	for _, variable := range proxy.Variables() {
		server := proxy.Server(variable)
		if server == nil || server.Address() == nil {
			continue
		}
		address := server.Address()
		isOwn := func(text string) bool {
			other := (&githubv1alpha1.ProxyServer{URL: text}).Address()
			return other != nil && other.Scheme == address.Scheme && other.Host == address.Host
		}
		if err := s.checkHost(address); err != nil && !isOwn(own.HTTPProxy) && !isOwn(own.HTTPSProxy) {
			return github.InvalidCredential("the proxy cannot be used: %v", err)
		}
	}
	return nil
}

// ProxyVariables are the values of a proxy's variables, with the passwords from its Secrets. The proxy may be nil.
func ProxyVariables(
	ctx context.Context, reader client.Reader, namespace string, proxy *githubv1alpha1.Proxy,
) (map[string][]byte, error) {
	values := map[string][]byte{}
	for _, variable := range proxy.Variables() {
		server := proxy.Server(variable)
		if server == nil {
			values[variable] = []byte(strings.Join(proxy.NoProxy, ","))
			continue
		}
		address := server.Address()
		if address == nil {
			return nil, github.InvalidCredential("the proxy's url is no URL; write it as http://proxy.example.com:3128")
		}
		if name := server.CredentialSecretRef; name != "" {
			secret := &corev1.Secret{}
			if err := readNamed(ctx, reader, "the proxy's credentialSecretRef", namespace, name, secret); err != nil {
				return nil, err
			}
			address.User = url.UserPassword(github.Clean(string(secret.Data["username"])),
				github.Clean(string(secret.Data["password"])))
		}
		values[variable] = []byte(address.String())
	}
	return values, nil
}

// readNamed tells an object that is missing, which the team must mend, from the API server's trouble.
func readNamed(ctx context.Context, reader client.Reader, field, namespace, name string, into client.Object) error {
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
	if apierrors.IsNotFound(err) {
		return github.InvalidCredential("%s cannot be used: %v; create it in namespace %s", field, err, namespace)
	} else if err != nil {
		return fmt.Errorf("read %s: %w", field, err)
	}
	return nil
}

// apply gives the options a transport of their own, if there is a detour. The CA adds to those that are trusted.
func (d detour) apply(options github.Options) github.Options {
	usual, ok := options.Transport.(*http.Transport)
	if !ok || d == (detour{}) {
		return options
	}
	transport := usual.Clone()
	if d.proxy != (httpproxy.Config{}) {
		choose := d.proxy.ProxyFunc()
		transport.Proxy = func(request *http.Request) (*url.URL, error) { return choose(request.URL) }
	}
	if d.ca != "" {
		config := cmp.Or(transport.TLSClientConfig, &tls.Config{MinVersion: tls.VersionTLS12})
		if config.RootCAs == nil {
			config.RootCAs, _ = x509.SystemCertPool() // Without one, the team's CA is all that is trusted.
		}
		config.RootCAs = cmp.Or(config.RootCAs, x509.NewCertPool()).Clone()
		config.RootCAs.AppendCertsFromPEM([]byte(d.ca))
		transport.TLSClientConfig = config
	}
	options.Transport = transport
	return options
}
