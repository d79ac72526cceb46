package github

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// lastTenth keeps the end of GitHub's own hourly limit from a team that has had more than an equal share of it.
// The budgets alone cannot: look-ups and removals may together pass that limit, and other programs may use it too.
type lastTenth struct {
	mu               sync.Mutex
	limit, remaining int
	resetAt          time.Time
	used             map[string]int
}

func (l *lastTenth) observe(team string, header http.Header, isCounted bool, now time.Time) {
	limit, limitErr := strconv.Atoi(header.Get("X-Ratelimit-Limit"))
	remaining, remainingErr := strconv.Atoi(header.Get("X-Ratelimit-Remaining"))
	resetAt, hasReset := resetOf(header, now)
	resource := header.Get("X-Ratelimit-Resource")
	if limitErr != nil || remainingErr != nil || !hasReset || resource != "" && resource != "core" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !now.Before(l.resetAt) {
		l.used = map[string]int{}
	}
	l.limit, l.remaining, l.resetAt = limit, remaining, resetAt
	used := l.used[team] // A team whose replies are all free has a share too.
	if isCounted {
		used++
	}
	l.used[team] = used
}

// closedTo is the time until which a team must make no request, or zero.
func (l *lastTenth) closedTo(team string, now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.resetAt) && l.remaining < l.limit/10 && len(l.used) > 1 && l.used[team] > l.limit/len(l.used) {
		return l.resetAt
	}
	return time.Time{}
}

// resetOf is when GitHub's hour ends, on our clock. The Date header relates that to GitHub's.
func resetOf(header http.Header, now time.Time) (time.Time, bool) {
	reset, resetErr := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
	theirNow, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		theirNow = now
	}
	return now.Add(max(time.Unix(reset, 0).Sub(theirNow), time.Second)), resetErr == nil
}
