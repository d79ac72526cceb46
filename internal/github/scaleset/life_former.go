package scaleset

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

const (
	// A set is left at GitHub if that refuses its deletion for refusalLimit, or fails for deletionLimit.
	// A credential that has gone must not hold a name, or a finalizer, for ever.
	refusalLimit, deletionLimit = time.Minute, time.Hour
	// censusLife is how often the pods are read while a set waits for them.
	censusLife = time.Second
)

// former is what a life knows for giving up the locks that it no longer wants.
type former struct {
	census census
	// farewells is nil until the locks have been read for the first time. reading is the retry of that.
	farewells map[lockKey]farewell
	reading   retry
}

// census is the last look at the runners of the owner's namespace.
type census struct {
	members []member
	at      time.Time
	// isConfirmed says that it is the API server's word. A late cache may lack a runner that has a job.
	isConfirmed bool
}

func (c census) outdated() census { return census{members: c.members} }

// farewell is how far the giving up of one lock has come.
type farewell struct {
	retry
	// failingSince and refusedSince are about GitHub's answers alone.
	failingSince, refusedSince time.Time
	// lastStraw, once it is set, is why the set is left at GitHub.
	lastStraw *github.Error
	// session is the last one that was opened to rename or delete its set.
	session string
	// isOver says that nothing more is done at GitHub.
	isOver bool
}

// giveUpFormer is the next step towards holding no lock but that of the wished name.
func (l *life) giveUpFormer(now time.Time) step {
	if !l.hasLocks {
		if l.isDue(l.reading.at, now) {
			return step{action: readLocks}
		}
		return step{}
	}
	for _, lock := range l.locks {
		if !l.isWanted(lock) && l.isDue(l.farewells[lock.key()].at, now) {
			if next := l.giveUp(lock, now); next.action != rest {
				next.about = lock.key()
				return next
			}
		}
	}
	return step{}
}

func (l *life) isWanted(lock Lock) bool {
	switch {
	case lock.IsLeft || !l.wish.wantsSet():
		return false
	case l.site == nil:
		return lock.Address == AddressOf(l.wish.Config)
	default:
		return lock.key() == l.site.lock.key()
	}
}

// mayGiveUp is false while the last set may be all that works, so that a mistaken edit can be undone. An owner
// that waits for another's name lets its own go, since that other may be waiting for it.
func (l *life) mayGiveUp() bool {
	return !l.wish.HasGuests && (l.wish.Config == nil || l.site != nil && l.site.rival != nil ||
		(l.isListening || l.isStandingBy) && l.retry.failure == nil)
}

func (l *life) giveUp(lock Lock, now time.Time) step {
	remove, isInDoubt := step{action: removeLock, lock: lock}, !l.doubtUntil.IsZero()
	switch {
	case lock.IsLeft:
		return l.bury(lock, now)
	case l.hasLeft(lock.set()): // Its name is handed over once it has gone.
		return when(l.farewells[l.leftLock(lock.set()).key()].isOver, remove)
	case l.farewells[lock.key()].isOver:
		return remove
	case !l.mayGiveUp():
		return step{}
	case lock.IsTentative:
		return remove
	case lock.ID == 0: // Its set may have been made all the same.
		return when(!isInDoubt, l.tryAtGitHub(findSet, lock))
	case l.wish.Config == nil: // A pool that is made again over its pods takes them back, and needs their set.
		return l.onceNone(l.isInSet(lock.set()), l.leave(lock), now)
	case lock.set() != l.held.set():
		return l.leave(lock)
	case isInDoubt: // The set in hand has had this name, and a late request may yet give it back.
		return step{}
	default:
		return l.onceNone(func(m member) bool { return m.isIn(lock) && !m.isIn(l.held) }, remove, now)
	}
}

// onceNone is the given step once the API server has no member that matches, and until then the step that finds out.
func (l *life) onceNone(matches func(member) bool, then step, now time.Time) step {
	switch {
	case l.isDue(l.census.at.Add(censusLife), now):
		return step{action: readMembers}
	case slices.ContainsFunc(l.census.members, matches):
		return step{}
	case !l.census.isConfirmed:
		return step{action: confirmMembers}
	default:
		return then
	}
}

func (l *life) isInSet(set setKey) func(member) bool {
	return func(m member) bool {
		return l.find(func(lock Lock) bool { return lock.set() == set && m.isIn(lock) }) != nil
	}
}

