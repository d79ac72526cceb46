package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
)

// JITRequest is all that a JIT config fixes. GitHub adds no label of its own.
type JITRequest struct {
	Name       string   `json:"name"`
	GroupID    int64    `json:"runner_group_id"`
	Labels     []string `json:"labels"`
	WorkFolder string   `json:"work_folder,omitempty"`
}

// JITConfig is a runner that is registered already, and the means to be that runner for one job.
type JITConfig struct {
	RunnerID int64
	Encoded  string
}

// String keeps the config, which holds a private key, out of logs.
func (JITConfig) String() string { return "[JIT config]" }

// GenerateJITConfig registers a runner. A name that is taken fails with status 409.
func (c *Client) GenerateJITConfig(ctx context.Context, scope v1alpha1.Scope, wanted JITRequest) (JITConfig, error) {
	c = c.In(scope)
	path := scopePath(scope) + "/actions/runners/generate-jitconfig"
	var reply gogithub.JITRunnerConfig
	if _, err := c.write(c.as(ctx, forConfigs), http.MethodPost, path, wanted, &reply); err != nil {
		return JITConfig{}, err
	}
	if reply.GetEncodedJITConfig() == "" || reply.GetRunner().GetID() == 0 {
		return JITConfig{}, unavailable("the reply holds no JIT config; check the API URL and any proxy")
	}
	return JITConfig{RunnerID: reply.GetRunner().GetID(), Encoded: reply.GetEncodedJITConfig()}, nil
}

// DefaultGroupID is the default runner group, which is also the one to name for a repository.
const DefaultGroupID = 1

// FindGroup gives the id of one of a scope's own runner groups. An inherited one takes no runners from below.
func (c *Client) FindGroup(ctx context.Context, scope v1alpha1.Scope, name string) (int64, error) {
	groups, err := getAll(c.as(ctx, forTokens), c.In(scope), scopePath(scope)+"/actions/runner-groups?", convertGroups)
	for _, group := range groups {
		isOwn := group.Owner == v1alpha1.ScopeOrganization || scope.Kind == v1alpha1.ScopeEnterprise
		// Not EqualFold, which would match more names than policy has compared.
		if isOwn && strings.ToLower(group.Name) == strings.ToLower(name) { //nolint:staticcheck // As above.
			return group.ID, nil
		}
	}
	if err != nil {
		return 0, err
	}
	return 0, noSuchGroup(name, "group")
}

func noSuchGroup(name, field string) error {
	return &Error{
		Reason:  v1alpha1.ReasonGitHubRefused,
		Message: fmt.Sprintf("there is no runner group named %q; correct %s, or create it at GitHub", name, field),
	}
}
