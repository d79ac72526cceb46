package entries

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/base/pause"
)

// recountInterval is how late a server may learn of what others have stored.
const recountInterval = 5 * time.Minute

// Tend records uses, evicts and clears abandoned uploads until the context ends. It carries on after a failure.
func (s *Store) Tend(ctx context.Context, report func(error)) {
	var counted time.Time
	for {
		err := s.touchUsed(ctx)
		if time.Since(counted) >= recountInterval {
			counted = time.Now()
			err = errors.Join(err, s.clearAbandoned(ctx), s.recount(ctx))
		}
		rest := time.Second
		if err = errors.Join(err, s.keepQuotas(ctx)); err != nil && ctx.Err() == nil {
			report(err)
			rest, counted = 10*time.Second, time.Time{}
		}
		if !pause.Sleep(ctx, rest, nil) {
			return
		}
	}
}

// Usage is the total, as far as this server knows.
func (s *Store) Usage() Usage { return s.ledger.total() }

func (s *Store) markUsed(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used[name] = true
}

// touchUsed keeps the writes out of the look-ups.
func (s *Store) touchUsed(ctx context.Context) error {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.used))
	clear(s.used)
	s.mu.Unlock()
	if len(names) == 0 {
		return nil
	}
	return s.storage.Touch(ctx, names)
}

func (s *Store) recountUploads(ctx context.Context) ([]Place, error) {
	began := time.Now()
	uploads, err := s.uploads(ctx, "")
	if err == nil {
		s.ledger.keepOnly(uploads, began)
	}
	return uploads, err
}

func (s *Store) clearAbandoned(ctx context.Context) error {
	// A commit that began just in time may still be at work, on a server whose clock is a little behind.
	const margin = 5 * time.Minute
	uploads, err := s.recountUploads(ctx)
	for _, place := range uploads {
		if time.Since(place.Expires()) > margin {
			err = errors.Join(err, s.abandon(ctx, place))
		}
	}
	return err
}

func (s *Store) recount(ctx context.Context) error {
	repositories, err := s.Repositories(ctx)
	if err == nil {
		s.ledger.replace(repositories)
	}
	return err
}

// scan visits the entries of a repository, or with an empty name those of all.
func (s *Store) scan(ctx context.Context, repository string, visit func(item listed, used time.Time)) error {
	prefix := entriesPrefix
	if repository != "" {
		prefix += repository + "/"
	}
	return s.storage.Scan(ctx, prefix, func(name []byte, used time.Time) {
		if item, ok := parseListed(string(name)); ok {
			visit(item, used)
		}
	})
}

// keepQuotas has each repository pay for its own excess before any pays for the total.
func (s *Store) keepQuotas(ctx context.Context) (err error) {
	quota := s.ledger.quota
	for _, repository := range s.ledger.overQuota() {
		err = errors.Join(err, s.evict(ctx, repository, quota.ofRepository(), OverRepositoryQuota))
	}
	if s.ledger.total().exceeds(quota.ofAll()) {
		err = errors.Join(err, s.evict(ctx, "", quota.ofAll(), OverTotalQuota))
	}
	return err
}

// age is all that is held of each entry while victims are chosen, since there may be millions.
type age struct{ used, id, size int64 }

func ageOf(item listed, used time.Time) age { return age{used.UnixMicro(), item.ID, item.Size} }

func (a age) compare(b age) int { return cmp.Or(cmp.Compare(a.used, b.used), cmp.Compare(a.id, b.id)) }

// lastVictim is the most recently used entry that must go. Evicting goes on to 95% of the limit, so that the next entry
// does not call for another count, but spares the newest.
func lastVictim(ages []age, limit Usage) (last age, isOver bool) {
	left := Usage{Entries: int64(len(ages))}
	for _, a := range ages {
		left.Bytes += a.size
	}
	if !left.exceeds(limit) {
		return age{}, false
	}
	slices.SortFunc(ages, age.compare)
	goal := Usage{limit.Bytes - limit.Bytes/20, limit.Entries - limit.Entries/20}
	for i := 0; left.exceeds(limit) || left.exceeds(goal) && left.Entries > 1; i++ {
		last, left = ages[i], left.plus(Usage{-ages[i].size, -1})
	}
	return last, true
}

func (s *Store) evict(ctx context.Context, repository string, limit Usage, why Removal) error {
	var ages []age
	err := s.scan(ctx, repository, func(item listed, used time.Time) { ages = append(ages, ageOf(item, used)) })
	if err != nil {
		return err
	}
	last, isOver := lastVictim(ages, limit)
	if !isOver { // Another server has seen to it.
		return s.recount(ctx)
	}
	var victims []listed
	err = s.scan(ctx, repository, func(item listed, used time.Time) {
		if ageOf(item, used).compare(last) <= 0 {
			victims = append(victims, item)
		}
	})
	for i := 0; i < len(victims) && err == nil; i++ {
		if err = s.remove(ctx, victims[i]); err == nil {
			s.OnRemove(why)
		}
	}
	return err
}
