// Package credentials finds the GitHub client for the operator's credential or a team's own.
package credentials

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

// Ref names the credential that a namespace uses: its own Secret or, without a Name, one of the operator's.
type Ref struct {
	Namespace, Name string
	// Shared is the operator's Secret that the namespace has picked, or empty for the default one.
	Shared string
	// Route, if it is set, says where a team's own credential is used. Its Secret then names no host.
	Route v1alpha1.Route
}

// Of is the credential that a config in the namespace asks for.
func Of(namespace string, config *v1alpha1.RunnerConfig) Ref {
	ref := Ref{Namespace: namespace, Name: config.GitHubAPICredentialsFrom.SecretName(), Route: config.Route}
	if ref.Name == "" {
		ref.Shared = config.SharedCredential
	}
	return ref
}

// Source is the same for all namespaces that use one credential.
func (r Ref) Source() Ref {
	if r.Name == "" {
		return Ref{Shared: r.Shared}
	}
	return r
}

func (r Ref) String() string {
	if r.Name == "" {
		return strings.TrimSuffix("operator:"+r.Shared, ":")
	}
	return r.Namespace + "/" + r.Name
}

const (
	// All namespaces' Secrets are read through one client, whose rate none of them may use up.
	readsPerSecond, readBurst = 5, 20
	readTimeout               = 20 * time.Second
	// patience is how long a read is waited for by those who have the last one's result to go on with.
	patience = time.Second
	// afterError is short, since someone is probably fixing the Secret.
	afterError = 2 * time.Second
	// retention is how long a credential that nothing asks for is kept.
	retention = time.Hour
)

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

	// mu guards the entries' fields too. It is never held across a call.
	mu      sync.Mutex
	entries map[Ref]*entry
	paces   map[string]*rate.Limiter
}

type entry struct {
	usedAt, staleAt time.Time
	// reading is closed when the read under way has ended. It is waited for until patientUntil.
	reading      chan struct{}
	patientUntil time.Time

	credential github.Credential
	detour     detour
	client     *github.Client
	// teams holds the client as each namespace gets it, so that it is the same until the credential changes.
	teams map[string]*github.Client
	err   error
}

// Client returns the credential's client, whose calls count as the namespace's. If the Secret has become unusable
// it returns the error together with the last good client, if any, with which runners can still be drained.
func (s *Store) Client(ctx context.Context, ref Ref) (*github.Client, error) {
	e, reading, impatience := s.entry(ctx, ref.Source())
	if reading != nil {
		select {
		case <-reading:
		case <-impatience:
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.client == nil && e.err == nil:
		return nil, notRead(fmt.Errorf("the credential %s has not been read yet: %w", ref, ctx.Err()))
	case e.client != nil && e.teams[ref.Namespace] == nil:
		e.teams[ref.Namespace] = e.client.For(ref.Namespace)
	}
	return e.teams[ref.Namespace], e.err
}

func notRead(cause error) error {
	return &github.Error{Reason: v1alpha1.ReasonWaitingForToken, Message: cause.Error()}
}

// entry starts a read if one is due. It returns the read under way, if any, and when to stop waiting for it.
func (s *Store) entry(ctx context.Context, ref Ref) (e *entry, reading <-chan struct{}, impatience <-chan time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries, s.paces = map[Ref]*entry{}, map[string]*rate.Limiter{}
	}
	if e = s.entries[ref]; e == nil {
		s.forgetUnused() // A standby has no sweeper to do this.
		e = &entry{}
		s.entries[ref] = e
	}
	if e.usedAt = time.Now(); e.reading == nil && !e.usedAt.Before(e.staleAt) {
		if s.paces[ref.Namespace] == nil {
			s.paces[ref.Namespace] = rate.NewLimiter(readsPerSecond, readBurst)
		}
		delay := s.paces[ref.Namespace].Reserve().Delay()
		if e.reading = make(chan struct{}); delay == 0 {
			e.patientUntil = e.usedAt.Add(patience)
		}
		go func() {
			time.Sleep(delay)
			s.reread(context.WithoutCancel(ctx), ref, e)
		}()
	}
	if e.reading != nil && (e.client != nil || e.err != nil) {
		wait := time.Until(e.patientUntil)
		if wait <= 0 {
			return e, nil, nil
		}
		impatience = time.After(wait)
	}
	return e, e.reading, impatience
}

// reread runs in the background, so that a caller can give up at any time, and one that does fails no other.
func (s *Store) reread(ctx context.Context, ref Ref, e *entry) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	credential, err := s.read(ctx, ref)
	var (
		way   detour
		fresh *github.Client
	)
	if err == nil {
		way, err = s.readDetour(ctx, ref)
	}
	// Only this read writes those.
	if err == nil && (e.client == nil || credential != e.credential || way != e.detour) {
		if fresh, err = github.NewClient(ref.String(), credential, way.apply(s.Options)); err != nil {
			err = s.unusable(ref, err)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if fresh != nil {
		if e.client != nil {
			e.client.ForgetMetrics()
		}
		e.credential, e.detour, e.client, e.teams = credential, way, fresh, map[string]*github.Client{}
	}
	// Any other error is the API server's trouble, which changes nothing about a credential that is known.
	if _, isUnusable := errors.AsType[*github.Error](err); err == nil || isUnusable {
		e.err = err
	} else if e.client == nil {
		e.err = notRead(err)
	}
	if e.staleAt = time.Now().Add(s.Refresh); err != nil {
		e.staleAt = time.Now().Add(min(s.Refresh, afterError))
	}
	close(e.reading)
	e.reading = nil
}

// ForgetUnused drops the credentials, and their metrics, that nothing has asked for in an hour.
func (s *Store) ForgetUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetUnused()
}

func (s *Store) forgetUnused() {
	now := time.Now()
	for ref, e := range s.entries {
		if now.Sub(e.usedAt) > retention {
			delete(s.entries, ref)
			if e.client != nil {
				e.client.ForgetMetrics()
			}
		}
	}
	maps.DeleteFunc(s.paces, func(_ string, pace *rate.Limiter) bool { return pace.TokensAt(now) == readBurst })
}
