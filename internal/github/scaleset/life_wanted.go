package scaleset

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// site is what is known of the wished name.
type site struct {
	// lock is the one that the wish calls for, with no set. rival is another owner's on that name, or nil.
	lock  Lock
	rival *Lock
	// named is the id of the set that has the name, or zero.
	named int64
	// sets are those that have been asked for, by their id.
	sets map[int64]sighting
	// wasUpdated says that GitHub has been asked to make the set what is wished.
	wasUpdated bool
	// refusal, if set, is GitHub's answer to that. It is asked again at updateAt.
	refusal  *github.Error
	updateAt time.Time
	// isSameScope has the other repositories that have been compared with the wished one.
	isSameScope map[string]bool
	// isStale has all of it read again, and mustRecheck only which set has the name.
	isStale, mustRecheck bool
}

// sighting has a zero set if that does not exist.
type sighting struct {
	github.ScaleSet
	// isLocked says that some owner has a lock on its name.
	isLocked bool
}

// doubt has the name looked up again. The site may be nil.
func (s *site) doubt() {
	if s != nil {
		s.isStale = true
	}
}

func (s *site) see(id int64, set sighting) {
	if s.sets[id] = set; set.GroupID == s.lock.GroupID && strings.EqualFold(set.Name, s.lock.WrittenName) {
		s.named = id
	} else if s.named == id {
		s.named = 0
	}
}

// seeNamed takes a set that was found or made under the name, whatever else the reply has left out.
func (s *site) seeNamed(set github.ScaleSet) {
	if set.Name, set.GroupID = s.lock.WrittenName, s.lock.GroupID; set.ID != 0 {
		s.see(set.ID, sighting{ScaleSet: set})
	}
}

// lockFor is the wished lock, with the set of another.
func (s *site) lockFor(other Lock) Lock {
	lock := s.lock
	lock.ID, lock.Session, lock.IsTentative, lock.MadeWith = other.ID, other.Session, other.IsTentative, other.MadeWith
	return lock
}

// pursue is the next step towards the wished set.
func (l *life) pursue(now time.Time) step {
	s := l.site
	switch {
	case s == nil || s.isStale:
		// GitHub answers before anything is locked, so nobody can hold a name in a scope to which they have no access.
		return step{action: survey}
	case !l.hasLocks:
		return step{action: readLocks}
	case s.rival != nil:
		return l.refuse(fmt.Sprintf("the scale set %q belongs to %s %s; set another %s, "+
			"or if that pool is giving the name up, wait for its last job there", s.lock.WrittenName,
			s.rival.Owner.Kind, s.rival.Owner, l.wish.Config.Spelling("scaleSetName")), now)
	case l.followMove().action != rest:
		return l.followMove()
	case l.hasLeft(s.lockFor(Lock{ID: s.named}).set()):
		// Its successor need not wait for its jobs.
		name := fmt.Sprint("paddock-replaced-", s.named)
		aside := github.NewScaleSet(name, s.lock.GroupID, []string{name})
		lock := s.lockFor(Lock{ID: s.named})
		lock.Session = l.lastSession(*l.leftLock(lock.set()))
		return step{action: setAside, lock: lock, set: aside}
	}
	if s.refusal != nil && l.isDue(s.updateAt, now) {
		s.wasUpdated, s.refusal = false, nil
	}
	had := l.held
	if stored := l.storedAtSite(); had.ID == 0 && stored != nil && !l.hasLeft(stored.set()) {
		had = s.lockFor(*stored)
	}
	switch set, isSeen := s.sets[had.ID]; {
	case had.ID == 0:
	case !isSeen:
		return step{action: inspect, lock: had}
	case s.named == had.ID, s.named == 0 && set.ID != 0 && (!had.IsTentative || had.ID == l.wish.KnownID):
		return l.keep(had)
	case set.ID != 0 && !had.IsTentative: // It is not where it should be, and another is.
		return l.leave(had)
	case set.ID == 0 && l.isUsable: // The loss is told before it is made good.
		l.fail(errLost, now)
		return step{}
	}
	l.letGo()
	return l.acquire(now)
}

