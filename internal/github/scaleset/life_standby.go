package scaleset

import (
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/condition"
)

const (
	// standbyPause is the time between a standby's tries for the session.
	standbyPause = 15 * time.Second
	// strayLife is how long a session whose id was lost is taken to keep others out. GitHub does not document that.
	strayLife = 5 * time.Minute
)

// mayStandBy reports whether an administrator has said that the set may be shared. Another's session is then no fault,
// unless it is likely to be that of a listener which ARC has left.
func (w Wish) mayStandBy() bool {
	allowed := w.Namespace.AdoptScaleSets
	return w.wantsSet() && !w.HasGuests && allowed != nil && allowed.Allow(w.Config.ScaleSetName)
}

func standingBy(name string) condition.State {
	return condition.New(v1alpha1.ReasonStandby,
		"another cluster has the session of the scale set %q, and this pool takes over once that is free", name)
}

// isAnothers reports whether a failure shows a session that cannot be one of this owner's.
func (l *life) isAnothers(failure *github.Error, now time.Time) bool {
	return failure.Reason == v1alpha1.ReasonSessionConflict && !now.Before(l.strayUntil)
}

// learnOfConflict takes the news that the wished name's set has a session.
func (l *life) learnOfConflict(s step, failure *github.Error, now time.Time) {
	l.site.mustRecheck, l.site.wasUpdated = true, false // Whoever has the session may change the set.
	if s.action != openSession {
		l.site.doubt()
	} else if l.isAnothers(failure, now) {
		l.held.IsTentative = true
	}
	if l.isStandingBy = l.wish.mayStandBy(); l.isStandingBy {
		l.isUsable, l.retry = false, retry{at: now.Add(standbyPause)}
	} else {
		l.fail(failure, now)
	}
}

// mayBeRace reports whether another cluster may have caused a failure, by making or deleting the set a moment sooner.
// A second failure in a row is told all the same.
func (l *life) mayBeRace(s step, failure *github.Error) bool {
	return l.wish.mayStandBy() && l.retry.failures == 0 &&
		(s.action == createSet && failure.Reason == v1alpha1.ReasonGitHubRefused ||
			l.isStandingBy && failure.Reason == v1alpha1.ReasonScaleSetLost)
}
