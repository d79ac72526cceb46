package github

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Permissions is what a credential may do about jobs. What cannot be known beforehand counts as allowed.
type Permissions struct {
	IsApp                       bool
	ReadsActions, WritesActions bool
	ReadsChecks, WritesChecks   bool
}

// Permissions asks GitHub about an App. Of a classic token it goes by the last reply, and of others it knows nothing.
func (c *Client) Permissions(ctx context.Context) (Permissions, error) {
	if app, isApp := c.signed.(*appTransport); isApp {
		return app.permissions(ctx)
	}
	isAllowed := true
	if scopes := c.limits.tokenScopes.Load(); scopes != nil {
		isAllowed = slices.ContainsFunc(strings.Split(*scopes, ","), func(scope string) bool {
			return strings.TrimSpace(scope) == "repo" || strings.TrimSpace(scope) == "public_repo"
		})
	}
	return Permissions{ReadsActions: isAllowed, WritesActions: isAllowed, ReadsChecks: isAllowed}, nil
}

func (t *appTransport) permissions(ctx context.Context) (Permissions, error) {
	if _, err := t.current(ctx); err != nil { // The installation is found as a token is minted.
		return Permissions{}, AsError(err)
	}
	installation, err := getInstallation(ctx, t.asApp, fmt.Sprint("app/installations/", t.installation.Load()))
	if err != nil {
		return Permissions{}, AsError(err)
	}
	levels := installation.GetPermissions()
	granted := Permissions{
		IsApp: true, ReadsActions: levels.GetActions() != "", WritesActions: levels.GetActions() == "write",
		ReadsChecks: levels.GetChecks() != "", WritesChecks: levels.GetChecks() == "write",
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// A token keeps the permissions that it was minted with.
	if granted != t.granted && (t.granted.IsApp || time.Since(t.mintedAt) > settling) {
		t.renewAt = time.Time{}
	}
	t.granted = granted
	return granted, nil
}
