// Package credentials finds the GitHub client for the operator's credential or a team's own.
package credentials

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/metrics"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

// Ref names a team's credential Secret. The zero Ref is the operator's credential.
type Ref struct {
	Namespace, Name string
}

// RefOf is the credential that an object in the namespace asks for.
func RefOf(namespace string, from *v1alpha1.CredentialsFrom) Ref {
	if from.SecretName() == "" {
		return Ref{}
	}
	return Ref{Namespace: namespace, Name: from.SecretName()}
}

func (r Ref) String() string {
	if r == (Ref{}) {
		return "operator"
	}
	return r.Namespace + "/" + r.Name
}

// Store reads Secrets live and remembers them briefly, so that rotation needs no restart and no Secret is cached.
type Store struct {
	Reader client.Reader
	// Own holds the operator's flags and environment, which beat OwnSecret. Its private key may be a path.
	Own       github.Credential
	OwnSecret types.NamespacedName
	// AllowedHosts are where a team's Secret may point, besides the operator's own GitHub. "*." matches subdomains.
	AllowedHosts []string
	Refresh      time.Duration
	Options      github.Options

	mu      sync.Mutex
	entries map[Ref]*entry
}

type entry struct {
	usedAt time.Time // Guarded by the store's lock.

	mu         sync.Mutex
	readAt     time.Time
	credential github.Credential
	client     *github.Client
	err        error
}

// Client returns the credential's client. If the Secret has become unusable it returns
// the error together with the last good client, if any, with which runners can still be drained.
func (s *Store) Client(ctx context.Context, ref Ref) (*github.Client, error) {
	e := s.entry(ref)
	e.mu.Lock()
	defer e.mu.Unlock()
	// Someone is probably fixing a broken Secret, so look again soon.
	const afterError = 2 * time.Second
	if age := time.Since(e.readAt); age < s.Refresh && (e.err == nil || age < afterError) {
		return e.client, e.err
	}
	credential, err := s.read(ctx, ref)
	if _, ours := err.(*github.Error); err != nil && !ours { //nolint:errorlint // read returns these unwrapped.
		if e.client != nil {
			return e.client, e.err // The API server is in trouble, not the credential.
		}
		return nil, &github.Error{Reason: v1alpha1.ReasonWaitingForToken, Message: err.Error()}
	}
	if err == nil && (e.client == nil || credential != e.credential) {
		var fresh *github.Client
		if fresh, err = github.NewClient(ref.String(), credential, s.Options); err == nil {
			e.credential, e.client = credential, fresh
		} else {
			err = s.unusable(ref, err)
		}
	}
	e.readAt, e.err = time.Now(), err
	return e.client, e.err
}

func (s *Store) entry(ref Ref) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[Ref]*entry{}
	}
	if s.entries[ref] == nil {
		s.entries[ref] = &entry{}
	}
	s.entries[ref].usedAt = time.Now()
	return s.entries[ref]
}

// ForgetUnused drops the credentials, and their metrics, that nothing has asked for in that long.
func (s *Store) ForgetUnused(idle time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref, e := range s.entries {
		if time.Since(e.usedAt) > idle {
			delete(s.entries, ref)
			metrics.ForgetCredential(ref.String())
		}
	}
}

func (s *Store) unusable(ref Ref, cause error) error {
	if ref == (Ref{}) {
		return github.InvalidCredential(
			"the operator's GitHub credential is unusable: %v; an administrator must fix it, "+
				"or the team can bring its own with githubAPICredentialsFrom", cause)
	}
	return github.InvalidCredential("Secret %s is not a usable GitHub credential: %v", ref, cause)
}

func (s *Store) read(ctx context.Context, ref Ref) (github.Credential, error) {
	if ref == (Ref{}) {
		return s.readOwn(ctx)
	}
	secret := &corev1.Secret{}
	if err := s.Reader.Get(ctx, types.NamespacedName(ref), secret); apierrors.IsNotFound(err) {
		return github.Credential{}, github.InvalidCredential(
			"Secret %s does not exist; create it with: kubectl -n %s create secret generic %s "+
				"--from-literal=github_token=TOKEN", ref, ref.Namespace, ref.Name)
	} else if err != nil {
		return github.Credential{}, fmt.Errorf("read Secret %s: %w", ref, err)
	}
	credential := github.CredentialFromSecret(secret.Data)
	if credential.EnterpriseURL == "" && credential.APIURL == "" {
		credential.EnterpriseURL = s.Own.EnterpriseURL
	}
	if err := s.checkHosts(credential); err != nil {
		return github.Credential{}, s.unusable(ref, err)
	}
	return credential, nil
}

func (s *Store) readOwn(ctx context.Context) (github.Credential, error) {
	secret := &corev1.Secret{}
	if s.OwnSecret.Name != "" {
		if err := s.Reader.Get(ctx, s.OwnSecret, secret); client.IgnoreNotFound(err) != nil {
			return github.Credential{}, fmt.Errorf("read Secret %s: %w", s.OwnSecret, err)
		}
	}
	own := s.Own
	if key, err := os.ReadFile(github.Clean(own.AppPrivateKey)); err == nil {
		own.AppPrivateKey = string(key)
	}
	stored := github.CredentialFromSecret(secret.Data)
	// Pods are told the operator's GitHub at admission, from the flags alone.
	stored.EnterpriseURL, stored.APIURL, stored.RunnerURL = "", "", ""
	return own.Over(stored), nil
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
		if !isOwn && !slices.ContainsFunc(s.AllowedHosts, func(pattern string) bool {
			return hostMatches(pattern, address)
		}) {
			return fmt.Errorf("it names %s://%s; an administrator must add that to --allowed-github-hosts",
				address.Scheme, address.Host)
		}
	}
	return nil
}

// hostMatches takes a host, or a URL's scheme and host. Plain HTTP must be spelled out.
func hostMatches(pattern string, address *url.URL) bool {
	scheme, host, hasScheme := strings.Cut(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(pattern)), "/"), "://")
	if !hasScheme {
		scheme, host = "https", scheme
	}
	if domain, wild := strings.CutPrefix(host, "*."); wild {
		return scheme == address.Scheme && strings.HasSuffix(address.Host, "."+domain)
	}
	return scheme == address.Scheme && host == address.Host
}
