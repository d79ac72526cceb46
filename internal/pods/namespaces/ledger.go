package namespaces

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/policy"
)

// Grants is how the order of grants is stored.
var Grants = state.Format[policy.Precedence]{Kind: "grants", Key: "grants.v1.json"}

// Ledger keeps an installation's Precedence. A grant is entered before any answer depends on it, so no namespace is
// served in the moment before its overlap is noticed. Reader.AmongTeams makes it ready for use.
type Ledger struct {
	// Client reads from the cache.
	Client client.Client
	// Namespace is the operator's, and Mark the installation's.
	Namespace, Mark string
	// Host is the GitHub of an operator's Secret, as a Grant spells it.
	Host func(ctx context.Context, credential string) string
	// Uses is asked only if the order of several changes is not known.
	Uses func(context.Context) ([]policy.Use, error)

	settings policy.Settings
	// turn guards all below. It is no mutex, since its holder may wait for Host.
	turn    *semaphore.Weighted
	current policy.Precedence
	// readVersion is that of the ConfigMap that current goes back to. Once this replica writes it, it is read no more.
	readVersion string
	isWriter    bool
	// answers holds what has been worked out from current, by namespace.
	answers map[string]*policy.Sharing
}

func (l *Ledger) stored(ctx context.Context) (*corev1.ConfigMap, error) {
	stored := Grants.Empty(client.ObjectKey{Namespace: l.Namespace, Name: "paddock-grants-" + l.Mark}, l.Mark)
	if err := state.Load(ctx, l.Client, stored); err != nil {
		return nil, fmt.Errorf("read the order of grants: %w", err)
	}
	return stored, nil
}

// Update enters every namespace's present grant, and stores the result. Only the leader may call it.
// The result holds even if it could not be stored.
func (l *Ledger) Update(ctx context.Context) (policy.Precedence, error) {
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	err := l.follow(ctx)
	if err == nil {
		l.isWriter, err = true, l.enterAll(ctx)
	}
	current := l.current
	l.turn.Release(1)
	if err != nil {
		return current, err
	}
	return current, l.store(ctx, current)
}

func (l *Ledger) store(ctx context.Context, precedence policy.Precedence) error {
	stored, err := l.stored(ctx)
	if err != nil || len(precedence) == 0 && stored.ResourceVersion == "" || !Grants.Set(stored, precedence) {
		return err
	}
	// After a race, the cache's event brings another try.
	if err := state.Save(ctx, l.Client, stored); !state.IsRace(err) {
		return err
	}
	return nil
}

// follow takes over what another replica has stored. It must be called with the turn held, like all that follows.
func (l *Ledger) follow(ctx context.Context) error {
	if l.isWriter {
		return nil
	}
	stored, err := l.stored(ctx)
	if err == nil && stored.ResourceVersion != l.readVersion {
		l.current, _ = Grants.Read(stored) // One that is damaged is empty.
		l.readVersion, l.answers = stored.ResourceVersion, nil
	}
	return err
}

func (l *Ledger) changeOf(ctx context.Context, uid types.UID, n policy.Namespace) (policy.Change, bool) {
	return l.current.ChangeOf(n, uid, func(credential string) string { return l.Host(ctx, credential) })
}

func (l *Ledger) enterAll(ctx context.Context) error {
	var list corev1.NamespaceList
	if err := l.Client.List(ctx, &list); err != nil {
		return fmt.Errorf("list namespaces: %w", err)
	}
	// The one that was edited last comes last. A resource version is a number without leading zeros.
	slices.SortFunc(list.Items, func(a, b corev1.Namespace) int {
		x, y := a.ResourceVersion, b.ResourceVersion
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
	var changes []policy.Change
	exists := map[string]bool{}
	for i := range list.Items {
		exists[list.Items[i].Name] = true
		if c, hasChanged := l.changeOf(ctx, list.Items[i].UID, l.settings.Of(&list.Items[i])); hasChanged {
			changes = append(changes, c)
		}
	}
	if len(changes) > 1 {
		uses, err := l.Uses(ctx)
		if err != nil {
			return fmt.Errorf("find out which namespace came first: %w", err)
		}
		changes = policy.InOrderOfUse(changes, uses, l.current)
	}
	for name := range l.current {
		if !exists[name] {
			changes = append(changes, policy.Change{Name: name})
		}
	}
	if len(changes) > 0 {
		l.current, l.answers = l.current.After(changes), nil
	}
	return nil
}

// sharingOf costs a look at every other namespace once for each change of a grant, and little otherwise.
func (l *Ledger) sharingOf(ctx context.Context, uid types.UID, n policy.Namespace) (*policy.Sharing, error) {
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.turn.Release(1)
	if err := l.follow(ctx); err != nil {
		return nil, err
	}
	if _, hasChanged := l.changeOf(ctx, uid, n); hasChanged {
		if err := l.enterAll(ctx); err != nil {
			return nil, err
		}
	}
	if c, hasChanged := l.changeOf(ctx, uid, n); hasChanged { // It has been edited again since it was read.
		return l.current.After([]policy.Change{c}).SharingOf(c.Name), nil
	}
	if l.answers == nil {
		l.answers = map[string]*policy.Sharing{}
	}
	if l.answers[n.Namespace] == nil {
		l.answers[n.Namespace] = l.current.SharingOf(n.Namespace)
	}
	return l.answers[n.Namespace], nil
}
