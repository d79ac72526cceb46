package meter

import (
	"time"

	"golang.org/x/time/rate"
)

// Writes are paid for by jobs, so that a job costs only a small share of one. A reserve that fills with time keeps
// the totals current where jobs are few.
const (
	jobsPerWrite = 80
	reserveSize  = 30
	// The reserves of the open page, and of all teams' copies together, gain one write in these times.
	pageRefill, copyRefill = 20 * time.Minute, 10 * time.Minute

	// leastPause is between two writes of the open page.
	leastPause = 5 * time.Second
	// The reserve is spent once there has been no news for calmAfter, or the oldest has waited for longestNews.
	calmAfter, longestNews = 5 * time.Second, 2 * time.Minute
	// idleAfter is how long mere idle time waits for a write.
	idleAfter = 15 * time.Minute
)

// budget is the writes that may be made.
type budget struct {
	jobs    int
	reserve *rate.Limiter
}

func newBudget(refill time.Duration) budget {
	return budget{reserve: rate.NewLimiter(rate.Every(refill), reserveSize)}
}

func (b *budget) isEarned() bool { return b.jobs >= jobsPerWrite }

// isAmple reports whether the reserve can spare a write for idle time, and still have enough for jobs.
func (b *budget) isAmple(now time.Time) bool { return b.reserve.TokensAt(now) > reserveSize/2 }

// pace decides when the open page is written.
type pace struct {
	budget
	triedAt time.Time
	// firstNews and lastNews are zero while the page has all of it.
	firstNews, lastNews time.Time
}

func (p *pace) note(jobs int, now time.Time) {
	if p.jobs, p.lastNews = p.jobs+jobs, now; p.firstNews.IsZero() {
		p.firstNews = now
	}
}

// isDue spends from the reserve if it must. hasAccounts says that there is time to book.
func (p *pace) isDue(isUrgent, hasAccounts bool, now time.Time) bool {
	switch rested := now.Sub(p.triedAt); {
	case rested < leastPause:
		return false
	case isUrgent, p.isEarned():
		return true
	case !p.firstNews.IsZero():
		return (now.Sub(p.lastNews) >= calmAfter || now.Sub(p.firstNews) >= longestNews) && p.reserve.AllowN(now, 1)
	default:
		return hasAccounts && rested >= idleAfter && p.isAmple(now) && p.reserve.AllowN(now, 1)
	}
}

func (p *pace) saved() { p.jobs, p.firstNews, p.lastNews = 0, time.Time{}, time.Time{} }
