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

	"golang.org/x/text/transform"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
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
	if pause := s.paused.Load(); isPause(pause, time.Now()) {
		return pause
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.timeout, s.client.options.Timeout))
	defer cancel()
	request, err := s.newRequest(ctx, c)
	if err != nil {
		return AsError(err)
	}
	response, err := s.client.options.Transport.RoundTrip(request)
	if countRequest(s.client.Account(), response); err != nil {
		return AsError(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(response.Body, maxBody), withoutBOM()))
	data = bytes.TrimSpace(data)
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

// classify turns a refusal into an Error, and starts the pause that it asks for.
func (c *connection) classify(response *http.Response, data []byte, token string) *Error {
	var body struct{ TypeName, Message string }
	_ = json.Unmarshal(data, &body) // It may be plain text, or a proxy's page.
	status := response.StatusCode
	failure := &Error{
		Reason: v1alpha1.ReasonGitHubRefused, Status: status, Kind: body.TypeName,
		Message: redact.Text(cmp.Or(body.Message, http.StatusText(status)), token),
	}
	seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
	asksForPause := err == nil
	if !asksForPause && status == http.StatusTooManyRequests {
		seconds, asksForPause = 10, true
	}
	switch {
	case HasKind(failure, KindSetNotFound):
		failure.Reason = v1alpha1.ReasonScaleSetLost
	case isOutage(status):
		failure.Reason = v1alpha1.ReasonGitHubUnavailable
	case asksForPause:
		failure.Reason = v1alpha1.ReasonRateLimited
	}
	if asksForPause {
		failure.RetryAt = time.Now().Add(min(time.Duration(seconds)*time.Second, maxSecondaryPause))
		c.paused.Store(failure)
	}
	return failure
}
