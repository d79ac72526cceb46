package tracker

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/poddefaults"
)

// gitHubs answers for every host, and notes which token each was sent. It refuses the token "forged".
type gitHubs struct {
	groupStatus int
	mu          sync.Mutex
	sent        []string
}

func (g *gitHubs) RoundTrip(request *http.Request) (*http.Response, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	g.sent = append(g.sent, token+" to "+request.URL.Host)
	status, body := http.StatusOK, `{"total_count": 0, "runners": [], "runner_groups": [{"default": true}]}`
	if token == "forged" {
		status = http.StatusUnauthorized
	} else if strings.HasSuffix(request.URL.Path, "/runner-groups") {
		status = g.groupStatus
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

// withGitHubs has an operator at server.test, whose teams may also use github.com and other.test.
func withGitHubs(t *testing.T, test func(*rig, *gitHubs)) {
	withRig(t, func(r *rig) {
		store, all := r.tracker.Credentials, &gitHubs{groupStatus: http.StatusOK}
		store.Options.Transport, store.Own.EnterpriseURL = all, "https://server.test"
		store.AllowedHosts = []string{"github.com", "api.github.com", "other.test"}
		r.tracker.Registry = registry.NewHub(r.Context(), store, installation, registry.Settings{
			PollInterval: 15 * time.Second, FastPollInterval: time.Second, RegistrationLimit: 1500, RegistrationWindow: 5 * time.Minute,
		})
		test(r, all)
	})
}

func (r *rig) addSecret(name, token, address string) *v1alpha1.CredentialsFrom {
	require.NoError(r, r.tracker.Client.Create(r.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name},
		Data:       map[string][]byte{"github_token": []byte(token), "github_enterprise_url": []byte(address)},
	}))
	from := &v1alpha1.CredentialsFrom{}
	from.SecretRef.Name = name
	return from
}

// addAt creates a pool of acme, with a high priority and a credential of its own.
func (r *rig) addAt(name, token, address string) {
	r.add(name, 0, "priority: 9")
	set := &v1alpha1.RunnerSet{}
	require.NoError(r, r.tracker.Client.Get(r.Context(), inTeam(name), set))
	set.Spec.GitHubAPICredentialsFrom = r.addSecret(name, token, address)
	require.NoError(r, r.tracker.Client.Update(r.Context(), set))
}

func (r *rig) queueAt(address string) {
	j := job.Job{ID: 1, State: job.Queued, Repository: "acme/app", Labels: []string{"linux"}}
	if address != "" {
		j.URL = address + "/acme/app/actions/runs/1/job/1"
	}
	require.NoError(r, r.tracker.Record(r.Context(), j))
}

func (r *rig) placed() Placed {
	var jobs []Placed
	require.NoError(r, r.tracker.EachPlaced(r.Context(), func(j Placed) { jobs = append(jobs, j) }))
	require.Len(r, jobs, 1)
	return jobs[0]
}

func TestAJobCountsOnlyForAPoolAtItsOwnGitHub(t *testing.T) {
	for address, want := range map[string]string{
		"https://server.test": "inside", "https://Server.test:443": "inside", "https://github.com": "outside", "https://other.test": "",
		"":                         "inside", // An entry without a link.
		"https://public-name.test": "inside", // The operator reaches its server under another name.
	} {
		withGitHubs(t, func(r *rig, _ *gitHubs) {
			r.add("inside", 0, "")
			r.addAt("outside", "theirs", "https://github.com")
			r.pass(time.Minute)
			r.queueAt(address)
			r.pass(time.Second)
			assert.Equal(r, want, r.placed().Pool.Name, address)
		})
	}
}

func TestAnAllowedScopeIsNoAccessToItsNamesakeAtAnotherGitHub(t *testing.T) {
	withGitHubs(t, func(r *rig, _ *gitHubs) {
		r.addAt("outside", "forged", "https://other.test")
		r.queueAt("https://other.test")
		r.pass(time.Minute)
		assert.Equal(r, placement.NoAccess, r.placed().Reason)
	})
}

func TestAnAutoscalersCredentialAtAnotherGitHubVouchesForNothing(t *testing.T) {
	withGitHubs(t, func(r *rig, all *gitHubs) {
		r.addSecret("outside", "theirs", "https://github.com")
		r.add("ci", 0, "githubAPICredentialsFrom: {secretRef: {name: outside}}")
		r.queueAt("https://server.test")
		r.pass(time.Minute)
		assert.NotContains(r, all.sent, "theirs to api.github.com")
		assert.False(r, r.placed().IsVisible)
	})
}

func TestAJobCountsButIsNotVisibleUntilGitHubHasToldItsGroups(t *testing.T) {
	withGitHubs(t, func(r *rig, all *gitHubs) {
		all.groupStatus = http.StatusBadGateway
		r.add("ci", 0, "")
		r.queueAt("https://server.test")
		r.pass(time.Second)
		assert.EqualValues(r, 1, r.queued("ci"))
		assert.False(r, r.placed().IsVisible)
		all.groupStatus = http.StatusOK
		r.pass(90 * time.Second)
		assert.True(r, r.placed().IsVisible)
	})
}

func TestGroupsAreAskedForByTheRouteOfAnAutoscalingRunnerSet(t *testing.T) {
	withGitHubs(t, func(r *rig, all *gitHubs) {
		set := &githubv1alpha1.AutoscalingRunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
		set.Spec.GitHubConfigURL, set.Spec.GitHubConfigSecret = "https://other.test/acme", r.addSecret("set", "theirs", "").SecretName()
		p := &Scaled{Autoscaler: &kinds.Autoscaler{Namespace: set.Namespace}, Target: kinds.Of(set)}
		p.runners = p.Target.Describe(nil, poddefaults.Defaults{}, nil)
		r.tracker.visibility(r.Context(), p, "other.test", "acme/app")
		r.pass(time.Second)
		assert.Equal(r, []string{"theirs to other.test"}, all.sent)
	})
}

func TestAJobThatCountsForNoAutoscalerIsShownWithAPoolThatCouldRunIt(t *testing.T) {
	for group, want := range map[string]Placed{
		"":       {Pool: poolkey.Named(v1alpha1.KindRunnerSet, inTeam("fixed")), Reason: placement.Uncounted, IsVisible: true},
		"secure": {Reason: placement.GroupHidden},
	} {
		withGitHubs(t, func(r *rig, _ *gitHubs) {
			set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "fixed"}}
			set.Spec.Organization, set.Spec.Group = "acme", group
			require.NoError(r, r.tracker.Client.Create(r.Context(), set))
			r.queueAt("https://server.test")
			r.pass(0)
			assert.Zero(r, r.placed().Pool, "GitHub has yet to tell the repository's groups")
			r.pass(time.Second)
			got := r.placed()
			got.Job = job.Job{}
			assert.Equal(r, want, got, group)
		})
	}
}
