package entries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Summary is an entry as an administrator sees it.
type Summary struct {
	Key
	Bytes   int64     `json:"bytes"`
	Created time.Time `json:"created"`
	Used    time.Time `json:"used"`

	item listed
}

// Repositories counts what each has stored.
func (s *Store) Repositories(ctx context.Context) (map[string]Usage, error) {
	repositories := map[string]Usage{}
	return repositories, s.scan(ctx, "", func(item listed, _ time.Time) {
		repositories[item.Repository] = repositories[item.Repository].plus(Usage{item.Size, 1})
	})
}

// List returns those entries of a repository whose keys have the prefix, the most recently used first.
func (s *Store) List(ctx context.Context, repository, keyPrefix string) ([]Summary, error) {
	if repository == "" {
		return nil, invalid("name a repository")
	}
	var all []Summary
	err := s.scan(ctx, repository, func(item listed, used time.Time) {
		all = append(all, Summary{Bytes: item.Size, Created: item.Began().UTC(), Used: used.UTC(), item: item})
	})
	if err != nil {
		return nil, err
	}
	matches := all[:0]
	for _, summary := range all {
		stored, err := read[header](ctx, s.storage, summary.item.name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		if summary.Key = stored.Key; err == nil && strings.HasPrefix(stored.Key.Key, keyPrefix) {
			matches = append(matches, summary)
		}
	}
	slices.SortFunc(matches, func(a, b Summary) int { return b.Used.Compare(a.Used) })
	return matches, nil
}

// Delete removes what List returns, and returns that.
func (s *Store) Delete(ctx context.Context, repository, keyPrefix string) ([]Summary, error) {
	matches, err := s.List(ctx, repository, keyPrefix)
	for i := 0; i < len(matches) && err == nil; i++ {
		err = s.remove(ctx, matches[i].item)
	}
	return matches, err
}

// restAfterFailure is how long steps are sent to GitHub's cache after a write has failed, as on a full disk.
const restAfterFailure = time.Minute

// Check reports whether the storage answers, and the repository could save an entry now.
func (s *Store) Check(ctx context.Context, repository string) error {
	if at := s.failedAt.Load(); at != nil && time.Since(*at) < restAfterFailure {
		return fmt.Errorf("%w: its storage has just failed to take an upload", ErrFull)
	}
	_, err := s.uploads(ctx, repository+"/")
	return errors.Join(err, s.checkRoom(ctx, repository, 1))
}
