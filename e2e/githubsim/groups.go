package githubsim

import (
	"fmt"
	"slices"
	"strings"
)

// Group is a runner group. Each organization and enterprise also has a default one, open to all its repositories.
type Group struct {
	Scope, Name string
	// Repositories may use the group.
	Repositories []string
}

const (
	defaultGroupID = iota + 1
	enterpriseDefaultGroupID
	firstCustomGroupID
)

type groupJSON struct {
	ID         int    `json:"id"`
	Name       string `json:"name"`
	Visibility string `json:"visibility"`
	Default    bool   `json:"default"`
	// Inherited is left out of an enterprise's own list.
	Inherited    *bool  `json:"inherited,omitempty"`
	AllowsPublic bool   `json:"allows_public_repositories"`
	RunnersURL   string `json:"runners_url"`
}

func (s *Server) listGroups(c call) reply {
	enterprise, repository := "enterprises/"+s.settings.Enterprise, c.URL.Query().Get("visible_to_repository")
	isOrganization := !strings.Contains(c.scope, "/")
	if !isOrganization && c.PathValue("repo") != "" && !IsRegistration(c.Request) {
		return notFound() // Only config.sh asks this of a repository.
	}
	groups := []groupJSON{{ID: defaultGroupID, Name: "Default", Visibility: "all", Default: true}}
	if s.settings.Enterprise != "" && isOrganization {
		groups = append(groups, groupJSON{
			ID: enterpriseDefaultGroupID, Name: "Default", Visibility: "all", Default: true, Inherited: new(true),
		})
	}
	for i, group := range s.settings.Groups {
		inherited := isOrganization && group.Scope == enterprise
		if (group.Scope == c.scope || inherited) &&
			(repository == "" || slices.Contains(group.Repositories, c.scope+"/"+repository)) {
			groups = append(groups, groupJSON{
				ID: firstCustomGroupID + i, Name: group.Name, Visibility: "selected", Inherited: orNull(inherited),
			})
		}
	}
	return paged(c, "runner_groups", groups, func(group groupJSON) groupJSON {
		if isOrganization && group.Inherited == nil {
			group.Inherited = new(false)
		}
		group.RunnersURL = fmt.Sprintf("%s%s/%d/runners", baseOf(c.Request), c.URL.Path, group.ID)
		return group
	})
}

// groupName is empty for the default group.
func (s *Server) groupName(scope string, id int) (name string, known bool) {
	if i := id - firstCustomGroupID; i >= 0 && i < len(s.settings.Groups) && s.settings.Groups[i].Scope == scope {
		return s.settings.Groups[i].Name, true
	}
	return "", id == defaultGroupID
}

// group finds a custom group.
func (s *Server) group(scope, name string) *Group {
	for i, group := range s.settings.Groups {
		if group.Scope == scope && group.Name == name {
			return &s.settings.Groups[i]
		}
	}
	return nil
}
