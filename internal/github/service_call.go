package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/redact"
)

// call is one request to the scale-set service.
type call struct {
	method string
	url    *url.URL
	// scheme is that of the Authorization header, and Bearer if it is empty.
	scheme, token string
	header        http.Header
	body          any
	// timeout is the client's usual one if it is zero.
	timeout time.Duration
}

// send decodes the reply, if there is one. It follows no redirect, which could take the token elsewhere.
func (s *Service) send(ctx context.Context, c call, reply any) error {
	if pause := s.pause(); pause != nil {
		return pause
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.timeout, s.client.options.Timeout))
	defer cancel()
	request, err := s.newRequest(ctx, c)
	if err != nil {
		return AsError(err)
	}
	response, err := s.client.options.Transport.RoundTrip(request)
	if err != nil {
		metrics.GitHubRequests.WithLabelValues(s.client.Account(), "error").Inc()
		return AsError(err)
	}
	defer response.Body.Close()
	metrics.GitHubRequests.WithLabelValues(s.client.Account(), strconv.Itoa(response.StatusCode/100)+"xx").Inc()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return s.classify(response, data, c.token)
	case err != nil:
		return AsError(err)
	case reply != nil && len(data) > 0 && json.Unmarshal(data, reply) != nil:
		return malformed("JSON of the scale-set service's")
	default:
		return nil
	}
}

func (s *Service) newRequest(ctx context.Context, c call) (*http.Request, error) {
	var body io.Reader
	if c.body != nil {
		data, _ := json.Marshal(c.body) // Plain data always encodes.
		body = bytes.NewReader(data)
	}
	request, err := http.NewRequestWithContext(ctx, c.method, c.url.String(), body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.header)
	request.Header.Set("Authorization", cmp.Or(c.scheme, "Bearer")+" "+c.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", s.client.options.UserAgent)
	return request, nil
}

func (c *connection) pause() *Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paused != nil && time.Now().Before(c.paused.RetryAt) {
		return c.paused
	}
	return nil
}

// classify turns a refusal into an Error, and starts the pause that it asks for.
func (c *connection) classify(response *http.Response, data []byte, token string) *Error {
	var body struct{ TypeName, Message string }
	_ = json.Unmarshal(data, &body) // It may be plain text, or a proxy's page.
	status := response.StatusCode
	failure := &Error{
		Reason: v1alpha1.ReasonGitHubRefused, Status: status, Kind: body.TypeName,
		Message: redact.Text(cmp.Or(body.Message, http.StatusText(status)), token),
	}
	switch {
	case HasKind(failure, KindSetNotFound):
		failure.Reason = v1alpha1.ReasonScaleSetLost
	case status >= http.StatusInternalServerError:
		failure.Reason = v1alpha1.ReasonGitHubUnavailable
	case status == http.StatusTooManyRequests:
		seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
		if err != nil {
			seconds = 10
		}
		failure.Reason = v1alpha1.ReasonRateLimited
		failure.RetryAt = time.Now().Add(min(time.Duration(seconds)*time.Second, maxSecondaryPause))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.paused = failure
	}
	return failure
}
