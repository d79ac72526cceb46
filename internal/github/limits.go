package github

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/fairshare"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/pause"
)

// GitHub's secondary limit is 900 points a minute. A read costs one even if nothing has changed.
const pointsPerMinute, pointsPerWrite = 800, 5

// GitHub allows 100 requests at once. One team's parties can fill only half of a credential's slots.
const slotsPerParty, slotsPerCredential = 8, 64

// limits shares one credential among the teams that use it.
type limits struct {
	credential string
	// GitHub counts writes by endpoint, so the removals of labels have a budget beside those of runners.
	reads, points, removals, labels, checks *budget
	lastTenth                               lastTenth
	// tokenScopes are those of a classic token, as the last reply has listed them.
	tokenScopes atomic.Pointer[string]
	// turns is held by each party's request that is next to get budget, and underWay by those that have been sent.
	turns, underWay *fairshare.Lanes[party]
	slots           *semaphore.Weighted
}

func newLimits(credential string, options Options) *limits {
	// A budget of reads beyond any that GitHub grants means a server that has its limits turned off.
	points := max(pointsPerMinute, options.ReadsPerHour/20)
	return &limits{
		credential: credential,
		reads:      newBudget("reads", options.ReadsPerHour, time.Hour, options),
		points:     newBudget("points", points, time.Minute, options),
		removals:   newBudget("removals", options.RemovalsPerMinute, time.Minute, options),
		labels:     newBudget("labels", options.RemovalsPerMinute, time.Minute, options),
		checks:     newBudget("checks", checkRunsPerHour, time.Hour, options),
		turns:      fairshare.NewLanes[party](1),
		underWay:   fairshare.NewLanes[party](slotsPerParty),
		slots:      semaphore.NewWeighted(slotsPerCredential),
	}
}

// cost is what a request is expected to take from each budget.
type cost map[*budget]float64

// await waits, behind the party's earlier requests, until the party is in debt to none of the budgets.
// It then holds the cost until done is called, by when charge has taken the true one.
func (l *limits) await(ctx context.Context, p party, expected cost) (done func(), err error) {
	leave, err := l.turns.Enter(ctx, p)
	if err == nil {
		defer leave()
		err = l.outwait(ctx, p, expected)
	}
	if err != nil {
		return nil, &Error{
			Reason: v1alpha1.ReasonRateLimited, Message: "gave up waiting for the credential's budget: " + err.Error(),
		}
	}
	spend := func(sign float64) {
		for budget, amount := range expected {
			budget.spend(p, sign*amount)
		}
	}
	spend(1)
	return func() { spend(-1) }, nil
}

func (l *limits) outwait(ctx context.Context, p party, budgets cost) error {
	for budget := range budgets {
		if budget.debt(p) > 0 {
			l.countHeld(budget.name)
		}
		for wait := budget.debt(p); wait > 0; wait = budget.debt(p) {
			if !pause.Sleep(ctx, wait, budget.refunds(p)) {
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

// tooFast refuses a request about one runner, which its caller will soon repeat.
func (l *limits) tooFast(budget *budget, what string) *Error {
	return l.refuse(budget.name, time.Now().Add(time.Second), what+" as fast as GitHub's limit allows")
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
	leave, err := l.underWay.Enter(request.Context(), p)
	if err != nil {
		return nil, err
	}
	if err := l.slots.Acquire(request.Context(), 1); err != nil {
		leave()
		return nil, err
	}
	return func() { l.slots.Release(1); leave() }, nil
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
