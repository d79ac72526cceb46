package scaleset

import (
	"context"
	"errors"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// take carries out one step of a life. It decides nothing.
func (t *tender) take(ctx context.Context, s step, wish Wish) (r result) {
	const podsPerPage = 500
	locks := t.keeper.Locks
	switch r.lock = s.lock; s.action {
	case readLocks:
		r.locks, r.err = locks.of(ctx, locks.Live, t.owner)
	case saveLock:
		r.err = locks.save(ctx, &r.lock)
	case removeLock:
		r.err = locks.remove(ctx, &s.lock)
	case readMembers:
		r.members, r.err = listMembers(ctx, locks.Client, t.owner.Namespace, 0)
	case confirmMembers:
		r.members, r.err = listMembers(ctx, locks.Live, t.owner.Namespace, podsPerPage)
	case survey:
		return t.survey(ctx, wish)
	case compareScopes:
		r.isSame, r.err = t.isWishedScope(ctx, wish, s.lock.set().scope)
	case abandon:
		ctrl.Log.WithName("scaleset").Info("A scale set could not be deleted, and is left at GitHub",
			"scope", s.lock.Scope, "set", s.lock.WrittenName, "id", s.lock.ID, "error", s.cause.Error())
	case listen:
		t.startListening(ctx, wish)
	case hangUp:
		t.hangUp(ctx)
	default:
		return t.takeAtGitHub(ctx, s)
	}
	return r
}

func (t *tender) survey(ctx context.Context, wish Wish) (r result) {
	config := wish.Config
	api, err := t.keeper.connect(ctx, wish.key(), wish.Namespace)
	if err != nil {
		return result{err: err}
	}
	r.lock = lockFor(wish, api.Host(), github.DefaultGroupID)
	service := api.Service(config.Scope())
	if r.lock.Group != v1alpha1.DefaultGroup {
		r.lock.GroupID, r.err = service.FindGroup(ctx, config.Group, config.Spelling("group"))
	}
	if r.err == nil {
		r.set, r.err = service.FindSet(ctx, r.lock.GroupID, config.ScaleSetName)
	}
	if r.err == nil {
		r.holder, r.err = t.keeper.Locks.find(ctx, &r.lock)
	}
	return r
}

func (t *tender) isWishedScope(ctx context.Context, wish Wish, scope string) (bool, error) {
	api, err := t.keeper.connect(ctx, wish.key(), wish.Namespace)
	if err != nil {
		return false, err
	}
	other, err := presentName(ctx, api, v1alpha1.ParseScope(scope))
	if err != nil {
		if github.AsError(err).Reason.NeedsAction() { // The credential reaches the wished repository, and not this.
			return false, nil
		}
		return false, err
	}
	wished, err := presentName(ctx, api, wish.Config.Scope())
	return other == wished, err
}

// presentName asks afresh, since the service's token outlasts a rename. It needs no right that a set does not need.
func presentName(ctx context.Context, api *github.Client, repository v1alpha1.Scope) (string, error) {
	_, err := api.CreateRegistrationToken(ctx, repository)
	if moved, ok := errors.AsType[*github.MovedError](err); ok {
		return moved.To, nil
	}
	return repository.Name, err
}

// takeAtGitHub uses a credential whose Secret has gone, if it has that, since draining is always allowed.
func (t *tender) takeAtGitHub(ctx context.Context, s step) (r result) {
	lock := s.lock
	api, err := t.keeper.Credentials.Client(ctx, lock.credential())
	if api == nil {
		return result{err: err}
	}
	if api.Host() != lock.Host {
		return result{err: github.InvalidCredential("the credential no longer names %s", lock.Host)}
	}
	switch service := api.Service(v1alpha1.ParseScope(lock.Scope)); s.action {
	case inspect:
		if r.set, r.err = service.GetSet(ctx, lock.ID); r.set.ID != 0 {
			lock.GroupID, lock.Name = r.set.GroupID, strings.ToLower(r.set.Name)
			r.holder, r.err = t.keeper.Locks.find(ctx, &lock)
		}
	case findSet, recheck:
		r.set, r.err = service.FindSet(ctx, lock.GroupID, lock.WrittenName)
	case createSet:
		r.set, r.err = service.CreateSet(ctx, s.set)
	case updateSet:
		r.set, r.err = service.UpdateSet(ctx, lock.ID, s.set)
	case setAside, deleteSet:
		return t.changeLeft(ctx, service, s)
	default:
		return t.open(ctx, api, lock)
	}
	return r
}

func (t *tender) open(ctx context.Context, api *github.Client, lock Lock) result {
	service := api.Service(v1alpha1.ParseScope(lock.Scope))
	session, err := t.takeSession(ctx, service, lock)
	if session == nil {
		return result{err: err}
	}
	if t.listener = (&listener{tender: t, api: api, service: service, setID: lock.ID, session: session}); err != nil {
		t.closeSession(ctx)
	}
	return result{session: session.ID, err: err}
}
