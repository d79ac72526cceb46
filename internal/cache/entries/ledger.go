package entries

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Usage is how much is stored.
type Usage struct {
	Bytes   int64 `json:"bytes"`
	Entries int64 `json:"entries"`
}

func (u Usage) plus(other Usage) Usage {
	return Usage{u.Bytes + other.Bytes, u.Entries + other.Entries}
}

func (u Usage) exceeds(limit Usage) bool { return u.Bytes > limit.Bytes || u.Entries > limit.Entries }

// ledger is the last count of the storage, with what this server has done since.
type ledger struct {
	quota Quota

	mu           sync.Mutex
	all          Usage
	repositories map[string]Usage
	// staged is what each upload has sent to this server, where an entry stands for a part.
	staged map[Place]Usage
}

func newLedger(quota Quota) *ledger {
	return &ledger{quota: quota, repositories: map[string]Usage{}, staged: map[Place]Usage{}}
}

func (l *ledger) add(repository string, change Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all, l.repositories[repository] = l.all.plus(change), l.repositories[repository].plus(change)
}

func (l *ledger) replace(repositories map[string]Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all, l.repositories = Usage{}, repositories
	for _, usage := range repositories {
		l.all = l.all.plus(usage)
	}
}

func (l *ledger) total() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all
}

func (l *ledger) overQuota() (repositories []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for repository, usage := range l.repositories {
		if usage.exceeds(l.quota.ofRepository()) {
			repositories = append(repositories, repository)
		}
	}
	return repositories
}

func (l *ledger) checkSize(size int64) error {
	if limit := l.quota.ofRepository().Bytes; size > limit {
		return fmt.Errorf("%w: an entry may have at most %d bytes, which is a repository's quota", ErrFull, limit)
	}
	return nil
}

func (l *ledger) checkRoom(repository string, size int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal(repository, size)
}

// refusal says why an upload of that size cannot be taken now. The lock must be held.
func (l *ledger) refusal(repository string, size int64) error {
	if err := l.checkSize(size); err != nil {
		return err
	}
	own, all := size, size
	for place, sent := range l.staged {
		if all += sent.Bytes; place.Repository == repository {
			own += sent.Bytes
		}
	}
	switch {
	case own > l.quota.ofRepository().Bytes:
		return fmt.Errorf("%w: the repository's uploads under way are as large as its quota", ErrFull)
	case l.all.Bytes+all > l.quota.Space:
		return fmt.Errorf("%w: entries and uploads take all of its %d bytes", ErrFull, l.quota.Space)
	}
	return nil
}

func (l *ledger) stage(place Place, size int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.staged[place].Entries > maxParts { // One more is the block list.
		return invalid("an entry may have at most %d parts", maxParts)
	}
	err := l.refusal(place.Repository, size)
	if err == nil {
		l.staged[place] = l.staged[place].plus(Usage{size, 1})
	}
	return err
}

func (l *ledger) unstage(place Place, size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent, exists := l.staged[place]; exists {
		l.staged[place] = sent.plus(Usage{-size, -1})
	}
}

func (l *ledger) forget(place Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.staged, place)
}

// keepOnly forgets the uploads that have expired, or are missing from a list which was made at that time.
func (l *ledger) keepOnly(uploads []Place, listed time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.staged, func(place Place, _ Usage) bool {
		return place.isExpired() || place.Began().Before(listed) && !slices.Contains(uploads, place)
	})
}
