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
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/base/redact"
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
	configsPaused *Error
	// offences counts the secondary limits that have been hit since the last success.
	offences int
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	done, err := t.limits.admit(request)
	if err != nil {
		return nil, err
	}
	defer done()
	if refusal := t.pause(request); refusal != nil {
		return nil, refusal
	}
	response, err := t.follow(request)
	if countRequest(t.name, response); err != nil {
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
	if p, _ := partyOf(request); p.purpose == forConfigs && isPause(t.configsPaused, time.Now()) {
		return t.configsPaused
	}
	if isPause(t.paused, time.Now()) {
		return t.paused
	}
	return nil
}

// countRequest takes a nil response for a request that got none.
func countRequest(credential string, response *http.Response) {
	status := "error"
	if response != nil {
		status = strconv.Itoa(response.StatusCode/100) + "xx"
	}
	metrics.GitHubRequests.WithLabelValues(credential, status).Inc()
}

func (t *transport) observe(response *http.Response) {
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
	if scopes := response.Header.Get("X-Oauth-Scopes"); scopes != "" {
		t.limits.tokenScopes.Store(&scopes)
	}
	if response.StatusCode < http.StatusBadRequest {
		t.mu.Lock()
		t.offences = 0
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
		if !isPause(t.paused, now) { // Requests that were in flight together are one offence.
			t.offences++
		}
		failure.RetryAt = now.Add(pause.Doubled(time.Minute, t.offences-1, maxSecondaryPause))
	}
	switch {
	case isOutage(status):
		failure.Reason = v1alpha1.ReasonGitHubUnavailable
	case mayBeLimit && !failure.RetryAt.IsZero():
		failure.Reason = v1alpha1.ReasonRateLimited
	}
	if !failure.RetryAt.IsZero() && (t.paused == nil || failure.RetryAt.After(t.paused.RetryAt)) {
		t.paused = failure
	}
	return failure
}

// isOutage is true of a status that says nothing about the request or its credential.
func isOutage(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout
}

func isSecondaryLimit(message, documentation string) bool {
	return strings.Contains(strings.ToLower(message), "secondary rate limit") ||
		strings.HasSuffix(documentation, "secondary-rate-limits") ||
		strings.HasSuffix(documentation, "#abuse-rate-limits")
}
