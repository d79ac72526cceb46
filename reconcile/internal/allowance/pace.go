// Package allowance limits releases across pools: by GitHub's rate for JIT configs, and by a namespace's cap.
package allowance

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/runnerpod"
)

const (
	// grantLife is how long a pool has to come for its turns, so that one whose pass hangs holds up no other.
	grantLife = 2 * time.Second
	// burstShare is the part of a minute's configs that can be made at once.
	burstShare = 16
)

// Pace keeps each GitHub account's JIT configs under a rate. Namespaces take turns, and so do the pools within one.
type Pace struct {
	// PerMinute holds for every minute, a burst included.
	PerMinute int
	// Wake tells a pool that its turn has come.
	Wake func(runnerpod.Pool)

	mu    sync.Mutex
	lines map[string]*line
}

// line is one account's.
type line struct {
	tokens float64
	at     time.Time
	// teams are the namespaces that wait, the next one first.
	teams []*team
	timer *time.Timer
}

type team struct {
	namespace string
	// pools are in the same order.
	pools []*waiter
}

type waiter struct {
	pool          runnerpod.Pool
	want, granted int
	grantedAt     time.Time
}

func (p *Pace) burst() float64 { return max(float64(p.PerMinute/burstShare), 1) }

func (p *Pace) perSecond() float64 { return max(float64(p.PerMinute)-p.burst(), 0.5) / 60 }

// Take is how many of the configs that a pool wants it may make now. It is woken when it may make more.
func (p *Pace) Take(account string, pool runnerpod.Pool, want int) (granted int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lines[account]
	if l == nil {
		if p.lines == nil {
			p.lines = map[string]*line{}
		}
		l = &line{tokens: p.burst(), at: time.Now()}
		p.lines[account] = l
	}
	w := l.join(pool)
	if w.want = want; w.granted > want {
		l.tokens, w.granted = l.tokens+float64(w.granted-want), want
	}
	p.deal(account, l, w)
	granted, w.want, w.granted = w.granted, w.want-w.granted, 0
	return granted
}

func (l *line) join(pool runnerpod.Pool) *waiter {
	i := slices.IndexFunc(l.teams, func(t *team) bool { return t.namespace == pool.Namespace })
	if i < 0 {
		i, l.teams = len(l.teams), append(l.teams, &team{namespace: pool.Namespace})
	}
	t := l.teams[i]
	j := slices.IndexFunc(t.pools, func(w *waiter) bool { return w.pool == pool })
	if j < 0 {
		j, t.pools = len(t.pools), append(t.pools, &waiter{pool: pool})
	}
	return t.pools[j]
}

// deal hands out the tokens that have come, and sets the timer for the next. The caller, if any, needs no waking.
func (p *Pace) deal(account string, l *line, caller *waiter) {
	now := time.Now()
	outstanding := l.dropAbsent(now, caller)
	// Turns that have not been taken yet count against the burst, or they could all be taken at once.
	l.tokens = min(l.tokens+p.perSecond()*now.Sub(l.at).Seconds(), p.burst()-float64(outstanding))
	for l.at = now; l.tokens >= 1; l.tokens-- {
		w := l.next()
		if w == nil {
			break
		}
		if w.granted++; w.granted == 1 {
			if w.grantedAt = now; w != caller {
				p.Wake(w.pool)
			}
		}
	}
	if len(l.teams) == 0 && l.tokens >= p.burst() {
		delete(p.lines, account)
	} else if l.timer == nil {
		missing := 1 - (l.tokens - math.Floor(l.tokens))
		l.timer = time.AfterFunc(time.Duration(missing/p.perSecond()*float64(time.Second))+time.Millisecond, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if l.timer = nil; p.lines[account] == l {
				p.deal(account, l, nil)
			}
		})
	}
}

// dropAbsent forgets the pools that want nothing or have not come, and counts the turns that the others hold.
func (l *line) dropAbsent(now time.Time, caller *waiter) (outstanding int) {
	l.teams = slices.DeleteFunc(l.teams, func(t *team) bool {
		t.pools = slices.DeleteFunc(t.pools, func(w *waiter) bool {
			if w.want == 0 || w != caller && w.granted > 0 && now.Sub(w.grantedAt) > grantLife {
				l.tokens += float64(w.granted)
				return true
			}
			outstanding += w.granted
			return false
		})
		return len(t.pools) == 0
	})
	return outstanding
}

// next moves the first pool that wants more, and its namespace, to the back.
func (l *line) next() *waiter {
	for i, t := range l.teams {
		if j := slices.IndexFunc(t.pools, func(w *waiter) bool { return w.granted < w.want }); j >= 0 {
			w := t.pools[j]
			t.pools, l.teams = append(slices.Delete(t.pools, j, j+1), w), append(slices.Delete(l.teams, i, i+1), t)
			return w
		}
	}
	return nil
}