func when(holds bool, s step) step {
	if !holds {
		return step{}
	}
	return s
}

// bury deletes a set that has been left, once no pod can have a job in it. Its own lock goes last.
func (l *life) bury(left Lock, now time.Time) step {
	hasItsName := func(lock Lock) bool { return !lock.IsLeft && lock.set() == left.set() && !l.isWanted(lock) }
	switch {
	case l.farewells[left.key()].isOver:
		return when(l.find(hasItsName) == nil, step{action: removeLock, lock: left})
	case l.wish.HasGuests:
		return step{}
	default:
		return l.onceNone(l.isInSet(left.set()), l.tryAtGitHub(deleteSet, left), now)
	}
}

// tryAtGitHub abandons a set that still has the wished name only to another controller. The owner would otherwise
// take it for its own.
func (l *life) tryAtGitHub(do action, lock Lock) step {
	isInTheWay := lock.IsLeft &&
		l.find(func(other Lock) bool { return other.set() == lock.set() && l.isWanted(other) }) != nil
	cause := l.farewells[lock.key()].lastStraw
	if cause != nil && (!isInTheWay || cause.Reason == v1alpha1.ReasonSessionConflict) {
		return step{action: abandon, lock: lock, cause: cause}
	}
	if l.site != nil && l.site.lock.Host == lock.Host && l.site.lock.Scope == lock.set().scope {
		// The credential that it was made with may have gone with the same edit.
		lock.Secret, lock.Shared, lock.Route = l.site.lock.Secret, l.site.lock.Shared, l.site.lock.Route
	}
	lock.Session = l.lastSession(lock)
	return step{action: do, lock: lock}
}

func (l *life) lastSession(left Lock) string {
	return cmp.Or(l.farewells[left.key()].session, left.Session)
}

func (l *life) rememberSession(left setKey, session string) {
	if lock := l.leftLock(left); lock != nil {
		f := l.farewells[lock.key()]
		f.session = session
		l.farewells[lock.key()] = f
	}
}

func (l *life) learnOfFormer(s step, found github.ScaleSet) {
	if found.ID != 0 {
		l.lockWith(s.about).ID = found.ID
		return
	}
	l.farewells[s.about] = farewell{isOver: true}
	if s.action == deleteSet && l.site != nil && l.site.lockFor(s.lock).set() == s.lock.set() {
		l.site.see(s.lock.ID, sighting{})
	}
}

func (l *life) postponeFormer(s step, failure *github.Error, now time.Time) {
	if s.action == readLocks {
		l.reading.postpone(failure, longestPause, now)
		return
	}
	f := l.farewells[s.about]
	f.postpone(failure, time.Minute, now)
	if s.action == findSet || s.action == deleteSet {
		f.failingSince, f.refusedSince = cmp.Or(f.failingSince, now), cmp.Or(f.refusedSince, now)
		if !failure.Reason.NeedsAction() {
			f.refusedSince = time.Time{}
		}
		if f.lastStraw = nil; now.Sub(f.failingSince) >= deletionLimit || l.isAnothers(failure, now) ||
			!f.refusedSince.IsZero() && now.Sub(f.refusedSince) >= refusalLimit {
			f.lastStraw = failure
		}
	}
	l.farewells[s.about] = f
}

// left are the locks of the sets that get no more runners, under each name by which a pod may know them.
func (l *life) left() (locks []Lock) {
	for _, lock := range l.locks {
		if l.hasLeft(lock.set()) {
			locks = append(locks, lock)
		}
	}
	return locks
}

// countFinishing counts the jobs that go on in those sets. No session tells of them, and each holds one of the pods.
func (l *life) countFinishing() (jobs int32) {
	left := l.left()
	for i := 0; len(left) > 0 && i < len(l.census.members); i++ {
		if m := l.census.members[i]; slices.ContainsFunc(left, m.isIn) {
			jobs += m.busyPods
		}
	}
	return jobs
}

// deletionFailure is why GitHub has not deleted one of those sets at the last try, or nil.
func (l *life) deletionFailure() error {
	for _, lock := range l.locks {
		if f := l.farewells[lock.key()]; !f.failingSince.IsZero() {
			return f.failure
		}
	}
	return nil
}
