// Package atdefaults tests the registry, the budgets and the busy guard at the operator's default flags.
// Each test runs under the fake clock of testing/synctest, where a sleep takes no time and decides no race.
package atdefaults

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

var (
	installation = runnerpod.NewInstallation("cluster", "enabled")
	acme         = registry.Key{Scope: v1alpha1.NewScope(v1alpha1.ScopeOrganization, "acme")}
)

// rig is a registry and the GitHub that it talks to.
type rig struct {
	*fakeGitHub
	options operator.Options
	hub     *registry.Hub
}

// atDefaults runs a test with a personal token, and with an App.
func atDefaults(t *testing.T, test func(*testing.T, *rig)) {
	for name, credential := range map[string]github.Credential{
		"token": {Token: "the-token"},
		"app":   {AppID: "1", AppInstallationID: "2", AppPrivateKey: appKey()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &rig{fakeGitHub: &fakeGitHub{}}
				r.options.AddFlags(pflag.NewFlagSet("", pflag.PanicOnError))
				store := &credentials.Store{
					Own: credential, Refresh: r.options.CredentialRefresh, Options: r.options.GitHub,
				}
				store.Options.Transport = r.fakeGitHub
				r.hub = registry.NewHub(t.Context(), store, installation, r.options.Registry)
				test(t, r)
			})
		})
	}
}

var appKey = sync.OnceValue(func() string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
})

// scope returns once the list that is due now has been read.
func (r *rig) scope() *registry.Scope {
	scope := r.hub.Scope(acme)
	synctest.Wait()
	return scope
}

// every calls do at an interval, for that long.
func every(interval, total time.Duration, do func()) {
	for range total / interval {
		do()
		time.Sleep(interval)
	}
	synctest.Wait()
}

// fakeGitHub answers in memory, since the fake clock stands still while anything waits on a socket.
type fakeGitHub struct {
	mu      sync.Mutex
	runners []*gogithub.Runner
	// status, if set, answers every request. hangs holds each one until its caller gives up.
	status int
	hangs  bool
	// hides has lists skip every runner, though look-ups find them.
	hides bool
	// labelStatus, if set, answers each removal of labels.
	labelStatus int
	seen        requests
}

// requests are counted by kind. paid are the reads whose reply was not "not modified".
type requests struct{ lists, lookups, removals, mutings, paid int }

func (g *fakeGitHub) set(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

// take returns the counts since the last call.
func (g *fakeGitHub) take() (seen requests) {
	g.set(func() { seen, g.seen = g.seen, requests{} })
	return seen
}

func (g *fakeGitHub) add(name string, isBusy bool) *gogithub.Runner {
	runner := &gogithub.Runner{Name: &name, Status: new("online"), Busy: &isBusy}
	g.set(func() { runner.ID, g.runners = new(int64(len(g.runners)+1)), append(g.runners, runner) })
	return runner
}

func (g *fakeGitHub) RoundTrip(request *http.Request) (*http.Response, error) {
	return roundTrip(request, g.serve)
}

// roundTrip answers without a socket, which would stop the fake clock. A request that hangs waits for its context.
func roundTrip(request *http.Request, serve func(http.ResponseWriter, *http.Request) (hangs bool)) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if hangs := serve(reply, request); hangs {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	response := reply.Result()
	response.Request = request
	return response, nil
}

func (g *fakeGitHub) serve(reply http.ResponseWriter, request *http.Request) (hangs bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	handle, count := g.list, &g.seen.lists
	switch {
	case request.Method == http.MethodPost && !g.hangs && g.status == 0:
		reply.WriteHeader(http.StatusCreated)
		fmt.Fprintf(reply, `{"token": "minted", "expires_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
		return false
	case path.Base(request.URL.Path) == "labels":
		handle, count = g.removeLabels, &g.seen.mutings
	case request.Method == http.MethodDelete:
		handle, count = g.remove, &g.seen.removals
	case request.URL.Query().Has("name"):
		count = &g.seen.lookups
	}
	if *count++; g.status != 0 {
		reply.WriteHeader(g.status)
	} else if !g.hangs {
		handle(reply, request)
	}
	return g.hangs
}

func (g *fakeGitHub) list(reply http.ResponseWriter, request *http.Request) {
	const pageSize = 100
	name := request.URL.Query().Get("name")
	page, _ := strconv.Atoi(request.URL.Query().Get("page"))
	found := slices.DeleteFunc(append([]*gogithub.Runner{}, g.runners...), func(runner *gogithub.Runner) bool {
		return runner == nil || name == "" && g.hides || name != "" && runner.GetName() != name
	})
	if len(found) > page*pageSize {
		reply.Header().Set("Link", fmt.Sprintf(`<https://api.github.com/?page=%d>; rel="next"`, page+1))
	}
	body, _ := json.Marshal(gogithub.Runners{
		Runners: found[min((page-1)*pageSize, len(found)):min(page*pageSize, len(found))],
	})
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(body))
	if reply.Header().Set("Etag", tag); request.Header.Get("If-None-Match") == tag {
		reply.WriteHeader(http.StatusNotModified)
		return
	}
	g.seen.paid++
	_, _ = reply.Write(body)
}

func (g *fakeGitHub) remove(reply http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(path.Base(request.URL.Path))
	switch runner := g.runners[id-1]; {
	case runner == nil:
		reply.WriteHeader(http.StatusNotFound)
	case runner.GetBusy():
		reply.WriteHeader(http.StatusUnprocessableEntity)
	default:
		g.runners[id-1] = nil
		reply.WriteHeader(http.StatusNoContent)
	}
}

func (g *fakeGitHub) removeLabels(reply http.ResponseWriter, request *http.Request) {
	if id, _ := strconv.Atoi(path.Base(path.Dir(request.URL.Path))); g.labelStatus == 0 {
		g.runners[id-1].Labels = nil
	} else {
		reply.WriteHeader(g.labelStatus)
	}
}
