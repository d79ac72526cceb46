package sweep

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

type runner struct {
	ID     int    `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

// gitHub lists and removes runners, in memory.
type gitHub struct {
	mu      sync.Mutex
	runners []runner
}

func (g *gitHub) RoundTrip(request *http.Request) (*http.Response, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	reply := httptest.NewRecorder()
	if request.Method == http.MethodDelete {
		g.runners = slices.DeleteFunc(g.runners, func(r runner) bool { return strconv.Itoa(r.ID) == path.Base(request.URL.Path) })
		reply.WriteHeader(http.StatusNoContent)
		return reply.Result(), nil
	}
	name := request.URL.Query().Get("name")
	found := slices.DeleteFunc(slices.Clone(g.runners), func(r runner) bool { return name != "" && r.Name != name })
	err := json.NewEncoder(reply).Encode(struct {
		Total   int      `json:"total_count"`
		Runners []runner `json:"runners"`
	}{len(found), found})
	return reply.Result(), err
}

func (g *gitHub) ids() (ids []int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.runners {
		ids = append(ids, r.ID)
	}
	return ids
}

// The scope is one that only its record leads to, as after a restart.
func TestOnlyOurOfflineRunnersWithoutAnUngatedPodGoAndOnlyOnASecondRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ours, theirs := runnerpod.Installation{Mark: "ours"}, runnerpod.Installation{Mark: "theirs"}
		pod := func(name string) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}}
		}
		starting, gated := pod("starting"), pod("gated")
		gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
		host := &gitHub{runners: []runner{
			{1, ours.RunnerName(pod("gone")), "offline"}, {2, ours.RunnerName(gated), "offline"},
			{3, ours.RunnerName(starting), "offline"}, {4, ours.RunnerName(pod("forced")), "online"},
			{5, theirs.RunnerName(pod("gone")), "offline"},
		}}
		cluster := fake.NewClientBuilder().WithObjects(starting, gated).Build()
		store := &credentials.Store{
			Reader: cluster, Own: github.Credential{Token: "shared"}, Refresh: time.Minute,
			Options: github.Options{Transport: host, ReadsPerHour: 3000, RemovalsPerMinute: 170},
		}
		scopes := &jit.Scopes{Client: cluster, Namespace: "paddock-system", Mark: ours.Mark}
		require.NoError(t, scopes.Note(ctx, registry.KeyOf("team", &v1alpha1.RunnerConfig{Organization: "acme"})))
		sweeper := &Sweeper{
			Client: cluster, Credentials: store, Installation: ours, Interval: time.Minute, Scopes: scopes,
			Registry: registry.NewHub(ctx, store, ours, registry.Settings{PollInterval: 30 * time.Second, FastPollInterval: time.Second}),
		}
		go func() { assert.NoError(t, sweeper.Start(ctx)) }()

		time.Sleep(2*time.Minute - time.Second)
		assert.Equal(t, []int{1, 2, 3, 4, 5}, host.ids())
		time.Sleep(30 * time.Second)
		assert.Equal(t, []int{3, 4, 5}, host.ids())

		time.Sleep(time.Hour)
		assert.Equal(t, []int{3, 4, 5}, host.ids())
		recorded, err := scopes.List(ctx)
		require.NoError(t, err)
		assert.Empty(t, recorded, "the record goes once the scope is no longer used")
	})
}
