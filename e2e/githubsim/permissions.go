package githubsim

import (
	"encoding/json"
	"maps"
	"net/http"
)

// Permissions gives "read" or "write" for each of GitHub's permissions, such as actions and checks.
type Permissions map[string]string

// Permit replaces the permissions of an App, named by its id, or makes a token a fine-grained one with these.
// An App's earlier tokens keep theirs. Until then an App may read actions, and a token may do everything.
func (s *Server) Permit(credential string, granted Permissions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if app := s.apps[credential]; app != nil {
		app.permissions = maps.Clone(granted)
	} else {
		s.accounts["Bearer "+credential].permissions = maps.Clone(granted)
	}
}

// needing refuses a call whose credential lacks a permission.
func (s *Server) needing(permission, level string, handle func(call) reply) func(call) reply {
	return func(c call) reply {
		a := s.accounts[c.Header.Get("Authorization")]
		granted, kind := a.permissions, "personal access token"
		if a.app != nil {
			kind = "integration"
		}
		if granted != nil && granted[permission] != level && granted[permission] != "write" {
			c.header.Set("X-Accepted-Github-Permissions", permission+"="+level)
			return refusal(http.StatusForbidden, "Resource not accessible by "+kind)
		}
		return handle(c)
	}
}

func (s *Server) getInstallation(app *App, r *http.Request) reply {
	return reply{http.StatusOK, object{
		"id": json.Number(r.PathValue("id")), "app_id": 1, "app_slug": "paddock", "permissions": app.permissions,
		"account": nil, "target_id": 1, "target_type": "Organization", "repository_selection": "all",
		"single_file_name": nil, "events": []string{}, "created_at": s.today, "updated_at": s.today,
		"suspended_by": nil, "suspended_at": nil, "html_url": webBase, "repositories_url": apiBase,
		"access_tokens_url": apiBase + "app/installations/" + r.PathValue("id") + "/access_tokens",
	}}
}
