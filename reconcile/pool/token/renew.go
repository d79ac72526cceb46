package token

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/reconcile/controller"
)

// found is what the store has for a credential.
type found struct {
	client *github.Client
	err    error
}

// fetched is GitHub's answer to a request for a token.
type fetched struct {
	token   github.RegistrationToken
	movedTo string
	err     error
}

// renew takes an answer that has come, and asks again when the token is old or the credential has changed.
// All that may wait is done in the background, so that no team's Secrets or host can occupy the workers.
func (k *Keeper) renew(
	ctx context.Context, name types.NamespacedName, namespace policy.Namespace, key registry.Key, current issue,
) issue {
	wake := func() { k.waker.Wake(reconcile.Request{NamespacedName: name}, 0) }
	if current.reading == nil {
		current.reading = controller.Start(func() (result found) {
			result.client, result.err = k.Credentials.Client(ctx, key.Credential)
			return result
		}, wake)
		return current
	}
	credential, isRead := current.reading.Take()
	if !isRead {
		return current
	}
	if current.reading = nil; credential.err != nil {
		current.problem, current.client, current.fetch = github.StateOf(key.Scope, credential.err), nil, nil
		return current
	}
	client := credential.client
	if current.isDenied && !moveDenial(namespace, key, current.movedTo).IsSet() {
		current.isDenied, current.problem, current.renewAt = false, condition.State{}, time.Time{}
	}
	if client != current.client || current.fetch == nil && !time.Now().Before(current.renewAt) {
		current.client = client
		current.fetch = controller.Start(func() fetched { return k.fetch(ctx, client, namespace, key) }, wake)
	}
	if result, answered := current.fetch.Take(); answered {
		return k.accept(key, current, result)
	}
	return current
}

// fetch follows a repository that has moved, if the namespace may use its new name.
func (k *Keeper) fetch(
	ctx context.Context, client *github.Client, namespace policy.Namespace, key registry.Key,
) (result fetched) {
	result.token, result.movedTo, result.err = github.Follow(key.Scope,
		func(to string) string { return namespace.MoveDenial(to, key.Credential.Name) },
		func(scope v1alpha1.Scope) (github.RegistrationToken, error) {
			return client.CreateRegistrationToken(ctx, scope)
		})
	if result.err == nil {
		result.err = k.NoteScope(ctx, key)
	}
	return result
}

// moveDenial is set if the repository has moved to a name that the namespace may not use.
func moveDenial(namespace policy.Namespace, key registry.Key, movedTo string) condition.State {
	moved := &github.MovedError{From: key.Scope.Name, To: movedTo}
	if moved.Denial = namespace.MoveDenial(movedTo, key.Credential.Name); movedTo == "" || moved.Denial == "" {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonRepositoryMoved, "%v", moved)
}

// accept stores an answer, and sets the time to ask again.
func (k *Keeper) accept(key registry.Key, current issue, result fetched) issue {
	if result.err != nil {
		current.fetch, current.problem = nil, github.StateOf(key.Scope, result.err)
		current.movedTo = cmp.Or(result.movedTo, current.movedTo)
		current.renewAt = time.Now().Add(pause.Doubled(time.Second, current.failures, k.Credentials.Refresh))
		current.failures++
		return current
	}
	// The floor keeps a GitHub with short-lived tokens from being asked without pause.
	life := time.Until(result.token.ExpiresAt)
	return issue{
		token: result.token, webURL: current.client.Host(), previous: cmp.Or(current.token.Value, current.previous),
		movedTo: result.movedTo, client: current.client,
		renewAt: time.Now().Add(max(life-k.MinLife, life/4, time.Second)),
	}
}
