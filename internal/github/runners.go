package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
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
	// HasStatus is true where the scale sets' service has said whether it is online. The REST API always does.
	HasStatus bool
	// Busy is only a hint. A refused removal is the proof.
	Busy bool
	// Version is the agent's, if GitHub gives it.
	Version string
	// HasCustomLabels is true if it has labels beside those that GitHub gives it, which cannot be removed.
	HasCustomLabels bool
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
	var token gogithub.RegistrationToken
	if _, err := c.write(c.as(ctx, forTokens), http.MethodPost, path, nil, &token); err != nil {
		return RegistrationToken{}, err
	}
	if token.GetToken() == "" || token.ExpiresAt == nil {
		return RegistrationToken{}, unavailable("the reply holds no token; check the API URL and any proxy")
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
		return c.limits.tooFast(c.limits.removals, "runners are being removed")
	}
	path := fmt.Sprintf("%s/actions/runners/%d", scopePath(scope), id)
	status, err := c.write(c.as(ctx, forOneRunner), http.MethodDelete, path, nil, nil)
	if err == nil && status != http.StatusNoContent {
		return &Error{Reason: v1alpha1.ReasonGitHubUnavailable, Status: status, Message: "expected 204 for a removal"}
	}
	return err
}

// RemoveLabels takes all custom labels from a runner. It calls first once the budget has room, before the request.
func (c *Client) RemoveLabels(
	ctx context.Context, scope v1alpha1.Scope, id int64, first func(context.Context) error,
) error {
	if !c.limits.labels.take(party{c.team, forOneRunner}) {
		return c.limits.tooFast(c.limits.labels, "runners' labels are being removed")
	}
	if err := first(ctx); err != nil {
		return ClusterTrouble("the runner's pod cannot be marked", err)
	}
	path := fmt.Sprintf("%s/actions/runners/%d/labels", scopePath(scope), id)
	_, err := c.write(c.as(ctx, forOneRunner), http.MethodDelete, path, nil, nil)
	return err
}

// LastDay is when GitHub stops giving jobs to a version of the agent. It is zero if no day has been set.
func (c *Client) LastDay(ctx context.Context, scope v1alpha1.Scope, version string) (time.Time, error) {
	request, err := c.request(ctx, http.MethodGet,
		scopePath(scope)+"/actions/runners/deprecations/"+url.PathEscape(version), nil)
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
	isCustom := func(label *gogithub.RunnerLabels) bool { return label.GetType() == "custom" }
	runners := make([]Runner, len(list.Runners))
	for i, runner := range list.Runners {
		runners[i] = Runner{
			ID: runner.GetID(), Name: runner.GetName(), Online: runner.GetStatus() == "online", Busy: runner.GetBusy(),
			Version: runner.GetVersion(), HasCustomLabels: slices.ContainsFunc(runner.Labels, isCustom),
		}
	}
	// A proxy's "{}" must not pass for an empty list.
	return runners, list.Runners != nil
}
