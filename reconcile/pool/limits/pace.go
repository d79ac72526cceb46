// Package limits holds back groups of pods by what they share: GitHub's rate for JIT configs, a namespace's cap,
// and a cluster that refuses their pods.
package limits

import (
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock/paddock/internal/model/poolkey"
)

const (
	// grantLife is how long a group has to come for its turns, so that one whose pass hangs holds up no other.
	grantLife = 2 * time.Second
	// burstShare is the part of a minute's configs that can be made at once.
	burstShare = 16
)

// Pace keeps each GitHub account's JIT configs under a rate. Namespaces take turns, and so do the groups within one.
type Pace struct {
	// PerMinute holds for every minute, a burst included.
	PerMinute int
	// Wake tells a group that its turn has come.
	Wake func(poolkey.Group)

	mu    sync.Mutex
	lines map[string]*line
}

// line is one account's.
type line struct {
	bucket *rate.Limiter
	// teams are the namespaces that wait, the next one first.
	teams []*team
	timer *time.Timer
}

type team struct {
	namespace string
	// groups are in the same order.
	groups []*waiter
}

type waiter struct {
	group         poolkey.Group
	want, granted int
	grantedAt     time.Time
}

// Take is how many of the configs that a group wants it may make now. It is woken when it may make more.
func (p *Pace) Take(account string, group poolkey.Group, want int) (granted int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l, now := p.lines[account], time.Now()
	if l == nil {
		if p.lines == nil {
			p.lines = map[string]*line{}
		}
		burst := max(p.PerMinute/burstShare, 1)
		l = &line{bucket: rate.NewLimiter(rate.Limit(max(float64(p.PerMinute-burst), 0.5)/60), burst)}
		p.lines[account] = l
	}
	w := l.join(group)
	w.want, w.granted = want, min(w.granted, want)
	p.deal(account, l, w)
	granted, w.want, w.granted = w.granted, w.want-w.granted, 0
	l.bucket.ReserveN(now, granted)
	return granted
}

func (l *line) join(group poolkey.Group) *waiter {
	i := slices.IndexFunc(l.teams, func(t *team) bool { return t.namespace == group.Namespace })
	if i < 0 {
		i, l.teams = len(l.teams), append(l.teams, &team{namespace: group.Namespace})
	}
	t := l.teams[i]
	j := slices.IndexFunc(t.groups, func(w *waiter) bool { return w.group == group })
	if j < 0 {
		j, t.groups = len(t.groups), append(t.groups, &waiter{group: group})
	}
	return t.groups[j]
}

// deal hands out the turns that have come, and sets the timer for the next. The caller, if any, needs no waking.
// A turn leaves the bucket only when it is taken, or a burst could come on top of those that wait to be.
func (p *Pace) deal(account string, l *line, caller *waiter) {
	now := time.Now()
	tokens := l.bucket.TokensAt(now)
	for free := int(tokens) - l.dropAbsent(now, caller); free > 0; free-- {
		w := l.next()
		if w == nil {
			break
		}
		if w.granted++; w.granted == 1 {
			if w.grantedAt = now; w != caller {
				p.Wake(w.group)
			}
		}
	}
	if len(l.teams) == 0 && int(tokens) >= l.bucket.Burst() {
		delete(p.lines, account)
	} else if l.timer == nil {
		seconds := (1 + math.Floor(tokens) - tokens) / float64(l.bucket.Limit())
		l.timer = time.AfterFunc(time.Duration(seconds*float64(time.Second))+time.Millisecond, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if l.timer = nil; p.lines[account] == l {
				p.deal(account, l, nil)
			}
		})
	}
}

// dropAbsent forgets the groups that want nothing or have not come, and counts the turns that the others hold.
func (l *line) dropAbsent(now time.Time, caller *waiter) (outstanding int) {
	l.teams = slices.DeleteFunc(l.teams, func(t *team) bool {
		t.groups = slices.DeleteFunc(t.groups, func(w *waiter) bool {
			return w.want == 0 || w != caller && w.granted > 0 && now.Sub(w.grantedAt) > grantLife
		})
		for _, w := range t.groups {
			outstanding += w.granted
		}
		return len(t.groups) == 0
	})
	return outstanding
}

// next moves the first group that wants more, and its namespace, to the back.
func (l *line) next() *waiter {
	for i, t := range l.teams {
		if j := slices.IndexFunc(t.groups, func(w *waiter) bool { return w.granted < w.want }); j >= 0 {
			w := t.groups[j]
			t.groups, l.teams = append(slices.Delete(t.groups, j, j+1), w), append(slices.Delete(l.teams, i, i+1), t)
			return w
		}
	}
	return nil
}
