package scaleset

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/poolkey"
)

const (
	host = "https://github.test/"
	// strangers is the name of a set whose session another controller never gives up.
	strangers = "strangers"
	// sessionLife is how long a session that nobody reads keeps another out.
	sessionLife = 90 * time.Second
)

// labelling is what a GitHub does with the labels in a request.
type labelling int

const (
	atCreationOnly labelling = iota
	inUpdatesToo
	firstOnly
)

type simSet struct {
	github.ScaleSet
	session string
	// reader is the cluster that has opened the session.
	reader *world
	// readAt is when its session was last read.
	readAt time.Time
}

type simPod struct {
	member
	// cluster is nil where there is only one.
	cluster *world
	// setID is the set that it has really joined.
	setID int64
	// cachedAt is when the cache comes to show it.
	cachedAt time.Time
	// isHeld keeps its job from ending.
	hasJob, isHeld bool
	// isGuest is true of a runner that ARC has left, which no list of Paddock's pods shows.
	isGuest bool
}

// world is a cluster's locks, and all that it shares with any other cluster.
type world struct {
	*outside
	locks map[lockKey]Lock
}

// outside is a GitHub, and the pods that have runners there.
type outside struct {
	random    *rand.Rand
	now       time.Time
	labelling labelling
	sets      map[int64]*simSet
	pods      map[poolkey.Pool][]*simPod
	lastID    int64
	// refusal, if set, is the answer to every request to change a set.
	refusal error
	// isLate is true while a request takes effect whose sender has given up. Its session may have gone by then.
	isLate bool
	// counts has how often each thing has happened, and fault is the first broken promise.
	counts map[string]int
	fault  error
}

func (w *world) chance(share float64) bool { return w.random.Float64() < share }

func (w *world) within(longest time.Duration) time.Time {
	return w.now.Add(time.Duration(w.random.Int64N(int64(longest))))
}

func (w *world) breaks(format string, args ...any) {
	if w.fault == nil {
		w.fault = fmt.Errorf("after %s: %s", w.now.Sub(epoch), fmt.Sprintf(format, args...))
	}
}

func (w *world) newID() int64 {
	w.lastID++
	return w.lastID
}

func (w *world) setIDs() []int64 { return slices.Sorted(maps.Keys(w.sets)) }

func (w *world) named(groupID int64, name string) github.ScaleSet {
	for _, set := range w.sets {
		if set.GroupID == groupID && strings.EqualFold(set.Name, name) {
			return set.ScaleSet
		}
	}
	return github.ScaleSet{}
}

func (w *world) addSet(set github.ScaleSet) *simSet {
	if set.ID = w.newID(); w.labelling == firstOnly {
		set.Labels = set.Labels[:1]
	}
	w.sets[set.ID] = &simSet{ScaleSet: set}
	return w.sets[set.ID]
}

func (w *world) holder(lock Lock) *Lock {
	if stored, isStored := w.locks[lock.key()]; isStored {
		return &stored
	}
	return nil
}

var (
	errRace     = notKept(errors.New("the object has been modified"))
	errNameUsed = &github.Error{Reason: v1alpha1.ReasonGitHubRefused, Status: 409}
)

func (w *world) save(lock Lock) result {
	if w.locks[lock.key()].stored.ResourceVersion != lock.stored.ResourceVersion {
		return result{err: errRace}
	}
	lock.stored.ResourceVersion = fmt.Sprint(w.newID())
	w.locks[lock.key()] = lock
	return result{lock: lock}
}

// atCluster answers the steps that go to the API server or its cache.
func (w *world) atCluster(owner poolkey.Pool, s step) (r result) {
	switch s.action {
	case readLocks:
		for _, lock := range w.locks {
			if lock.Owner == owner {
				r.locks = append(r.locks, lock)
			}
		}
		slices.SortFunc(r.locks, func(a, b Lock) int { return strings.Compare(fmt.Sprint(a.key()), fmt.Sprint(b.key())) })
	case saveLock:
		return w.save(s.lock)
	case removeLock:
		if stored := w.holder(s.lock); stored != nil && stored.stored.ResourceVersion != s.lock.stored.ResourceVersion {
			return result{err: errRace}
		}
		delete(w.locks, s.lock.key())
	default:
		for _, pod := range w.pods[owner] {
			if !pod.isGuest && (s.action == confirmMembers || !pod.cachedAt.After(w.now)) {
				r.members = append(r.members, pod.member)
			}
		}
	}
	return r
}

