package scaleset

import (
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github"
)

const (
	longestPause = 30 * time.Second
	// lateLimit is how long after its failure a write may yet take effect.
	lateLimit = time.Minute
	// refusalPause is how long after its refusal a change of a set is asked for again.
	refusalPause = time.Minute
)

// life decides all that becomes of one owner's sets, a step at a time. It has no client or clock: next names a step,
// and learn takes its result. A set is known by its id, and goes through these stages, which the locks store:
//
//	named      A lock with no id has the name, and the set is being made.
//	tentative  The lock has the id of a set that someone else has made or taken, until Paddock has had its session.
//	held       The lock has its id. It is listened to, and gets runners.
//	left       A second lock says that it gets no more runners, whatever is wished later. It goes after its last job.
//
// The steps towards the wished set are in life_wanted.go, and those that give up all others in life_former.go.
// What becomes of an owner whose set has another session is in life_standby.go.
type life struct {
	wish Wish
	// locks are the owner's, while hasLocks is true.
	locks    []Lock
	hasLocks bool
	// site is nil until the wished name has been looked up.
	site *site
	// held is the lock of the set in hand as it should be stored, or zero. With isUsable, runners may join that set.
	held     Lock
	isUsable bool
	warning  string
	// session is the set whose session is open, or zero.
	session     setKey
	isListening bool
	// isStandingBy is true from a conflict that has the administrator's consent, until a session is opened.
	isStandingBy bool
	// strayUntil is how long a session that this owner has opened, and lost the id of, may still be in the way.
	strayUntil time.Time
	// retry is that of the steps towards the wished set.
	retry retry
	// doubtUntil is when the last write that got no answer can no longer take effect, or zero. createAt is the same for
	// a creation. None follows it until then, since a set that came after its successor had gone would have no lock.
	doubtUntil, createAt time.Time

	former
	// wakeAt is when the next step is due, if none is now.
	wakeAt time.Time
}

// action is what a step does.
type action int

const (
	// rest waits until the step's time, or for news.
	rest action = iota
	// finish says that nothing is left to do.
	finish
	readLocks
	saveLock
	removeLock
	// readMembers asks the cache for the runners' pods, and confirmMembers the API server.
	readMembers
	confirmMembers
	// survey gives the lock that the wish calls for, and the set and the stored lock that have its name.
	survey
	// inspect gives the set with the lock's id, and the stored lock of the name that it has.
	inspect
	// compareScopes tells whether the lock's repository is the wished one, under another name.
	compareScopes
	// findSet gives the set with the lock's name.
	findSet
	// recheck does the same for the wished name, which whoever had the session may have given to another set.
	recheck
	createSet
	updateSet
	// setAside renames a set that has been left, to free its name. It and deleteSet open a session for themselves.
	setAside
	deleteSet
	// abandon tells that the lock's set is left at GitHub, and why.
	abandon
	// openSession closes the lock's session first.
	openSession
	listen
	// hangUp asks for no more jobs, and closes the session. It never fails.
	hangUp
)

// step is one thing to do, about one lock or its set.
type step struct {
	action action
	lock   Lock
	// set is what to create, or to change the lock's set to.
	set   github.ScaleSet
	until time.Time
	cause *github.Error
	// isFormer marks a step that gives up the lock with the key about. Its failure is none of the wished set's.
	isFormer bool
	about    lockKey
}

// result is what has come of a step. A set that does not exist is zero.
type result struct {
	err     error
	lock    Lock
	holder  *Lock
	locks   []Lock
	set     github.ScaleSet
	session string
	members []member
	isSame  bool
}

// retry spaces the tries of steps that fail.
type retry struct {
	failures int
	at       time.Time
	failure  *github.Error
}

func (r *retry) postpone(failure *github.Error, longest time.Duration, now time.Time) {
	r.at, r.failure = now.Add(pause.Doubled(time.Second, r.failures, longest)), failure
	if r.failures++; failure != nil && failure.RetryAt.After(r.at) {
		r.at = failure.RetryAt
	}
}

// want takes the owner's latest wish.
func (l *life) want(wish Wish) {
	switch {
	case !wish.hasTargetOf(l.wish):
		l.site, l.retry, l.isStandingBy = nil, retry{}, false
		l.letGo()
	case wish.wantsSet() && !wish.hasTermsOf(l.wish):
		l.retry.at = time.Time{}
		l.site.doubt()
	}
	l.wish = wish
}

