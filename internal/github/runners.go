package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Runner is a registration at GitHub.
type Runner struct {
	ID     int64
	Name   string
	Online bool
	// Busy is only a hint. A refused removal is the proof.
	Busy bool
	// Version is the agent's, if GitHub gives it.
	Version string
}

// RegistrationToken registers any number of runners in its scope until it expires.
type RegistrationToken struct {
	Value     string
	ExpiresAt time.Time
}

// String keeps the token out of logs.
func (RegistrationToken) String() string { return "[registration token]" }

// CreateRegistrationToken asks for a new token, once the team's share of the budgets allows.
func (c *Client) CreateRegistrationToken(ctx context.Context, scope v1alpha1.Scope) (RegistrationToken, error) {
	c = c.In(scope)
	done, err := c.limits.await(ctx, party{c.team, forTokens}, cost{c.limits.reads: 1, c.limits.points: pointsPerWrite})
	if err != nil {
		return RegistrationToken{}, err
	}
	defer done()
	path := scopePath(scope) + "/actions/runners/registration-token"
	request, err := c.request(c.as(ctx, forTokens), http.MethodPost, path)
	if err != nil {
		return RegistrationToken{}, err
	}
	var token gogithub.RegistrationToken
	if _, err := c.api.Do(request, &token); err != nil {
		return RegistrationToken{}, c.explain(request.Context(), err)
	}
	if token.GetToken() == "" || token.ExpiresAt == nil {
		return RegistrationToken{}, &Error{
			Reason:  v1alpha1.ReasonGitHubUnavailable,
			Message: "the reply holds no token; check the API URL and any proxy",
		}
	}
	return RegistrationToken{Value: token.GetToken(), ExpiresAt: token.GetExpiresAt().Time}, nil
}

// AwaitList waits until the team's share of the budgets allows another list. Call done when that has been read.
func (c *Client) AwaitList(ctx context.Context) (done func(), err error) {
	return c.limits.await(ctx, party{c.team, forLists}, cost{c.limits.reads: 1, c.limits.points: 1})
}

// ListRunners reads all of a scope's runners. Pages shift as runners come and go, so one may be missed.
func (c *Client) ListRunners(ctx context.Context, scope v1alpha1.Scope) ([]Runner, error) {
	return getAll(c.as(ctx, forLists), c, scopePath(scope)+"/actions/runners?", convertRunners)
}

// FindRunner asks for one runner by name, which is the only proof of its absence.
func (c *Client) FindRunner(
	ctx context.Context, scope v1alpha1.Scope, name string,
) (runner Runner, listed bool, err error) {
	path := scopePath(scope) + "/actions/runners?name=" + url.QueryEscape(name) + "&"
	runners, err := getAll(c.as(ctx, forOneRunner), c, path, convertRunners)
	for _, runner := range runners {
		if strings.EqualFold(runner.Name, name) {
			return runner, true, nil
		}
	}
	return Runner{}, false, err
}

// RemoveRunner unregisters a runner. A busy one fails with status 422.
func (c *Client) RemoveRunner(ctx context.Context, scope v1alpha1.Scope, id int64) error {
	if !c.limits.removals.take(party{c.team, forOneRunner}) {
		return c.limits.refuse("removals", time.Now().Add(time.Second),
			"runners are being removed as fast as GitHub's limit allows")
	}
	path := fmt.Sprintf("%s/actions/runners/%d", scopePath(scope), id)
	request, err := c.request(c.as(ctx, forOneRunner), http.MethodDelete, path)
	if err != nil {
		return err
	}
	response, err := c.api.Do(request, nil)
	if err != nil {
		return AsError(err)
	}
	if response.StatusCode != http.StatusNoContent {
		return &Error{
			Reason: v1alpha1.ReasonGitHubUnavailable, Status: response.StatusCode,
			Message: "expected 204 for a removal",
		}
	}
	return nil
}

// LastDay is when GitHub stops giving jobs to a version of the agent. It is zero if no day has been set.
func (c *Client) LastDay(ctx context.Context, scope v1alpha1.Scope, version string) (time.Time, error) {
	request, err := c.request(ctx, http.MethodGet,
		scopePath(scope)+"/actions/runners/deprecations/"+url.PathEscape(version))
	if err != nil {
		return time.Time{}, err
	}
	var reply struct {
		At time.Time `json:"runtime_deprecates_at"`
	}
	if _, err := c.read(request, &reply); err != nil {
		return time.Time{}, AsError(err)
	}
	return reply.At, nil
}

func convertRunners(list *gogithub.Runners) ([]Runner, bool) {
	runners := make([]Runner, len(list.Runners))
	for i, runner := range list.Runners {
		runners[i] = Runner{
			ID: runner.GetID(), Name: runner.GetName(), Online: runner.GetStatus() == "online", Busy: runner.GetBusy(),
			Version: runner.GetVersion(),
		}
	}
	// A proxy's "{}" must not pass for an empty list.
	return runners, list.Runners != nil
}
