package scaleset

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Another cluster may use any set, and no lock here shows that. Only GitHub can: by the session, and by the runners.

// elsewhereLife is how long a list of the runners that another cluster has in a set is relied on.
const elsewhereLife = time.Minute

func (k *Keeper) installation() runnerpod.Installation {
	return runnerpod.Installation{Mark: k.Locks.Mark}
}

// changeLeft renames or deletes a set that has been left. It has the set's session meanwhile, so nobody else has.
func (t *tender) changeLeft(ctx context.Context, service *github.Service, s step) (r result) {
	session, err := t.takeSession(ctx, service, s.lock)
	switch {
	case github.HasKind(err, github.KindSetNotFound):
		return result{}
	case session == nil:
		return result{err: err}
	}
	end := func() { endSession(ctx, service, s.lock.ID, session.ID) }
	if r.session = session.ID; s.action == setAside {
		r.set, r.err = service.UpdateSet(ctx, s.lock.ID, s.set)
	} else if r.err = t.checkUnused(ctx, service, s.lock.ID, session.Statistics); r.err != nil {
		end()
		return r
	} else if r.err = service.DeleteSet(ctx, s.lock.ID); r.err == nil {
		return r
	}
	switch {
	case r.err == nil || ctx.Err() != nil:
		end()
	case github.AsError(r.err).Reason == v1alpha1.ReasonGitHubUnavailable:
		// The request may yet take effect, so the session stays until the next try.
	default:
		if end(); s.action == deleteSet { // It is not documented that a set with a session can be deleted.
			r.err = service.DeleteSet(ctx, s.lock.ID)
		}
	}
	return r
}

// checkUnused fails while a set, in which this cluster has no pod, may have another's job. GitHub goes on counting
// a job that was killed here for some minutes, so the runners that are known to be ours are left out.
func (t *tender) checkUnused(ctx context.Context, service *github.Service, id int64, counts *github.Statistics) error {
	if counts == nil || counts.RunningJobs <= 0 {
		return nil
	}
	jobs := counts.RunningJobs
	runners, _ := service.ListRunnersIn(ctx, id) // Without a list, each job may be another's.
	for _, runner := range runners {
		if runner.Busy && t.keeper.installation().Named(runner.Name) {
			jobs--
		}
	}
	if jobs <= 0 {
		return nil
	}
	return errInUse(jobs)
}

func errInUse(jobs int32) error {
	return &github.Error{
		Reason:  v1alpha1.ReasonDraining,
		Message: fmt.Sprintf("its count of running jobs is %d, and they may be another cluster's", jobs),
	}
}

// takeSession opens a set's session. It first closes the one that a predecessor has left, rather than let that lapse.
// It may return both a session that is of no use, and the error that says why.
func (t *tender) takeSession(ctx context.Context, service *github.Service, lock Lock) (*github.Session, error) {
	ctx = context.WithoutCancel(ctx) // Cut short, these calls could leave a session whose id nobody knows.
	if lock.Session != "" {
		err := service.CloseSession(ctx, lock.ID, lock.Session)
		if err != nil && !github.AsError(err).Reason.NeedsAction() {
			return nil, err
		}
	}
	session, err := service.OpenSession(ctx, lock.ID, "paddock-"+t.keeper.Locks.Mark)
	if session.ID == "" {
		return nil, cmp.Or(err, errNoSession)
	}
	return session, err
}

var errNoSession error = &github.Error{
	Reason: v1alpha1.ReasonGitHubUnavailable, Message: "the reply holds no id of a session; check any proxy",
}

// lookElsewhere finds the jobs that go on in the cluster from which the session was taken over. GitHub counts them,
// and they need no runner here. The list is read again while any is left, since a notice of its end may be lost.
func (l *listener) lookElsewhere(ctx context.Context, now time.Time) {
	d := &l.tender.demand
	if !l.lookedAt.IsZero() && (len(d.elsewhere) == 0 || now.Sub(l.lookedAt) < elsewhereLife) {
		return
	}
	l.lookedAt, d.elsewhere = now, map[string]bool{}
	if counts := l.session.Statistics; !l.mayStandBy || counts == nil || counts.RunningJobs <= 0 {
		return
	}
	runners, _ := l.service.ListRunnersIn(ctx, l.setID) // Without a list, each of those jobs costs an idle runner.
	for _, runner := range runners {
		if runner.Busy && l.tender.keeper.installation().IsAnothers(runner.Name) {
			d.elsewhere[runner.Name] = true
		}
	}
}
