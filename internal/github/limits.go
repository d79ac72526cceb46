package github

import (
	"context"
	"net/http"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
)

// GitHub's secondary limit is 900 points a minute. A read costs one even if nothing has changed.
const pointsPerMinute, pointsPerWrite = 800, 5

// limits shares one credential among the teams that use it.
type limits struct {
	credential              string
	reads, points, removals *budget
	lastTenth               lastTenth
	lanes                   lanes
	slots                   semaphore
}

func newLimits(credential string, options Options) *limits {
	// A budget of reads beyond any that GitHub grants means a server that has its limits turned off.
	points := max(pointsPerMinute, options.ReadsPerHour/20)
	return &limits{
		credential: credential,
		reads:      newBudget("reads", options.ReadsPerHour, time.Hour, options),
		points:     newBudget("points", points, time.Minute, options),
		removals:   newBudget("removals", options.RemovalsPerMinute, time.Minute, options),
		lanes:      lanes{open: map[party]*lane{}}, slots: make(semaphore, slotsPerCredential),
	}
}

// cost is what a request is expected to take from each budget.
type cost map[*budget]float64

// await waits, behind the party's earlier requests, until the party is in debt to none of the budgets.
// It then holds the cost until done is called, by when charge has taken the true one.
func (l *limits) await(ctx context.Context, p party, expected cost) (done func(), err error) {
	lane, leave := l.lanes.enter(p)
	if err = lane.turn.acquire(ctx); err == nil {
		defer lane.turn.release()
		err = l.outwait(ctx, p, expected, lane.refunded)
	}
	if err != nil {
		leave()
		return nil, &Error{
			Reason: v1alpha1.ReasonRateLimited, Message: "gave up waiting for the credential's budget: " + err.Error(),
		}
	}
	for budget, amount := range expected {
		budget.spend(p, amount)
	}
	return func() {
		defer leave()
		for budget, amount := range expected {
			budget.spend(p, -amount)
		}
		select {
		case lane.refunded <- struct{}{}:
		default:
		}
	}, nil
}

func (l *limits) outwait(ctx context.Context, p party, budgets cost, refunded <-chan struct{}) error {
	for budget := range budgets {
		if budget.debt(p) > 0 {
			l.countHeld(budget.name)
		}
		for wait := budget.debt(p); wait > 0; wait = budget.debt(p) {
			select {
			case <-time.After(wait):
			case <-refunded:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (l *limits) countHeld(budget string) {
	metrics.GitHubHeld.WithLabelValues(l.credential, budget).Inc()
}

// refuse is the error for a request that a budget has no room for, and that does not wait.
func (l *limits) refuse(budget string, retryAt time.Time, message string) *Error {
	l.countHeld(budget)
	return &Error{Reason: v1alpha1.ReasonRateLimited, RetryAt: retryAt, Message: message}
}

// admit takes a slot for a request, which is given back with done.
func (l *limits) admit(request *http.Request) (done func(), err error) {
	p, ok := partyOf(request)
	if !ok {
		return func() {}, nil
	}
	if until := l.lastTenth.closedTo(p.team, time.Now()); !until.IsZero() {
		return nil, l.refuse("github", until, "the rest of the shared credential's hourly limit is kept for other "+
			"teams until "+until.UTC().Format(time.RFC3339)+"; wait, or set githubAPICredentialsFrom")
	}
	lane, leave := l.lanes.enter(p)
	if err = lane.slots.acquire(request.Context()); err == nil {
		if err = l.slots.acquire(request.Context()); err == nil {
			return func() { l.slots.release(); lane.slots.release(); leave() }, nil
		}
		lane.slots.release()
	}
	leave()
	return nil, err
}

// charge takes what GitHub has counted for a request that it answered. Removals and JIT configs have paid in advance.
func (l *limits) charge(request *http.Request, response *http.Response) {
	p, ok := partyOf(request)
	if !ok {
		return
	}
	isCounted := isCounted(response)
	l.lastTenth.observe(p.team, response.Header, isCounted, time.Now())
	switch {
	case request.Method == http.MethodDelete, request.Method == http.MethodPost && p.purpose == forConfigs:
		return
	case request.Method == http.MethodGet:
		l.points.spend(p, 1)
	default:
		l.points.spend(p, pointsPerWrite)
	}
	if isCounted {
		l.reads.spend(p, 1)
	}
}

// isCounted reports whether a reply comes off the credential's hourly limit at GitHub.
func isCounted(response *http.Response) bool {
	remaining := response.Header.Get("X-Ratelimit-Remaining")
	switch status := response.StatusCode; {
	case status == http.StatusNotModified, status == http.StatusUnauthorized, status == http.StatusTooManyRequests:
		return false
	case status == http.StatusForbidden:
		return remaining != "0" && response.Header.Get("Retry-After") == ""
	case status >= http.StatusInternalServerError:
		return remaining != "" // Without it, the request has not reached the part of GitHub that counts.
	default:
		return true
	}
}