// next is the step to take now. Its result must be learnt before another is asked for.
func (l *life) next(now time.Time) (next step) {
	if l.wakeAt = (time.Time{}); !l.doubtUntil.IsZero() && l.isDue(l.doubtUntil, now) {
		l.doubtUntil, l.hasLocks = time.Time{}, false
		l.site.doubt()
	}
	if l.hasLeft(l.held.set()) {
		l.letGo()
	}
	if l.wish.wantsSet() && l.isDue(l.retry.at, now) {
		next = l.pursue(now)
	}
	switch {
	case l.session != setKey{} && l.session != l.held.set():
		return step{action: hangUp}
	case next.action != rest, l.wish.IsPaused: // A paused life goes on, for what its tender knows of running jobs.
		return next
	case l.wish.Config == nil && l.hasLocks && len(l.locks) == 0:
		return step{action: finish}
	}
	next = l.giveUpFormer(now)
	next.isFormer, next.until = true, l.wakeAt
	return next
}

// isDue reports whether a time has come, and otherwise asks for a step when it has.
func (l *life) isDue(at, now time.Time) bool {
	if at.After(now) && (l.wakeAt.IsZero() || at.Before(l.wakeAt)) {
		l.wakeAt = at
	}
	return !at.After(now)
}

// learn takes a step's result.
func (l *life) learn(s step, r result, now time.Time) {
	if (s.action == setAside || s.action == deleteSet) && r.session != "" {
		l.rememberSession(s.lock.set(), r.session)
	}
	if r.err != nil {
		l.learnFromFailure(s, r, now)
		return
	}
	isThat := func(lock Lock) bool { return lock.key() == s.lock.key() }
	switch s.action {
	case readLocks:
		l.learnLocks(r.locks, now)
	case saveLock:
		l.locks, l.census = append(slices.DeleteFunc(l.locks, isThat), r.lock), l.census.outdated()
	case removeLock:
		l.locks = slices.DeleteFunc(l.locks, isThat)
		delete(l.farewells, s.lock.key())
	case readMembers, confirmMembers:
		l.census = census{members: r.members, at: now, isConfirmed: s.action == confirmMembers}
	case findSet, deleteSet, abandon:
		l.learnOfFormer(s, r.set)
	case hangUp:
		l.session, l.isListening = setKey{}, false
	default:
		l.learnOfWanted(s, r, now)
	}
}

func (l *life) learnLocks(locks []Lock, now time.Time) {
	if l.farewells == nil { // This is the first look, and a predecessor's writes may be on their way.
		if l.farewells = map[lockKey]farewell{}; len(locks) > 0 {
			l.doubtUntil, l.strayUntil = now.Add(lateLimit), now.Add(strayLife)
		}
		if slices.ContainsFunc(locks, func(lock Lock) bool { return lock.ID == 0 }) {
			l.createAt = l.doubtUntil
		}
	}
	l.locks, l.hasLocks, l.census, l.reading = locks, true, l.census.outdated(), retry{}
	maps.DeleteFunc(l.farewells, func(key lockKey, _ farewell) bool { return l.lockWith(key) == nil })
}

func (l *life) learnFromFailure(s step, r result, now time.Time) {
	failure := explain(r.err)
	isUnanswered := failure.Reason == v1alpha1.ReasonGitHubUnavailable
	if isUnanswered && r.session == "" && (s.action == openSession || s.action == setAside || s.action == deleteSet) {
		l.strayUntil = now.Add(strayLife)
	}
	switch {
	case s.action == saveLock, s.action == removeLock:
		l.hasLocks = false
	case s.action == openSession && r.session != "": // It may still be open, though it is of no use.
		l.held.Session, l.held.IsTentative = r.session, false
	case s.action == updateSet && failure.Reason == v1alpha1.ReasonGitHubRefused: // The set itself still works.
		l.site.wasUpdated, l.site.refusal, l.site.updateAt = true, failure, now.Add(refusalPause)
		return
	case s.action == createSet && isUnanswered:
		l.doubtUntil, l.createAt = now.Add(lateLimit), now.Add(lateLimit)
	case s.action == updateSet && isUnanswered:
		l.doubtUntil = now.Add(lateLimit)
	}
	switch {
	case s.isFormer:
		l.postponeFormer(s, failure, now)
	case failure.Reason == v1alpha1.ReasonSessionConflict:
		l.learnOfConflict(s, failure, now)
	case l.mayBeRace(s, failure):
		l.retry.postpone(nil, longestPause, now)
		l.site.doubt()
	default:
		l.fail(failure, now)
	}
}

