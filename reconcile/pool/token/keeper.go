// Package token keeps a fresh registration token in a Secret for each namespace, scope and credential in use.
package token

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete

// Keeper is the controller of token Secrets. Pools tell it what they need.
type Keeper struct {
	Client       client.Client
	Live         client.Reader
	Credentials  *credentials.Store
	Registry     *registry.Hub
	Policy       namespaces.Reader
	Installation runnerpod.Installation
	// MinLife is the life under which a token is renewed.
	MinLife time.Duration
	// Retention is how long a Secret is kept after its last use.
	Retention time.Duration
	// NoteScope leads the sweeper to a scope in which runners may register.
	NoteScope func(context.Context, registry.Key) error
	// Notify tells a pool that a token it needs has changed state.
	Notify func(poolkey.Group)

	waker   controller.Waker
	mu      sync.Mutex
	entries map[types.NamespacedName]*entry
}

// entry is the truth about one Secret, whose own contents anyone in the namespace can change.
type entry struct {
	key         registry.Key
	users       map[poolkey.Group]bool
	unusedSince time.Time
	issue
}

// issue is the part of an entry that only its reconcile writes.
type issue struct {
	token    github.RegistrationToken
	webURL   string
	previous string
	// movedTo is the repository's new name, if GitHub has told of one. isDenied says that policy forbade it.
	movedTo  string
	isDenied bool
	// reading is the look at the credential while it lasts.
	reading controller.Task[found]
	// client was last asked for a token, and fetch is that request while it lasts.
	// A rotated credential has another client.
	client   *github.Client
	fetch    controller.Task[fetched]
	renewAt  time.Time
	failures int
	stored   bool
	problem  condition.State
}

// Setup registers the controller.
func (k *Keeper) Setup(manager ctrl.Manager) error {
	k.entries = map[types.NamespacedName]*entry{}
	return controller.New(manager, "token").
		For(&corev1.Secret{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(secret client.Object) bool {
			return !strings.HasPrefix(secret.GetName(), runnerpod.JITSecretPrefix)
		}))).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(k.inNamespace)).
		WatchesRawSource(&k.waker).
		Complete(k)
}

func (k *Keeper) inNamespace(_ context.Context, namespace client.Object) (requests []reconcile.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name := range k.entries {
		if name.Namespace == namespace.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: name})
		}
	}
	return requests
}

func (k *Keeper) secretName(namespace string, config *v1alpha1.RunnerConfig) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: k.Installation.TokenSecretName(config)}
}

// Need replaces the list of tokens that a pool needs.
func (k *Keeper) Need(group poolkey.Group, configs []*v1alpha1.RunnerConfig) {
	needed := map[types.NamespacedName]registry.Key{}
	for _, config := range configs {
		needed[k.secretName(group.Namespace, config)] = registry.KeyOf(group.Namespace, config)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, e := range k.entries {
		if _, still := needed[name]; e.users[group] && !still {
			delete(e.users, group)
			e.unusedSince = time.Now()
			k.waker.Wake(reconcile.Request{NamespacedName: name}, 0)
		}
	}
	for name, key := range needed {
		e := k.entry(name)
		// Waking until it is stored covers a pool that asks before this controller has started.
		if !e.users[group] || !e.stored && !e.problem.IsSet() {
			k.waker.Wake(reconcile.Request{NamespacedName: name}, 0)
		}
		if !e.users[group] && e.stored {
			k.Notify(group) // The token may have come since the pool looked.
		}
		e.key, e.users[group] = key, true
	}
}

// entry must be called with the lock held.
func (k *Keeper) entry(name types.NamespacedName) *entry {
	if k.entries[name] == nil {
		k.entries[name] = &entry{users: map[poolkey.Group]bool{}, unusedSince: time.Now()}
	}
	return k.entries[name]
}

// State reports whether a pod ungated now would find a good token, and any trouble in keeping it so.
func (k *Keeper) State(namespace string, config *v1alpha1.RunnerConfig) (usable bool, problem condition.State) {
	k.mu.Lock()
	defer k.mu.Unlock()
	e := k.entries[k.secretName(namespace, config)]
	if e != nil {
		// A team that removes its credential means to stop new runners, though the last token still works.
		usable = e.stored && time.Until(e.token.ExpiresAt) > k.MinLife/10 &&
			e.problem.Reason != v1alpha1.ReasonCredentialInvalid
		problem = e.problem
	}
	if !usable && !problem.IsSet() {
		problem = condition.New(v1alpha1.ReasonWaitingForToken, "asking GitHub for a registration token for %s",
			config.Scope())
	}
	return usable, problem
}

// GitHubURL is where a config's runners register. It is empty until there has been a token.
func (k *Keeper) GitHubURL(namespace string, config *v1alpha1.RunnerConfig) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e := k.entries[k.secretName(namespace, config)]; e != nil {
		return e.webURL
	}
	return ""
}

// Secrets are the tokens that a namespace's pods may have seen, to be removed from what they say.
func (k *Keeper) Secrets(namespace string) (tokens []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, e := range k.entries {
		if name.Namespace == namespace {
			tokens = append(tokens, e.token.Value, e.previous)
		}
	}
	return tokens
}

func (k *Keeper) snapshot(name types.NamespacedName) entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	e := *k.entry(name)
	e.users = maps.Clone(e.users)
	return e
}

// publish stores the result of a reconcile, and tells the pools if it matters to them.
func (k *Keeper) publish(name types.NamespacedName, result issue) {
	k.mu.Lock()
	e := k.entry(name)
	changed := e.stored != result.stored || e.problem != result.problem || e.token != result.token
	e.issue = result
	users := maps.Clone(e.users)
	if len(users) == 0 && result.token.Value == "" {
		delete(k.entries, name)
	}
	k.mu.Unlock()
	for group := range users {
		if changed {
			k.Notify(group)
		}
	}
}
