// Package entries keeps a cache's entries by GitHub's rules. All that lasts is in the storage, so several servers can
// share one. An entry's record is written last and erased last, and counts only while its contents are listed. So no
// crash leaves half an entry, or blobs that nothing names.
package entries

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/cache/storage"
)

// The kinds of refusal.
var (
	ErrInvalid  = errors.New("the request is not valid")
	ErrExists   = errors.New("an entry with this key and version already exists, or another job is saving it")
	ErrNotFound = errors.New("there is no such upload or entry")
	ErrFull     = errors.New("the cache has no room")
)

// Store is safe for concurrent use.
type Store struct {
	storage storage.Storage
	ledger  *ledger
	// OnRemove, if set, is told of each entry or upload that the store removes of itself.
	OnRemove func(Removal)
	// failedAt is when the storage last failed to take a part.
	failedAt atomic.Pointer[time.Time]

	mu sync.Mutex
	// reserving has the start of the name of each entry that is being reserved here.
	reserving map[string]bool
	lastID    int64
	// used has the entries whose records are yet to be touched.
	used map[string]bool
}

// Removal is why the store has removed something. Its values label a metric.
type Removal string

// The reasons.
const (
	OverRepositoryQuota Removal = "repository_quota"
	OverTotalQuota      Removal = "total_quota"
	Abandoned           Removal = "abandoned"
	Damaged             Removal = "damaged"
)

// Removals lists them all.
func Removals() []Removal { return []Removal{OverRepositoryQuota, OverTotalQuota, Abandoned, Damaged} }

// New returns a store, which Tend must look after.
func New(storage storage.Storage, quota Quota) *Store {
	return &Store{
		storage: storage, ledger: newLedger(quota), OnRemove: func(Removal) {},
		reserving: map[string]bool{}, used: map[string]bool{},
	}
}

// header is the record of an upload, and then of its entry.
type header struct {
	Key
	// Secret signs the addresses of this one upload or entry, so that servers need no key in common.
	Secret string `json:"secret"`
}

// Entry is a whole one.
type Entry struct {
	Place
	Key
	Secret string
	Size   int64
}

// Query asks for an entry.
type Query struct {
	Repository, Version string
	// Refs and Keys are in the order of preference.
	Refs, Keys []string
}

// Find tries each ref in turn, and within it each key: first exactly, and then as a prefix, for the newest match.
func (s *Store) Find(ctx context.Context, query Query) (*Entry, error) {
	if err := query.validate(); err != nil {
		return nil, err
	}
	for _, ref := range query.Refs {
		for _, text := range query.Keys {
			key := Key{ref, query.Version, text}
			for _, prefix := range []string{key.exact(query.Repository), key.similar(query.Repository)} {
				entry, err := s.newest(ctx, prefix, key)
				if entry != nil {
					s.markUsed(listedAs(entry.Place, entry.Key, entry.Size).name)
				}
				if entry != nil || err != nil {
					return entry, err
				}
			}
		}
	}
	return nil, nil
}

// newest is the latest whole entry whose name has the prefix, and whose key begins with the wanted one. It may be nil.
func (s *Store) newest(ctx context.Context, prefix string, wanted Key) (*Entry, error) {
	// The first name is nearly always the one. If it is not, a scan for each of the others would take far too long.
	const batch = 256
	for before, count := []byte("~"), 1; ; count = batch {
		names, err := s.newestNames(ctx, prefix, before, count)
		if len(names) == 0 || err != nil {
			return nil, err
		}
		for _, name := range names {
			entry, err := s.load(ctx, string(name))
			if err != nil || entry != nil && strings.HasPrefix(entry.Key.Key, wanted.Key) {
				return entry, err
			}
			before = idOf(name)
		}
	}
}

// newestNames returns up to that many names with the prefix whose IDs are below a bound, the newest first.
func (s *Store) newestNames(ctx context.Context, prefix string, before []byte, count int) (names [][]byte, err error) {
	err = s.storage.Scan(ctx, prefix, func(name []byte, _ time.Time) {
		id, isFull := idOf(name), len(names) == count
		if isFull && bytes.Compare(id, idOf(names[count-1])) <= 0 || bytes.Compare(id, before) >= 0 {
			return
		}
		var room []byte
		if isFull {
			names, room = names[:count-1], names[count-1][:0]
		}
		i, _ := slices.BinarySearchFunc(names, id, func(kept, id []byte) int { return bytes.Compare(id, idOf(kept)) })
		names = slices.Insert(names, i, append(room, name...))
	})
	return names, err
}

// load returns nil for an entry that has gone. It finishes a removal that was cut short.
func (s *Store) load(ctx context.Context, name string) (*Entry, error) {
	item, ok := parseListed(name)
	if !ok {
		return nil, nil
	}
	stored, err := read[header](ctx, s.storage, name)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	isWhole := false
	if err == nil {
		err = s.storage.Scan(ctx, contentsPrefix+item.String(), func([]byte, time.Time) { isWhole = true })
	}
	switch {
	case err != nil:
		return nil, err
	case !isWhole:
		return nil, s.remove(ctx, item)
	default:
		return &Entry{item.Place, stored.Key, stored.Secret, item.Size}, nil
	}
}

func (s *Store) remove(ctx context.Context, item listed) error {
	if err := s.discard(ctx, item.Place, item.name); err != nil {
		return err
	}
	s.ledger.add(item.Repository, Usage{-item.Size, -1})
	return nil
}

// discard removes what is at a place, and then the record that led there.
func (s *Store) discard(ctx context.Context, place Place, record string) error {
	// On a full volume the record may be impossible to erase until the blobs have gone.
	err := errors.Join(s.storage.Erase(ctx, contentsPrefix+place.String()), s.storage.RemoveFolder(ctx, place.String()))
	if err != nil {
		return err
	}
	return s.storage.Erase(ctx, record)
}

func read[T header | contents](ctx context.Context, from storage.Storage, record string) (value T, _ error) {
	data, err := from.Read(ctx, record)
	if errors.Is(err, fs.ErrNotExist) {
		return value, ErrNotFound
	} else if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("read %s: %w", record, err)
	}
	return value, nil
}

func write[T header | contents](ctx context.Context, to storage.Storage, record string, value T) error {
	data, _ := json.Marshal(value) // Plain data always encodes.
	return to.Write(ctx, record, data)
}