// learnOfSessionEnd takes the reason for which a session has ended by itself, or nil if it should simply be replaced.
func (l *life) learnOfSessionEnd(err error, lasted time.Duration, now time.Time) {
	if l.session, l.isListening = (setKey{}), false; lasted > longestPause {
		l.retry = retry{}
	}
	if err != nil {
		l.fail(explain(err), now)
		return
	}
	l.retry.postpone(nil, longestPause, now)
	l.site.doubt()
}

// fail has the wished set looked up again after a pause. Runners go on joining it, unless only a person can help.
func (l *life) fail(failure *github.Error, now time.Time) {
	l.retry.postpone(failure, longestPause, now)
	l.isDue(l.retry.at, now)
	if l.site.doubt(); failure.Reason.NeedsAction() || failure.Reason == v1alpha1.ReasonScaleSetLost {
		l.letGo()
	}
}

// letGo stops the use of the set in hand. What is stored of it stays.
func (l *life) letGo() { l.held, l.isUsable, l.warning = Lock{}, false, "" }

func (l *life) find(matches func(Lock) bool) *Lock {
	if i := slices.IndexFunc(l.locks, matches); i >= 0 {
		return &l.locks[i]
	}
	return nil
}

func (l *life) lockWith(key lockKey) *Lock {
	return l.find(func(lock Lock) bool { return lock.key() == key })
}

func (l *life) leftLock(set setKey) *Lock {
	return l.find(func(lock Lock) bool { return lock.IsLeft && lock.set() == set })
}

func (l *life) hasLeft(set setKey) bool { return l.leftLock(set) != nil }

// leave gives a set up for good. That is stored before anything is done about it, since a request to rename or to
// delete it may take effect long after it has failed, and must then find no runner that has joined since.
func (l *life) leave(lock Lock) step {
	for _, other := range l.locks {
		if other.set() == lock.set() && other.Address != lock.Address {
			lock.Earlier = append(lock.Earlier, other.Address)
		}
	}
	lock.IsLeft, lock.stored = true, Lock{}.stored
	return step{action: saveLock, lock: lock}
}

// status is how the wished set stands, but for what its session tells.
func (l *life) status() (status Status) {
	if !l.wish.wantsSet() {
		return status
	}
	if status.Address = AddressOf(l.wish.Config); l.isUsable {
		status.ID, status.Warning = l.held.ID, l.warning
	}
	if status.IsStandingBy = l.isStandingBy; l.retry.failure != nil {
		status.State = github.StateOf(l.wish.Config.Scope(), l.retry.failure)
	} else if l.isStandingBy {
		status.State = standingBy(l.wish.Config.ScaleSetName)
	}
	status.Jobs = l.countFinishing()
	status.Running = status.Jobs
	return status
}

var errLost = &github.Error{
	Reason: v1alpha1.ReasonScaleSetLost, Message: "GitHub has dropped the scale set; Paddock makes it again",
}

// explain gives the service's own errors a reason, and says what becomes of them.
func explain(err error) *github.Error {
	switch {
	case github.HasKind(err, github.KindSessionConflict):
		return &github.Error{Reason: v1alpha1.ReasonSessionConflict, Message: "another session reads the scale set's " +
			"messages, and Paddock takes over once that has ended; stop any other controller that uses the set, or " +
			"to stand by for it, have the set named in the namespace's annotation " + v1alpha1.AnnotationAdoptScaleSets}
	case github.HasKind(err, github.KindSetNotFound):
		return errLost
	case github.HasKind(err, github.KindSessionExpired, github.KindAdmin):
		return &github.Error{
			Reason: v1alpha1.ReasonGitHubUnavailable, Message: "GitHub has ended the session; Paddock opens another",
		}
	default:
		return github.AsError(err)
	}
}