// followMove is the next step towards knowing the named set for the owner's, if that has it under another name of the
// repository. An equal id does not prove that, since two repositories may each have a set with it.
func (l *life) followMove() step {
	s, here := l.site, l.site.lock.Scope
	isRepository := func(scope string) bool { return v1alpha1.ParseScope(scope).Kind == v1alpha1.ScopeRepository }
	for _, lock := range l.locks {
		there := lock.set().scope
		switch isSame, isKnown := s.isSameScope[there]; {
		case s.named == 0, lock.ID != s.named, lock.Host != s.lock.Host, there == here:
		case !isRepository(there), !isRepository(here):
		case !isKnown:
			return step{action: compareScopes, lock: lock}
		case isSame:
			lock.MovedTo = here
			return step{action: saveLock, lock: lock}
		}
	}
	return step{}
}

func (l *life) storedAtSite() *Lock { return l.lockWith(l.site.lock.key()) }

// lockOf is one of the owner's that has the set with that id at the wished GitHub, or nil.
func (l *life) lockOf(id int64) *Lock {
	set := l.site.lockFor(Lock{ID: id}).set()
	return l.find(func(lock Lock) bool { return lock.set() == set })
}

func (l *life) refuse(message string, now time.Time) step {
	l.fail(&github.Error{Reason: v1alpha1.ReasonScaleSetTaken, Message: message}, now)
	return step{}
}

// acquire finds a set for an owner that has none under the name, or makes one.
func (l *life) acquire(now time.Time) step {
	s, stored, known := l.site, l.storedAtSite(), l.wish.KnownID
	denial := l.wish.Namespace.AdoptionDenial(l.wish.Config)
	switch {
	case s.named == 0:
	case l.lockOf(s.named) != nil:
		return l.keep(*l.lockOf(s.named))
	case stored != nil && stored.ID == 0: // The reply to its creation was lost.
		return l.keep(Lock{ID: s.named})
	case denial != "":
		return l.refuse(denial, now)
	default:
		return l.keep(Lock{ID: s.named, IsTentative: true})
	}
	// The set that the owner had under another name or group keeps its id. A team can write any id,
	// so the set must be locked by this owner, or else have no lock and the wished name.
	switch set, isSeen := s.sets[known]; {
	case known <= 0 || l.hasLeft(s.lockFor(Lock{ID: known}).set()):
	case !isSeen:
		return step{action: inspect, lock: s.lockFor(Lock{ID: known})}
	case set.ID != 0 && l.lockOf(known) != nil:
		return l.keep(*l.lockOf(known))
	case !set.isLocked && strings.EqualFold(set.Name, s.lock.WrittenName) && denial == "":
		return l.keep(Lock{ID: known, IsTentative: true})
	}
	// The lock comes first, so that a set whose creation is not followed by anything else is still known to be ours.
	if save := l.store(s.lock); save.action != rest {
		return save
	}
	return when(l.isDue(l.createAt, now), step{action: createSet, lock: s.lock, set: l.wantedSet()})
}

func (l *life) wantedSet() github.ScaleSet {
	return github.NewScaleSet(l.site.lock.WrittenName, l.site.lock.GroupID, l.wish.labels())
}

// store is the step that makes the lock of the wished name this one, if it is not.
func (l *life) store(lock Lock) step {
	if stored := l.storedAtSite(); stored != nil {
		if lock.stored = stored.stored; reflect.DeepEqual(lock, *stored) {
			return step{}
		}
	}
	return step{action: saveLock, lock: lock}
}

