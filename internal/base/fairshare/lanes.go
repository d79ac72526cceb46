package fairshare

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Lanes lets only so many of each key's requests go on at once, in the order of their arrival.
// It remembers a key only while that has requests.
type Lanes[Key comparable] struct {
	width int64

	mu   sync.Mutex
	open map[Key]*lane
}

type lane struct {
	places *semaphore.Weighted
	users  int
}

// NewLanes has room for width requests of each key.
func NewLanes[Key comparable](width int64) *Lanes[Key] {
	return &Lanes[Key]{width: width, open: map[Key]*lane{}}
}

// Enter waits for a place in the key's lane, which leave gives back.
func (l *Lanes[Key]) Enter(ctx context.Context, key Key) (leave func(), _ error) {
	own := l.count(key, 1)
	if err := own.places.Acquire(ctx, 1); err != nil {
		l.count(key, -1)
		return nil, err
	}
	return func() {
		own.places.Release(1)
		l.count(key, -1)
	}, nil
}

func (l *Lanes[Key]) count(key Key, users int) *lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.open[key]
	if own == nil {
		own = &lane{places: semaphore.NewWeighted(l.width)}
		l.open[key] = own
	}
	if own.users += users; own.users == 0 {
		delete(l.open, key)
	}
	return own
}
