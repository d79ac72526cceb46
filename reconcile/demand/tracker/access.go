package tracker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/model/condition"
)

func repositoryScope(name string) v1alpha1.Scope {
	return v1alpha1.NewScope(v1alpha1.ScopeRepository, name)
}

// reader is the client with which a pool may read a repository that its scope covers. It can wait for the
// credential, so it is called only outside the controllers' workers.
func (t *Tracker) reader(
	ctx context.Context, p *Scaled, from *v1alpha1.CredentialsFrom, repository string,
) (*github.Client, condition.State) {
	if denial := p.readDenial(from, repository); denial.IsSet() {
		return nil, denial
	}
	api, err := t.Credentials.Client(ctx, p.credential(from))
	if err != nil {
		return nil, github.StateOf(repositoryScope(repository), err)
	}
	// Another GitHub would answer for a repository that only has the same name.
	if target, _ := t.Credentials.Client(ctx, p.runnersCredential()); target != nil &&
		t.Credentials.HostAt(target.Host()) != t.Credentials.HostAt(api.Host()) {
		return nil, condition.New(v1alpha1.ReasonCredentialInvalid, "the autoscaler's credential is for %s, but the "+
			"target's runners register at %s; set githubAPICredentialsFrom to a Secret for that GitHub",
			api.Host(), target.Host())
	}
	return api.In(repositoryScope(repository)), condition.State{}
}

func (p *Scaled) credential(from *v1alpha1.CredentialsFrom) credentials.Ref {
	config := *p.Target.Config
	config.GitHubAPICredentialsFrom = from
	return credentials.Of(p.Namespace, p.Team.Bind(&config))
}

func (p *Scaled) runnersCredential() credentials.Ref {
	return p.credential(p.Target.Config.GitHubAPICredentialsFrom)
}

func (p *Scaled) readDenial(from *v1alpha1.CredentialsFrom, repository string) condition.State {
	scope := p.written.Scope
	if !p.Team.AllowedScopes.Allows(scope) {
		scope = repositoryScope(repository)
	}
	if denial := cmp.Or(p.Team.Invalid, p.Team.ScopeDenial(scope, from.SecretName())); denial != "" {
		return condition.State{Reason: v1alpha1.ReasonScopeNotAllowed, Message: denial}
	}
	if denial := p.Team.SharingDenial(scope, from.SecretName()); denial != "" {
		return condition.State{Reason: v1alpha1.ReasonScopeShared, Message: denial}
	}
	return condition.State{}
}

// moveDenial says why the pool may not follow a repository to a new name, or is empty if it may.
func (p *Scaled) moveDenial(from *v1alpha1.CredentialsFrom, to string) string {
	scope := p.written.Scope
	if owner, _, _ := strings.Cut(to, "/"); scope.Kind != v1alpha1.ScopeOrganization {
		return p.Team.MoveDenial(to, from.SecretName())
	} else if owner != scope.Name {
		return "the runners of " + scope.Name + " cannot run its jobs any more"
	}
	return p.readDenial(from, to).Message
}

// follow makes a read under a repository's name and, if it has moved and policy allows, under its new name.
func follow[T any](
	t *Tracker, p *Scaled, from *v1alpha1.CredentialsFrom, repository string, read func(string) (T, error),
) (T, error) {
	result, movedTo, err := github.Follow(repositoryScope(repository),
		func(to string) string { return p.moveDenial(from, to) },
		func(scope v1alpha1.Scope) (T, error) { return read(scope.Name) })
	if err == nil || movedTo != "" {
		t.noteMove(p, repository, movedTo)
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

// Forget drops what is remembered of an autoscaler that has gone.
func (t *Tracker) Forget(autoscaler types.NamespacedName) {
	t.moves.mu.Lock()
	defer t.moves.mu.Unlock()
	delete(t.moves.names, autoscaler)
}

// noteMove remembers a repository's new name. An empty one says that the old name is good.
func (t *Tracker) noteMove(p *Scaled, from, to string) {
	t.moves.mu.Lock()
	defer t.moves.mu.Unlock()
	if _, isNamed := slices.BinarySearch(p.named, from); !isNamed || t.moves.names[p.Key()][from] == to {
		return
	}
	names := map[string]string{}
	maps.Copy(names, t.moves.names[p.Key()])
	names[from], t.moves.names[p.Key()] = to, names
	t.poolsChanged()
	t.WakeAutoscaler(p.Key())
}

// applyMoves has the pool also count jobs under the new names that policy allows, since events carry only those.
func (p *Scaled) applyMoves(names map[string]string) {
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
			field, credential = "the target's repository", p.Target.Config.GitHubAPICredentialsFrom
		}
		moved := &github.MovedError{From: from, To: to}
		if denial := p.moveDenial(credential, to); denial != "" {
			p.Moved = condition.New(v1alpha1.ReasonRepositoryMoved, "%v, and its jobs do not count; correct %s; %s",
				moved, field, denial)
			continue
		}
		if p.polled = append(p.polled, to); p.written.Scope.Kind == v1alpha1.ScopeRepository {
			p.runners.MovedTo = to
		}
		if !p.Moved.IsSet() {
			p.Moved = condition.New(v1alpha1.ReasonRepositoryMoved,
				"%v; its jobs count until someone reuses the old name, so correct %s", moved, field)
		}
	}
	slices.Sort(p.polled)
}