// keep has an existing set locked, made what is wished or else left, and listened to.
func (l *life) keep(had Lock) step {
	s := l.site
	l.held = s.lockFor(had)
	if save := l.store(l.held); save.action != rest {
		return save
	}
	// A set that has had another name may be left by way of that name's lock, and its session must be closed then.
	isBehind := func(lock Lock) bool { return lock.set() == l.held.set() && lock.Session != l.held.Session }
	if behind := l.find(isBehind); behind != nil {
		lock := *behind
		lock.Session = l.held.Session
		return step{action: saveLock, lock: lock}
	}
	// A pool that may turn out to be the standby starts no runner before it knows.
	l.isUsable = !l.held.IsTentative && (l.isUsable || l.session == l.held.set() || !l.wish.mayStandBy())
	wanted, actual := l.wish.labels(), s.sets[had.ID].LabelNames()
	isInPlace, hasLabels := s.named == had.ID, len(actual) == 0 || areSame(actual, wanted)
	// Labels count only at creation, where an Enterprise Server may drop them. Another set would be no better then.
	mustBeReplaced := !isInPlace || !hasLabels && !areSame(l.held.MadeWith, wanted)
	// Its successor would need its name, and the request that frees that is of the kind that has been refused.
	isStuck := mustBeReplaced && isInPlace && s.refusal != nil
	switch {
	case s.mustRecheck:
		return step{action: recheck, lock: l.held}
	case l.session != l.held.set(): // Only its session proves that no other controller uses the set.
		return step{action: openSession, lock: l.held}
	case (!isInPlace || !hasLabels) && !s.wasUpdated:
		return step{action: updateSet, lock: l.held, set: l.wantedSet()}
	case mustBeReplaced && !isStuck && !l.wish.HasGuests:
		return l.leave(l.held)
	}
	l.retry.failure, l.warning = nil, ""
	if isStuck {
		l.warning = fmt.Sprintf("the scale set keeps the labels %.200q, since GitHub refuses to change it: %s; "+
			"Paddock keeps asking, and another %s makes a new set", actual, s.refusal.Message,
			l.wish.Config.Spelling("scaleSetName"))
	} else if lacking := missingFrom(actual, wanted); !hasLabels && !mustBeReplaced && len(lacking) > 0 {
		l.warning = fmt.Sprintf("the scale set lacks the labels %.200q, which GitHub has dropped, so it gets no job "+
			"that asks for them; remove them from %s or the operator's common labels, or use Enterprise Server 3.21 "+
			"or later and then change the labels", lacking, l.wish.Config.Spelling("labels"))
	}
	if !l.isListening {
		return step{action: listen}
	}
	return step{}
}

// areSame compares labels in any order, and in any case of their letters.
func areSame(a, b []string) bool { return len(missingFrom(a, b)) == 0 && len(missingFrom(b, a)) == 0 }

func missingFrom(have, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(label string) bool {
		return slices.ContainsFunc(have, func(other string) bool { return strings.EqualFold(other, label) })
	})
}

func (l *life) learnOfWanted(s step, r result, now time.Time) {
	switch s.action {
	case survey:
		l.site, l.hasLocks = &site{lock: r.lock, sets: map[int64]sighting{}, isSameScope: map[string]bool{}}, false
		if l.site.seeNamed(r.set); r.holder != nil && r.holder.Owner != l.wish.Owner {
			l.site.rival = r.holder
		}
		delete(l.farewells, r.lock.key()) // If it is given up again, it may have another set by then.
		if l.held.key() != r.lock.key() { // The credential names another GitHub, or the group has been made again.
			l.letGo()
		}
	case compareScopes:
		l.site.isSameScope[s.lock.set().scope] = r.isSame
	case inspect:
		l.site.see(s.lock.ID, sighting{r.set, r.holder != nil})
	case createSet:
		l.site.seeNamed(r.set)
		l.site.wasUpdated, l.held = true, l.site.lockFor(Lock{ID: r.set.ID, MadeWith: s.set.LabelNames()})
	case updateSet:
		l.site.see(s.lock.ID, sighting{ScaleSet: r.set})
		l.site.wasUpdated = true
	case setAside:
		if l.site.see(s.lock.ID, sighting{ScaleSet: r.set}); l.site.named == s.lock.ID {
			l.fail(&github.Error{
				Reason:  v1alpha1.ReasonRecreating,
				Message: "GitHub does not rename the old scale set, so the new one is made after its last job",
			}, now)
		}
	case openSession:
		l.session, l.held.Session, l.held.IsTentative = s.lock.set(), r.session, false
		l.isStandingBy, l.site.mustRecheck = false, true
	case recheck:
		if l.site.mustRecheck = false; r.set.ID != l.site.named {
			l.site.doubt()
		}
		l.site.seeNamed(r.set)
	case listen:
		l.isListening = true
	default:
	}
}
