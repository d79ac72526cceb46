package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"k8s.io/utils/lru"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
)

// maxOwners bounds what a team that may name any owner can make the operator remember.
const maxOwners = 500

// installations holds an account for each owner that an App is asked about. GitHub
// limits each installation by itself, so one that is exhausted must not pause the others.
type installations struct {
	open func(owner string) *account

	mu      sync.Mutex
	byOwner *lru.Cache
}

func newInstallations(open func(owner string) *account) *installations {
	return &installations{open: open, byOwner: lru.NewWithEvictionFunc(maxOwners, func(_ lru.Key, value any) {
		if evicted, ok := value.(*account); ok {
			metrics.ForgetCredential(evicted.limits.credential)
		}
	})}
}

// In is the client for calls about a scope. For any credential but an App that serves many owners, it is the same.
func (c *Client) In(scope v1alpha1.Scope) *Client {
	all := c.installations
	if all == nil {
		return c
	}
	owner, _, _ := strings.Cut(scope.Name, "/")
	if scope.Kind == v1alpha1.ScopeEnterprise {
		owner = ""
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	known, _ := all.byOwner.Get(owner)
	installation, isKnown := known.(*account)
	if !isKnown {
		installation = all.open(owner)
		all.byOwner.Add(owner, installation)
	}
	return &Client{Endpoint: c.Endpoint, account: installation, installations: all, team: c.team}
}

// installationFinder asks for an owner's installation before each token is
// minted, so that one which is made late, or made again, needs no restart.
type installationFinder struct {
	api *gogithub.Client
	// owner is empty for an enterprise.
	owner string
	// missedAt is when GitHub last knew of none. Tokens are minted one at a time, so it needs no lock.
	missedAt time.Time
}

func (f *installationFinder) find() (int64, error) {
	const rememberMiss = 10 * time.Second
	if f.owner == "" {
		return 0, InvalidCredential("a GitHub App without an installation id serves only organizations and " +
			"repositories; use a personal token for an enterprise")
	}
	if time.Since(f.missedAt) > rememberMiss {
		for _, kind := range []string{"orgs/", "users/"} {
			installation, err := getInstallation(context.Background(), f.api, kind+f.owner+"/installation")
			if !HasStatus(err, http.StatusNotFound) {
				return installation.GetID(), err
			}
		}
		f.missedAt = time.Now()
	}
	return 0, &Error{Reason: v1alpha1.ReasonGitHubRefused, Message: fmt.Sprintf(
		"the GitHub App is not installed on %s; check the name, or have one of its owners install the App", f.owner)}
}

func getInstallation(ctx context.Context, asApp *gogithub.Client, path string) (*gogithub.Installation, error) {
	request, err := asApp.NewRequest(ctx, http.MethodGet, path, nil, gogithub.WithVersion(apiVersion))
	if err != nil {
		return nil, err
	}
	var installation gogithub.Installation
	_, err = asApp.Do(request, &installation)
	return &installation, err
}
