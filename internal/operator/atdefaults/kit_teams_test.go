package atdefaults

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/operator"
)

// teamsGitHub is a GitHub at which several teams share one token. Each team's repositories are TEAM/app-N.
type teamsGitHub struct {
	*testing.T

	mu sync.Mutex
	// owners says how each team's repositories behave. By default a list has changed whenever it is read.
	owners map[string]behavior
	seen   map[string]*traffic
	// used is what GitHub has counted against its own limit since resetAt was set.
	used    int
	resetAt time.Time
}

type behavior struct {
	status           int
	hangs, isSettled bool
	// runs is the number of workflow runs in each repository.
	runs int
}

// traffic counts requests, and those of them that GitHub charges for.
type traffic struct{ all, paid, removals int }

const gitHubsLimit = 5000

func withTeams(t *testing.T, test func(*teamsGitHub)) {
	synctest.Test(t, func(t *testing.T) {
		test(&teamsGitHub{T: t, owners: map[string]behavior{}, seen: map[string]*traffic{}})
	})
}

func (g *teamsGitHub) behave(team string, b behavior) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.owners[team] = b
}

// take returns a team's traffic since the last call.
func (g *teamsGitHub) take(team string) traffic {
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	defer delete(g.seen, team)
	return *g.trafficOf(team)
}

func (g *teamsGitHub) trafficOf(team string) *traffic {
	if g.seen[team] == nil {
		g.seen[team] = &traffic{}
	}
	return g.seen[team]
}

func (g *teamsGitHub) RoundTrip(request *http.Request) (*http.Response, error) {
	return roundTrip(request, g.serve)
}

func (g *teamsGitHub) serve(w http.ResponseWriter, r *http.Request) (hangs bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	team := strings.Split(r.URL.Path, "/")[2]
	b, seen := g.owners[team], g.trafficOf(team)
	if seen.all++; b.hangs || b.status >= http.StatusInternalServerError {
		w.WriteHeader(http.StatusBadGateway)
		return b.hangs
	}
	if !time.Now().Before(g.resetAt) {
		g.used, g.resetAt = 0, time.Now().Add(time.Hour)
	}
	status := http.StatusOK
	switch {
	case g.used >= gitHubsLimit:
		status = http.StatusForbidden
	case b.status != 0:
		status = b.status
	case r.Method == http.MethodDelete:
		status, seen.removals = http.StatusNoContent, seen.removals+1
	case b.isSettled && r.Header.Get("If-None-Match") != "":
		status = http.StatusNotModified
	}
	if status != http.StatusNotModified && status != http.StatusForbidden {
		seen.paid++
		g.used++
	}
	w.Header().Set("Etag", `"tag"`)
	w.Header().Set("X-Ratelimit-Limit", strconv.Itoa(gitHubsLimit))
	w.Header().Set("X-Ratelimit-Remaining", strconv.Itoa(gitHubsLimit-g.used))
	w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(g.resetAt.Unix(), 10))
	if w.WriteHeader(status); status == http.StatusOK {
		var runs []string
		for id := 0; id < b.runs && strings.HasSuffix(r.URL.Path, "/runs"); id++ {
			runs = append(runs, fmt.Sprintf(`{"id": %d}`, id))
		}
		fmt.Fprintf(w, `{"total_count": 0, "runners": [], "workflow_runs": [%s]}`, strings.Join(runs, ","))
	}
	return false
}

// replica is one process of the operator.
type replica struct {
	*teamsGitHub
	store *credentials.Store
	hub   *registry.Hub
}

// start makes a replica, which leads once elected is closed. Nil means that there is no election.
func (g *teamsGitHub) start(elected <-chan struct{}, flags ...string) replica {
	var options operator.Options
	set := pflag.NewFlagSet("", pflag.PanicOnError)
	options.AddFlags(set)
	require.NoError(g, set.Parse(flags))
	options.GitHub.Transport, options.GitHub.Elected = g, elected
	store := &credentials.Store{
		Own: github.Credential{Token: "shared"}, Refresh: options.CredentialRefresh, Options: options.GitHub,
	}
	return replica{g, store, registry.NewHub(g.Context(), store, installation, options.Registry)}
}

func repository(team string, n int) v1alpha1.Scope {
	return v1alpha1.NewScope(v1alpha1.ScopeRepository, fmt.Sprintf("%s/app-%d", team, n))
}

func (r replica) scope(team string, n int) *registry.Scope {
	return r.hub.Scope(registry.KeyOf(team, &v1alpha1.RunnerConfig{Repository: repository(team, n).Name}))
}

func (r replica) client(team string) *github.Client {
	client, err := r.store.Client(r.Context(), credentials.Ref{Namespace: team})
	require.NoError(r, err)
	return client
}

// keep does something at an interval, in the background, until the test ends.
func (r replica) keep(interval time.Duration, do func(context.Context)) {
	go func() {
		for ctx := r.Context(); ctx.Err() == nil; {
			do(ctx)
			select {
			case <-time.After(interval):
			case <-ctx.Done():
			}
		}
	}()
}

// hurry keeps a team's scopes in use, as pools do whose runners are starting.
func (r replica) hurry(team string, scopes int, interval time.Duration) {
	r.keep(interval, func(context.Context) {
		for n := range scopes {
			r.scope(team, n).Hurry()
		}
	})
}

// oldestList is the greatest age that a list of the team's has within the period.
func (r replica) oldestList(team string, scopes int, period time.Duration) (age time.Duration) {
	every(time.Second, period, func() {
		for n := range scopes {
			scope := r.scope(team, n)
			synctest.Wait()
			age = max(age, time.Since(scope.Sighting("any").At))
		}
	})
	return age
}
