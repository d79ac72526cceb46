package autoscale

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/reconcile/condition"
)

func repositoryScope(name string) v1alpha1.Scope {
	return v1alpha1.NewScope(v1alpha1.ScopeRepository, name)
}

// reader is the client with which a pool may read a repository that its scope covers. It can wait for the
// credential, so it is called only outside the controllers' workers.
func (t *Tracker) reader(
	ctx context.Context, p *scaledPool, from *v1alpha1.CredentialsFrom, repository string,
) (*github.Client, condition.State) {
	if denial := p.readDenial(from, repository); denial != "" {
		return nil, condition.State{Reason: v1alpha1.ReasonScopeNotAllowed, Message: denial}
	}
	api, err := t.Credentials.Client(ctx, p.credential(from))
	if err != nil {
		return nil, condition.FromGitHub(repositoryScope(repository), err)
	}
	return api.In(repositoryScope(repository)), condition.State{}
}

func (p *scaledPool) credential(from *v1alpha1.CredentialsFrom) credentials.Ref {
	return credentials.RefOf(p.Namespace, from, p.namespace.Credential)
}

func (p *scaledPool) readDenial(from *v1alpha1.CredentialsFrom, repository string) string {
	if p.namespace.Invalid != "" {
		return p.namespace.Invalid
	}
	if p.namespace.AllowedScopes.Allows(p.written.Scope) {
		return ""
	}
	return p.namespace.ScopeDenial(repositoryScope(repository), from.SecretName())
}

// moveDenial says why the pool may not follow a repository to a new name, or is empty if it may.
func (p *scaledPool) moveDenial(from *v1alpha1.CredentialsFrom, to string) string {
	scope := p.written.Scope
	if owner, _, _ := strings.Cut(to, "/"); scope.Kind != v1alpha1.ScopeOrganization {
		return p.namespace.MoveDenial(to, from.SecretName())
	} else if owner != scope.Name {
		return "the runners of " + scope.Name + " cannot run its jobs any more"
	}
	return p.readDenial(from, to)
}

// follow makes a read under a repository's name and, if it has moved and policy allows, under its new name.
func follow[T any](
	t *Tracker, p *scaledPool, from *v1alpha1.CredentialsFrom, repository string, read func(string) (T, error),
) (T, error) {
	result, err := read(repository)
	moved, hasMoved := errors.AsType[*github.MovedError](err)
	switch {
	case err == nil:
		t.noteMove(p, repository, "")
	case hasMoved:
		if t.noteMove(p, repository, moved.To); p.moveDenial(from, moved.To) == "" {
			return read(moved.To)
		}
	}
	return result, err
}

// moves holds, for each autoscaler, the new names of the repositories that it names. No inner map is ever changed.
type moves struct {
	mu    sync.Mutex
	names map[types.NamespacedName]map[string]string
}

func (m *moves) of(autoscaler types.NamespacedName) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.names[autoscaler]
}

func (m *moves) forget(autoscaler types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.names, autoscaler)
}

// noteMove remembers a repository's new name. An empty one says that the old name is good.
func (t *Tracker) noteMove(p *scaledPool, from, to string) {
	t.moves.mu.Lock()
	defer t.moves.mu.Unlock()
	if _, isNamed := slices.BinarySearch(p.named, from); !isNamed || t.moves.names[p.autoscaler][from] == to {
		return
	}
	names := map[string]string{}
	maps.Copy(names, t.moves.names[p.autoscaler])
	names[from], t.moves.names[p.autoscaler] = to, names
	t.poolsChanged()
	t.notify.Wake(reconcile.Request{NamespacedName: p.autoscaler}, 0)
}

// applyMoves has the pool also count jobs under the new names that policy allows, since events carry only those.
func (p *scaledPool) applyMoves(names map[string]string) {
	if p.runners, p.polled = p.written, p.named; len(names) == 0 {
		return
	}
	p.polled = slices.Clone(p.named)
	for _, from := range p.named {
		to := names[from]
		if to == "" {
			continue
		}
		field, credential := "spec.metrics[].repositoryNames", p.anyCredential()
		if p.written.Scope.Kind == v1alpha1.ScopeRepository {
			field, credential = "the target's repository", p.config.GitHubAPICredentialsFrom
		}
		moved := &github.MovedError{From: from, To: to}
		if denial := p.moveDenial(credential, to); denial != "" {
			p.moved = condition.New(v1alpha1.ReasonRepositoryMoved, "%v, and its jobs do not count; correct %s; %s",
				moved, field, denial)
			continue
		}
		if p.polled = append(p.polled, to); p.written.Scope.Kind == v1alpha1.ScopeRepository {
			p.runners.MovedTo = to
		}
		if !p.moved.IsSet() {
			p.moved = condition.New(v1alpha1.ReasonRepositoryMoved,
				"%v; its jobs count until someone reuses the old name, so correct %s", moved, field)
		}
	}
	slices.Sort(p.polled)
}
