package github

import (
	"context"
	"fmt"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	// Enterprise Server may not know a newer version.
	apiVersion  = "2022-11-28"
	pageSize    = 100
	maxPages    = 1000
	cachedPages = 2000
)

// Options are the same for every credential.
type Options struct {
	// Transport carries the proxy and the trusted CAs.
	Transport http.RoundTripper
	UserAgent string
	Timeout   time.Duration
	// ReadsPerHour is a credential's budget for polling. Replies of "not modified" are free.
	ReadsPerHour int
	// RemovalsPerMinute keeps under GitHub's secondary limit on writes.
	RemovalsPerMinute int
}

// Client talks to GitHub with one credential.
type Client struct {
	Endpoint Endpoint

	api      *gogithub.Client
	pages    *lru.Cache
	reads    *rate.Limiter
	removals *rate.Limiter
}

// NewClient checks the credential's form. The name labels its metrics.
func NewClient(name string, credential Credential, options Options) (*Client, error) {
	endpoint, err := credential.Endpoint()
	if err != nil {
		return nil, err
	}
	signed, err := authenticate(credential, endpoint, &transport{
		base: options.Transport, name: name, slots: make(chan struct{}, maxConcurrentRequests),
		secrets: []string{credential.Token, credential.BasicAuthPassword},
	}, options.Timeout)
	if err != nil {
		return nil, err
	}
	api, err := gogithub.NewClient(
		gogithub.WithHTTPClient(&http.Client{Transport: signed, Timeout: options.Timeout}),
		gogithub.WithURLs(new(endpoint.API.String()), nil),
		gogithub.WithUserAgent(options.UserAgent),
		gogithub.WithDisableRateLimitCheck())
	if err != nil {
		return nil, err
	}
	return &Client{
		Endpoint: endpoint, api: api, pages: lru.New(cachedPages),
		reads:    limiter(options.ReadsPerHour, time.Hour),
		removals: limiter(options.RemovalsPerMinute, time.Minute),
	}, nil
}

// Host tells one GitHub from another. It is the address at which runners register, such as https://github.com/.
func (c *Client) Host() string { return c.Endpoint.Web.String() }

// limiter splits a count into a burst and a steady rate that together never exceed it within one period.
func limiter(count int, period time.Duration) *rate.Limiter {
	burst := max(count/4, 1)
	return rate.NewLimiter(rate.Limit(float64(max(count-burst, 1))/period.Seconds()), burst)
}

// ReadDebt is how long polling must pause to get back within its budget.
func (c *Client) ReadDebt() time.Duration {
	return time.Duration(max(-c.reads.Tokens(), 0) / float64(c.reads.Limit()) * float64(time.Second))
}

func (c *Client) request(ctx context.Context, method, path string) (*http.Request, error) {
	return c.api.NewRequest(ctx, method, path, nil, gogithub.WithVersion(apiVersion))
}

func scopePath(scope v1alpha1.Scope) string {
	switch scope.Kind {
	case v1alpha1.ScopeRepository:
		return "repos/" + scope.Name
	case v1alpha1.ScopeOrganization:
		return "orgs/" + scope.Name
	default:
		return scope.String()
	}
}

// page is what is kept of a reply, to answer for it when GitHub says "not modified".
type page[Item any] struct {
	etag  string
	items []Item
	more  bool
}

// getPage reads conditionally. It keeps the converted items rather than the body, which is many times larger.
func getPage[Wire, Item any](
	ctx context.Context, c *Client, path string, convert func(*Wire) ([]Item, bool),
) (page[Item], error) {
	request, err := c.request(ctx, http.MethodGet, path)
	if err != nil {
		return page[Item]{}, err
	}
	entry, _ := c.pages.Get(path)
	cached, isCached := entry.(page[Item])
	if isCached {
		request.Header.Set("If-None-Match", cached.etag)
	}
	var wire Wire
	response, err := c.api.Do(request, &wire)
	if response != nil && response.StatusCode == http.StatusNotModified && isCached {
		// A full last page can be unchanged and yet have gained a successor.
		cached.more = cached.more || response.NextPage != 0
		return cached, nil
	}
	c.reads.Reserve()
	if err != nil {
		return page[Item]{}, c.explain(ctx, err)
	}
	items, wellFormed := convert(&wire)
	if !wellFormed {
		return page[Item]{}, &Error{
			Reason:  v1alpha1.ReasonGitHubUnavailable,
			Message: "the reply is not GitHub's; check the API URL and any proxy",
		}
	}
	fresh := page[Item]{etag: response.Header.Get("Etag"), items: items, more: response.NextPage != 0}
	if fresh.etag != "" {
		c.pages.Add(path, fresh)
	}
	return fresh, nil
}

// getAll reads every page, or fails. The path ends in ? or &.
func getAll[Wire, Item any](
	ctx context.Context, c *Client, path string, convert func(*Wire) ([]Item, bool),
) ([]Item, error) {
	var all []Item
	for number := 1; number <= maxPages; number++ {
		current, err := getPage(ctx, c, fmt.Sprintf("%sper_page=%d&page=%d", path, pageSize, number), convert)
		if err != nil {
			return nil, err
		}
		if all = append(all, current.items...); !current.more {
			return all, nil
		}
	}
	return nil, &Error{Reason: v1alpha1.ReasonGitHubUnavailable, Message: "GitHub's list does not end"}
}
