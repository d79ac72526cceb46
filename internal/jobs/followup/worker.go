package followup

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/model/policy"
)

// worker pursues one namespace's cases.
type worker struct {
	*Follower
	// isBusy says that a round has the other fields.
	isBusy atomic.Bool
	// book may be behind the stored one, and only chooses what to do. version is the last that the cache had.
	book     *Book
	version  string
	standing policy.Namespace
	// due has the time before which each task is not done again.
	due map[task]time.Time
}

// task is something that is done from time to time, such as a look at one run.
type task struct {
	name   string
	access Access
	run    RunKey
}

// round takes each case as far as it can go now.
func (w *worker) round(ctx context.Context) {
	const limit = 5 * time.Minute
	if w.book.Namespace == "" { // The book is damaged, and the namespace's next case replaces it.
		return
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	maps.DeleteFunc(w.due, func(_ task, at time.Time) bool { return !time.Now().Before(at) })
	err := w.review(limited)
	if err == nil {
		err = errors.Join(w.noteWaits(limited), w.locate(limited), w.lookAtRuns(limited), w.report(limited))
	}
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "A job could not be followed up; trying again", "namespace", w.book.Namespace)
	}
}

// takeTurn reports whether a task is due, and if so has it wait that long for its next turn.
func (w *worker) takeTurn(t task, pause time.Duration) bool {
	if _, waits := w.due[t]; waits {
		return false
	}
	w.due[t] = time.Now().Add(pause)
	return true
}

// apply makes a change to the stored book, unless it would change nothing in the one that is known.
// The change must start afresh each time, since only its last call counts.
func (w *worker) apply(ctx context.Context, change func(*Book)) error {
	tried := w.book.clone()
	if change(tried); reflect.DeepEqual(tried, w.book) {
		return nil
	}
	stored, err := w.Store.update(ctx, w.book.Namespace, change)
	if err == nil {
		w.book = stored
	}
	return err
}

func (w *worker) review(ctx context.Context) (err error) {
	if w.standing, err = w.Policy.Read(ctx, w.Pools.Reader, w.book.Namespace); err != nil {
		return err
	}
	asksNow := func(c *Case) v1alpha1.FollowUp {
		if !allows(w.standing, c.Access) {
			return v1alpha1.FollowUp{}
		}
		pool, err := w.Pools.find(ctx, c.Pool, nil)
		if err != nil || c.Pool.IsLoose() {
			return c.Asks
		}
		return asksOf(pool)
	}
	return w.apply(ctx, func(b *Book) { b.review(asksNow, time.Now()) })
}

// allows reports whether the namespace may still use a credential in that way.
func allows(standing policy.Namespace, access Access) bool {
	return standing.OptedIn && !standing.Terminating && standing.Invalid == "" &&
		standing.ScopeDenial(v1alpha1.ParseScope(access.Scope), access.Secret) == ""
}

// covers reports whether a repository is in the access's scope, or is allowed under a name that it has got since.
func covers(standing policy.Namespace, access Access, name string) bool {
	scope, repository := v1alpha1.ParseScope(access.Scope), v1alpha1.NewScope(v1alpha1.ScopeRepository, name)
	return allows(standing, access) && repository.IsValid() &&
		(scope.Kind == v1alpha1.ScopeEnterprise || strings.HasPrefix(name+"/", scope.Name+"/") ||
			standing.ScopeDenial(repository, access.Secret) == "")
}

func (f *Follower) connect(ctx context.Context, standing policy.Namespace, access Access) (*github.Client, error) {
	ref := credentials.Ref{Namespace: standing.Namespace, Name: access.Secret, Route: access.Route}
	if ref.Name == "" {
		ref.Shared = standing.Credential
	}
	return f.Credentials.Client(ctx, ref)
}
