package githubsim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/actions/scaleset"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/internal/github"
)

// recorded is a GitHub that notes each request in a form in which two clients can be compared.
type recorded struct {
	*githubsim.Server
	url, token string

	mu       sync.Mutex
	requests []string
}

var (
	sessionID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	address   = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

func record(t *testing.T) *recorded {
	g := &recorded{Server: githubsim.New()}
	g.token = g.AddToken("acme")
	g.Configure(func(s *githubsim.Settings) {
		s.NeedsAcquiring, s.MessagePoll = true, time.Millisecond
		s.Groups = []githubsim.Group{{Scope: "acme", Name: "web", Repositories: []string{"acme/app"}}}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var fields map[string]any
		if json.Unmarshal(body, &fields) == nil {
			delete(fields, "createdOn") // GitHub's client sends the zero values of these, which the service sets.
			delete(fields, "sessionId")
			body, _ = json.Marshal(fields)
		}
		// The start of a token tells its kind.
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		text := fmt.Sprintf("%s %s?%s as %s %.1s %s", r.Method, r.URL.Path, r.URL.Query().Encode(), scheme, token, bytes.TrimSpace(body))
		if capacity := r.Header.Get("X-ScaleSetMaxCapacity"); capacity != "" {
			text += "capacity " + capacity + ", " + r.Header.Get("Accept")
		}
		g.mu.Lock()
		g.requests = append(g.requests, address.ReplaceAllString(sessionID.ReplaceAllString(text, "SESSION"), "HOST"))
		g.mu.Unlock()
		g.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *recorded) queue() int64 {
	return g.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}})
}

// withGitHubsClient takes a set through its life, and checks what that client makes of the simulator's replies.
func withGitHubsClient(t *testing.T, g *recorded) {
	ctx := t.Context()
	client, err := scaleset.NewClientWithPersonalAccessToken(
		scaleset.NewClientWithPersonalAccessTokenConfig{GitHubConfigURL: g.url + "/acme", PersonalAccessToken: g.token})
	require.NoError(t, err)
	group, err := client.GetRunnerGroupByName(ctx, "web")
	require.NoError(t, err)
	set, err := client.GetRunnerScaleSet(ctx, group.ID, "ci")
	require.NoError(t, err)
	require.Nil(t, set)
	wanted := &scaleset.RunnerScaleSet{
		Name: "ci", RunnerGroupID: group.ID, Labels: []scaleset.Label{{Name: "ci"}}, RunnerSetting: scaleset.RunnerSetting{DisableUpdate: true},
	}
	set, err = client.CreateRunnerScaleSet(ctx, wanted)
	require.NoError(t, err)
	wanted.Labels = append(wanted.Labels, scaleset.Label{Name: "gpu"})
	_, err = client.UpdateRunnerScaleSet(ctx, set.ID, wanted)
	require.NoError(t, err)

	session, err := client.MessageSessionClient(ctx, set.ID, "owner")
	require.NoError(t, err)
	_, err = client.MessageSessionClient(ctx, set.ID, "rival")
	require.ErrorContains(t, err, "RunnerScaleSetSessionConflictException")
	message, err := session.GetMessage(ctx, 0, 7)
	require.NoError(t, err)
	require.Nil(t, message)
	job := g.queue()
	g.ExpireSessionTokens()
	message, err = session.GetMessage(ctx, 0, 7)
	require.NoError(t, err)
	require.Len(t, message.JobAvailableMessages, 1)
	won, err := session.AcquireJobs(ctx, []int64{message.JobAvailableMessages[0].RunnerRequestID})
	require.NoError(t, err)
	assert.Equal(t, []int64{job}, won)
	require.NoError(t, session.DeleteMessage(ctx, message.MessageID))
	message, err = session.GetMessage(ctx, message.MessageID, 7)
	require.NoError(t, err)
	assert.Equal(t, []any{1, "app"}, []any{message.Statistics.TotalAssignedJobs, message.JobAssignedMessages[0].RepositoryName})

	setting := &scaleset.RunnerScaleSetJitRunnerSetting{Name: "runner", WorkFolder: "/work"}
	config, err := client.GenerateJitRunnerConfig(ctx, setting, set.ID)
	require.NoError(t, err)
	assert.NotEmpty(t, config.EncodedJITConfig)
	_, err = client.GenerateJitRunnerConfig(ctx, setting, set.ID)
	require.ErrorIs(t, err, scaleset.RunnerExistsError)
	runner, err := client.GetRunnerByName(ctx, "runner")
	require.NoError(t, err)
	assert.Equal(t, set.ID, runner.RunnerScaleSetID)
	require.NoError(t, client.RemoveRunner(ctx, int64(runner.ID)))
	require.NoError(t, session.Close(ctx))
	require.NoError(t, client.DeleteRunnerScaleSet(ctx, set.ID))
}

func withPaddocksClient(t *testing.T, g *recorded) {
	ctx := t.Context()
	client, err := github.NewClient("test", github.Credential{Token: g.token, EnterpriseURL: g.url},
		github.Options{Transport: http.DefaultTransport, UserAgent: "test", Timeout: time.Minute, ReadsPerHour: 3000})
	require.NoError(t, err)
	service := client.Service(v1alpha1.ParseScope("acme"))
	group, err := service.FindGroup(ctx, "web", "group")
	require.NoError(t, err)
	found, err := service.FindSet(ctx, group, "ci")
	require.NoError(t, err)
	require.Zero(t, found)
	made, err := service.CreateSet(ctx, github.NewScaleSet("ci", group, []string{"ci"}))
	require.NoError(t, err)
	set := made.ID
	updated, err := service.UpdateSet(ctx, set, github.NewScaleSet("ci", group, []string{"ci", "gpu"}))
	require.NoError(t, err)
	assert.Equal(t, []string{"ci"}, updated.LabelNames())

	session, err := service.OpenSession(ctx, set, "owner")
	require.NoError(t, err)
	_, err = service.OpenSession(ctx, set, "rival")
	require.True(t, github.HasKind(err, github.KindSessionConflict), err)
	message, err := session.Poll(ctx, 7)
	require.NoError(t, err)
	require.Nil(t, message)
	g.queue()
	g.ExpireSessionTokens()
	message, err = session.Poll(ctx, 7)
	require.NoError(t, err)
	require.NoError(t, session.Acquire(ctx, message))
	require.NoError(t, session.Acknowledge(ctx, message))
	message, err = session.Poll(ctx, 7)
	require.NoError(t, err)
	assert.Equal(t, []any{int32(1), github.JobAssigned}, []any{message.Statistics.AssignedJobs, message.Notices[0].Type})

	config, err := service.GenerateJITConfig(ctx, set, "runner", "/work")
	require.NoError(t, err)
	_, err = service.GenerateJITConfig(ctx, set, "runner", "/work")
	require.True(t, github.IsNameTaken(err), err)
	runner, _, err := service.FindRunner(ctx, "runner")
	require.NoError(t, err)
	assert.Equal(t, config.RunnerID, runner.ID)
	require.NoError(t, service.RemoveRunner(ctx, runner.ID))
	require.NoError(t, service.CloseSession(ctx, set, session.ID))
	require.NoError(t, service.DeleteSet(ctx, set))
}

func TestGitHubsClientAndPaddocksSendTheSameRequests(t *testing.T) {
	theirs, ours := record(t), record(t)
	withGitHubsClient(t, theirs)
	withPaddocksClient(t, ours)
	assert.Len(t, ours.requests, 21)
	assert.Equal(t, theirs.requests, ours.requests)
	assert.Empty(t, slices.Concat(theirs.ScaleSets(), ours.ScaleSets()))
}
