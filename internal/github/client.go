package github

import (
	"context"
	"net/http"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"k8s.io/utils/lru"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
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
	// Fence, if set, wraps the transport, whichever proxy that goes through.
	Fence     func(http.RoundTripper) http.RoundTripper
	UserAgent string
	Timeout   time.Duration
	// ReadsPerHour is a credential's budget for polling. Replies of "not modified" are free.
	ReadsPerHour int
	// RemovalsPerMinute keeps under GitHub's secondary limit on writes.
	RemovalsPerMinute int
	// Elected is closed once this replica leads. It is nil if there is no election.
	Elected <-chan struct{}
}

// IsStandby reports whether another replica may be the leader.
func (o Options) IsStandby() bool {
	select {
	case <-o.Elected:
		return false
	default:
		return o.Elected != nil
	}
}

// portion is this replica's part of each budget, such that a leader and a standby keep to it together.
// A standby needs little: it asks only for the busy guard, and the leader removes the pods that it refuses.
func (o Options) portion() float64 {
	const standby = 0.1
	switch {
	case o.Elected == nil:
		return 1
	case o.IsStandby():
		return standby
	default:
		return 1 - standby
	}
}

// Client talks to GitHub with one credential, for one team.
type Client struct {
	Endpoint Endpoint

	*account
	// installations is set for an App that serves many owners. Each of its calls goes through In first.
	installations *installations
	team          string
}

// account is what GitHub counts requests against: a user, or one installation of an App.
type account struct {
	api    *gogithub.Client
	signed http.RoundTripper
	pages  *lru.Cache
	limits *limits
	// services holds the connection to the scale-set service of each scope that has been asked about.
	services *lru.Cache
	options  Options
}

// NewClient checks the credential's form. The name labels its metrics.
func NewClient(name string, credential Credential, options Options) (*Client, error) {
	endpoint, err := credential.Endpoint()
	if err != nil {
		return nil, err
	}
	if options.Fence != nil {
		options.Transport = options.Fence(options.Transport)
	}
	client := &Client{Endpoint: endpoint}
	if client.account, err = newAccount(name, "", credential, endpoint, options); err != nil {
		return nil, err
	}
	if method, _ := credential.method(); method == methodAppEverywhere {
		client.installations = newInstallations(func(owner string) *account {
			// The same credential has just been accepted.
			installation, _ := newAccount(name+"@"+owner, owner, credential, endpoint, options)
			return installation
		})
	}
	return client, nil
}

func newAccount(name, owner string, credential Credential, endpoint Endpoint, options Options) (*account, error) {
	limits := newLimits(name, options)
	signed, err := authenticate(credential, owner, endpoint, &transport{
		base: options.Transport, name: name, limits: limits,
		secrets: []string{credential.Token, credential.BasicAuthPassword},
	}, options)
	if err != nil {
		return nil, err
	}
	api, err := newAPI(signed, endpoint, options)
	return &account{
		api: api, signed: signed, pages: lru.New(cachedPages), limits: limits, services: lru.New(cachedPages),
		options: options,
	}, err
}

func newAPI(signed http.RoundTripper, endpoint Endpoint, options Options) (*gogithub.Client, error) {
	return gogithub.NewClient(
		gogithub.WithHTTPClient(&http.Client{Transport: signed, Timeout: options.Timeout}),
		gogithub.WithURLs(new(endpoint.API.String()), nil),
		gogithub.WithUserAgent(options.UserAgent),
		gogithub.WithDisableRateLimitCheck())
}

// Account names whose limits at GitHub the client's requests count against.
func (c *Client) Account() string { return c.limits.credential }

// ForgetMetrics removes the series of a credential that is no longer used.
func (c *Client) ForgetMetrics() {
	metrics.ForgetCredential(c.Account())
	if c.installations != nil {
		c.installations.byOwner.Clear()
	}
}

// For is the same credential, used by another team. Teams get equal shares of its budgets, and slots of their own.
func (c *Client) For(team string) *Client {
	other := *c
	other.team = team
	return &other
}

// Host tells one GitHub from another. It is the address at which runners register, such as https://github.com/.
func (c *Client) Host() string { return c.Endpoint.Web.String() }

// ReadDebt is how long the team's reading of jobs should pause to get back within its share of the budget.
// Lists of runners have a share of their own.
func (c *Client) ReadDebt() time.Duration { return c.limits.reads.debt(party{c.team, forJobs}) }

func (c *Client) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	if ctx.Value(partyKey{}) == nil {
		ctx = c.as(ctx, forJobs)
	}
	return c.api.NewRequest(ctx, method, path, body, gogithub.WithVersion(apiVersion))
}

// write makes a request that changes something, and decodes the reply if one is wanted.
func (c *Client) write(ctx context.Context, method, path string, body, reply any) (status int, _ error) {
	request, err := c.request(ctx, method, path, body)
	if err != nil {
		return 0, err
	}
	response, err := c.api.Do(request, reply)
	if err != nil {
		return 0, c.explain(ctx, err)
	}
	return response.StatusCode, nil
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
