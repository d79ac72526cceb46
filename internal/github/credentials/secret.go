package credentials

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

func (s *Store) unusable(ref Ref, cause error) error {
	if ref.Shared != "" {
		return github.InvalidCredential("the namespace's annotation %s picks the operator's Secret %s, which is "+
			"unusable: %v; an administrator must fix it", v1alpha1.AnnotationCredential, ref.Shared, cause)
	}
	if ref.Name == "" {
		return github.InvalidCredential(
			"the operator's GitHub credential is unusable: %v; an administrator must fix it, "+
				"or the team can bring its own with githubAPICredentialsFrom", cause)
	}
	return github.InvalidCredential("Secret %s is not a usable GitHub credential: %v", ref, cause)
}

func (s *Store) read(ctx context.Context, ref Ref) (_ github.Credential, err error) {
	secret, name := &corev1.Secret{}, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	if ref.Name == "" {
		name = types.NamespacedName{Namespace: s.OwnSecret.Namespace, Name: cmp.Or(ref.Shared, s.OwnSecret.Name)}
	}
	if name.Name != "" {
		err = s.Reader.Get(ctx, name, secret)
	}
	switch stored := github.CredentialFromSecret(secret.Data); {
	case client.IgnoreNotFound(err) != nil:
		return github.Credential{}, fmt.Errorf("read Secret %s: %w", name, err)
	case ref.Name != "" && err != nil:
		return github.Credential{}, github.InvalidCredential(
			"Secret %s does not exist; create it with: kubectl -n %s create secret generic %s "+
				"--from-literal=github_token=TOKEN", ref, ref.Namespace, ref.Name)
	case ref.Name != "":
		return s.ofTeam(ref, stored)
	case ref.Shared == "":
		return s.own(stored), nil
	case secret.Labels[v1alpha1.LabelCredential] != "true":
		// One message for both, so that it does not tell which other Secrets exist.
		return github.Credential{}, s.unusable(ref, fmt.Errorf("it must exist in namespace %s, with the label %s=true",
			name.Namespace, v1alpha1.LabelCredential))
	default:
		return s.picked(stored), nil
	}
}

func (s *Store) ofTeam(ref Ref, credential github.Credential) (github.Credential, error) {
	if ref.Route.URL != "" {
		credential.EnterpriseURL = ref.Route.URL
	} else if credential.EnterpriseURL == "" && credential.APIURL == "" {
		credential.EnterpriseURL = s.Own.EnterpriseURL
	}
	if err := s.checkHosts(credential); err != nil && ref.Route.URL != "" {
		return github.Credential{}, github.InvalidCredential("githubConfigUrl cannot be used: %v", err)
	} else if err != nil {
		return github.Credential{}, s.unusable(ref, err)
	}
	return credential, nil
}

func (s *Store) own(stored github.Credential) github.Credential {
	own := s.Own
	if key, err := os.ReadFile(github.Clean(own.AppPrivateKey)); err == nil {
		own.AppPrivateKey = string(key)
	}
	// Pods are told the operator's GitHub at admission, from the flags alone.
	stored.EnterpriseURL, stored.APIURL, stored.RunnerURL = "", "", ""
	return own.Over(stored)
}

// picked trusts the Secret's hosts, since only an administrator can write it.
func (s *Store) picked(stored github.Credential) github.Credential {
	if stored.EnterpriseURL != "" || stored.APIURL != "" {
		return stored
	}
	return stored.Over(github.Credential{
		EnterpriseURL: s.Own.EnterpriseURL, APIURL: s.Own.APIURL, RunnerURL: s.Own.RunnerURL,
	})
}

// checkHosts keeps a team from aiming the operator at hosts that only it can reach.
func (s *Store) checkHosts(credential github.Credential) error {
	endpoint, err := credential.Endpoint()
	if err != nil {
		return err
	}
	own, err := s.Own.Endpoint()
	if err != nil {
		return err
	}
	for _, address := range []*url.URL{endpoint.API, endpoint.Web} {
		isOwn := *address == *own.API || *address == *own.Web
		if err := s.checkHost(address); !isOwn && err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) checkHost(address *url.URL) error {
	if slices.ContainsFunc(s.AllowedHosts, func(pattern string) bool { return HostMatches(pattern, address) }) {
		return nil
	}
	return fmt.Errorf("it names %s://%s; an administrator must add that to --allowed-github-hosts",
		address.Scheme, address.Host)
}

// HostMatches takes a host, or a URL's scheme and host. Plain HTTP must be spelled out.
func HostMatches(pattern string, address *url.URL) bool {
	scheme, host, hasScheme := strings.Cut(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(pattern)), "/"), "://")
	if !hasScheme {
		scheme, host = "https", scheme
	}
	if domain, wild := strings.CutPrefix(host, "*."); wild {
		return scheme == address.Scheme && strings.HasSuffix(address.Host, "."+domain)
	}
	return scheme == address.Scheme && host == address.Host
}
