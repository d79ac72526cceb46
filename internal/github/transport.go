package github

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/redact"
)

const (
	maxRedirects      = 3
	maxErrorBody      = 16 << 10
	maxBody           = 32 << 20
	maxSecondaryPause = 16 * time.Minute

	registrationResource = "actions_runner_registration"
)

// transport sits under both go-github and the App token source, so that all of
// a credential's requests share one pause and fail with the same typed errors.
type transport struct {
	base    http.RoundTripper
	name    string
	secrets []string
	limits  *limits

	mu     sync.Mutex
	paused *Error
	// configsPaused stops only JIT configs, whose hourly limit GitHub counts apart.
	configsPaused  *Error
	secondaryPause time.Duration
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	done, err := t.limits.admit(request)
	if err != nil {
		return nil, err
	}
	defer done()
	if pause := t.pause(request); pause != nil {
		return nil, pause
	}
	response, err := t.follow(request)
	if err != nil {
		metrics.GitHubRequests.WithLabelValues(t.name, "error").Inc()
		return nil, err
	}
	t.observe(response)
	if response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified {
		response.Body = http.MaxBytesReader(nil, response.Body, maxBody)
		return response, nil
	}
	defer response.Body.Close()
	return nil, t.classify(response, time.Now())
}

// follow keeps the method across redirects, where net/http would turn a DELETE
// into a GET that succeeds, and never takes the credential to another host.
func (t *transport) follow(request *http.Request) (*http.Response, error) {
	for hops := 0; ; hops++ {
		response, err := t.base.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if t.limits.charge(request, response); response.StatusCode/100 != 3 || hops == maxRedirects {
			return response, nil
		}
		target, err := response.Location()
		if err != nil || target.Scheme != request.URL.Scheme || target.Host != request.URL.Host {
			return response, nil //nolint:nilerr // The reply is classified as a refusal.
		}
		response.Body.Close()
		if moved := relocationOf(request.URL, target); moved != nil && !followsMoves(request) {
			return nil, moved
		}
		request = request.Clone(request.Context())
		if request.URL = target; request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (t *transport) pause(request *http.Request) *Error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p, _ := partyOf(request); p.purpose == forConfigs && t.configsPaused != nil &&
		time.Now().Before(t.configsPaused.RetryAt) {
		return t.configsPaused
	}
	if t.paused != nil && time.Now().Before(t.paused.RetryAt) {
		return t.paused
	}
	return nil
}

func (t *transport) observe(response *http.Response) {
	status := strconv.Itoa(response.StatusCode/100) + "xx"
	metrics.GitHubRequests.WithLabelValues(t.name, status).Inc()
	limit, limitErr := strconv.ParseFloat(response.Header.Get("X-Ratelimit-Limit"), 64)
	remaining, remainingErr := strconv.ParseFloat(response.Header.Get("X-Ratelimit-Remaining"), 64)
	if limitErr == nil && remainingErr == nil {
		resource := "core"
		if response.Header.Get("X-Ratelimit-Resource") == registrationResource {
			resource = registrationResource
		}
		metrics.GitHubLimit.WithLabelValues(t.name, resource).Set(limit)
		metrics.GitHubRemaining.WithLabelValues(t.name, resource).Set(remaining)
		metrics.LastRateLimit.WithLabelValues().Set(limit)
		metrics.LastRateLimitRemaining.WithLabelValues().Set(remaining)
	}
	if response.StatusCode < http.StatusBadRequest {
		t.mu.Lock()
		t.secondaryPause = 0
		t.mu.Unlock()
	}
}

// classify turns a refusal into an Error, and starts the pause that it asks for.
func (t *transport) classify(response *http.Response, now time.Time) *Error {
	var body struct {
		Message          string `json:"message"`
		DocumentationURL string `json:"documentation_url"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBody)).Decode(&body) // A proxy's error page is not JSON.
	status := response.StatusCode
	failure := &Error{
		Reason: v1alpha1.ReasonGitHubRefused, Status: status,
		Message: redact.Text(cmp.Or(body.Message, http.StatusText(status)), t.secrets...),
	}
	mayBeLimit := status == http.StatusForbidden || status == http.StatusTooManyRequests

	t.mu.Lock()
	defer t.mu.Unlock()
	retryAfter, retryErr := strconv.Atoi(response.Header.Get("Retry-After"))
	resetAt, hasReset := resetOf(response.Header, now)
	switch {
	case retryErr == nil:
		failure.RetryAt = now.Add(time.Duration(retryAfter) * time.Second)
	case mayBeLimit && hasReset && response.Header.Get("X-Ratelimit-Remaining") == "0":
		if failure.RetryAt = resetAt; response.Header.Get("X-Ratelimit-Resource") == registrationResource {
			failure.Reason, t.configsPaused = v1alpha1.ReasonRateLimited, failure
			return failure
		}
	case status == http.StatusTooManyRequests || mayBeLimit && isSecondaryLimit(body.Message, body.DocumentationURL):
		if t.paused == nil || !now.Before(t.paused.RetryAt) { // Requests that were in flight together are one offence.
			t.secondaryPause = min(max(2*t.secondaryPause, time.Minute), maxSecondaryPause)
		}
		failure.RetryAt = now.Add(max(t.secondaryPause, time.Minute))
	}
	switch {
	case status >= http.StatusInternalServerError:
		failure.Reason = v1alpha1.ReasonGitHubUnavailable
	case mayBeLimit && !failure.RetryAt.IsZero():
		failure.Reason = v1alpha1.ReasonRateLimited
	}
	if !failure.RetryAt.IsZero() && (t.paused == nil || failure.RetryAt.After(t.paused.RetryAt)) {
		t.paused = failure
	}
	return failure
}

func isSecondaryLimit(message, documentation string) bool {
	return strings.Contains(strings.ToLower(message), "secondary rate limit") ||
		strings.HasSuffix(documentation, "secondary-rate-limits") ||
		strings.HasSuffix(documentation, "#abuse-rate-limits")
}