// atGitHub answers the other steps.
func (w *world) atGitHub(wish Wish, s step) (r result) {
	set := w.sets[s.lock.ID]
	switch s.action {
	case survey:
		r.lock = lockFor(wish, host, int64(1+len(wish.Config.Group)))
		r.set, r.holder = w.named(r.lock.GroupID, r.lock.WrittenName), w.holder(r.lock)
	case inspect:
		if set != nil {
			s.lock.GroupID, s.lock.Name = set.GroupID, set.Name
			r.set, r.holder = set.ScaleSet, w.holder(s.lock)
		}
	case findSet, recheck:
		r.set = w.named(s.lock.GroupID, s.lock.WrittenName)
	case createSet:
		if w.named(s.set.GroupID, s.set.Name).ID != 0 {
			return result{err: errNameUsed}
		}
		r.set = w.addSet(s.set).ScaleSet
		w.counts["created"]++
	case updateSet, setAside:
		return w.update(set, s)
	case deleteSet:
		w.deleteSet(set)
	default:
		return w.open(set, s.lock.Session)
	}
	return r
}

func (w *world) update(set *simSet, s step) result {
	if set == nil {
		return result{}
	}
	if w.refusal != nil {
		return result{err: w.refusal}
	}
	if w.counts["changed"]++; w.isAnothers(set) {
		w.breaks("another controller's set was changed")
	}
	if other := w.named(s.set.GroupID, s.set.Name); other.ID != 0 && other.ID != set.ID {
		return result{err: errNameUsed}
	}
	if s.action == setAside {
		w.counts["set aside"]++
	} else if set.Name != s.set.Name || set.GroupID != s.set.GroupID {
		w.counts["renamed"]++
	}
	if set.Name, set.GroupID = s.set.Name, s.set.GroupID; w.labelling == inUpdatesToo {
		set.Labels = s.set.Labels
	}
	return result{set: set.ScaleSet}
}

func (w *world) deleteSet(set *simSet) {
	if set == nil {
		return
	}
	if w.isAnothers(set) {
		w.breaks("another controller's set was deleted")
	}
	if here, elsewhere := w.jobsIn(set); here > 0 || elsewhere > 0 && !w.isLate {
		w.breaks("set %d was deleted under a job", set.ID)
	}
	delete(w.sets, set.ID)
	w.counts["deleted"]++
}

func (w *world) isAnothers(set *simSet) bool {
	return set.session == strangers || set.session != "" && set.reader != w && !w.isLate
}

func (w *world) jobsIn(set *simSet) (here, elsewhere int32) {
	for _, pods := range w.pods {
		for _, pod := range pods {
			switch {
			case pod.setID != set.ID || !pod.hasJob:
			case pod.cluster == nil || pod.cluster == w:
				here++
			default:
				elsewhere++
			}
		}
	}
	return here, elsewhere
}

// changeLeft does as the tender does, with change as the request itself.
func (w *world) changeLeft(s step, change func() result) result {
	set := w.sets[s.lock.ID]
	if set == nil {
		return result{}
	}
	claim := w.open(set, s.lock.Session)
	if claim.err != nil {
		return claim
	}
	var r result
	if _, elsewhere := w.jobsIn(set); s.action == deleteSet && elsewhere > 0 {
		r.err = errInUse(elsewhere)
		w.counts["spared for a job"]++
	} else {
		r = change()
	}
	if r.session = claim.session; r.err == nil || github.AsError(r.err).Reason != v1alpha1.ReasonGitHubUnavailable {
		set.session = ""
	}
	return r
}

func (w *world) open(set *simSet, last string) result {
	switch {
	case set == nil:
		return result{err: &github.Error{Kind: github.KindSetNotFound}}
	case set.session == strangers, set.session != "" && set.session != last && w.now.Sub(set.readAt) < sessionLife:
		return result{err: &github.Error{Kind: github.KindSessionConflict}}
	default:
		set.session, set.reader, set.readAt = fmt.Sprint(w.newID()), w, w.now
		return result{session: set.session}
	}
}
