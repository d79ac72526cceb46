package githubsim

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Runner is a registration.
type Runner struct {
	ID           int64
	Scope, Name  string
	Labels       []string
	Group        string
	Ephemeral    bool
	Online, Busy bool

	key      string
	job      *Job
	messages chan Message
}

// Group is a runner group. Each organization and enterprise also has a default one, open to all its repositories.
type Group struct {
	Scope, Name string
	// Repositories may use the group.
	Repositories []string
}

// AddRunner lists a runner that has no agent, as someone else's or a leftover would be.
func (s *Server) AddRunner(runner Runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runner.ID = s.newID()
	s.runners = append(s.runners, &runner)
}

// Runners are the registrations whose name starts with prefix.
func (s *Server) Runners(prefix string) (runners []Runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, runner := range s.runners {
		if strings.HasPrefix(runner.Name, prefix) {
			runners = append(runners, *runner)
		}
	}
	return runners
}

// Vanish drops a registration without telling its agent, which then polls for ever.
func (s *Server) Vanish(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runners = slices.DeleteFunc(s.runners, func(r *Runner) bool { return r.Name == name })
}

// Registrations are the times at which runners registered in a scope.
func (s *Server) Registrations(scope string) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.registrations[scope])
}

type runnerJSON struct {
	ID        int64       `json:"id"`
	Name      string      `json:"name"`
	OS        string      `json:"os"`
	Status    string      `json:"status"`
	Busy      bool        `json:"busy"`
	Ephemeral bool        `json:"ephemeral"`
	Labels    []labelJSON `json:"labels"`
}

type labelJSON struct {
	Name string `json:"name"`
}

func (s *Server) listRunners(c call) reply {
	var listed []runnerJSON
	name := c.URL.Query().Get("name")
	for _, r := range s.runners {
		if r.Scope != c.scope || name != "" && name != r.Name {
			continue
		}
		item := runnerJSON{ID: r.ID, Name: r.Name, OS: "Linux", Status: "offline", Busy: r.Busy && !s.settings.HideBusy, Ephemeral: r.Ephemeral}
		if r.Online {
			item.Status = "online"
		}
		for _, label := range r.Labels {
			item.Labels = append(item.Labels, labelJSON{label})
		}
		listed = append(listed, item)
	}
	return paged(c, "runners", listed)
}

func (s *Server) deleteRunner(c call) reply {
	i := slices.IndexFunc(s.runners, func(r *Runner) bool { return r.ID == pathID(c) && r.Scope == c.scope })
	switch {
	case i < 0:
		return refusal(http.StatusNotFound, "Not Found")
	case s.runners[i].Busy:
		return refusal(http.StatusUnprocessableEntity, fmt.Sprintf("Bad request - Runner %s is currently running a job and cannot be deleted.", s.runners[i].Name))
	default:
		s.unlist(s.runners[i])
		return reply{status: http.StatusNoContent}
	}
}

func (s *Server) unlist(runner *Runner) {
	s.runners = slices.DeleteFunc(s.runners, func(r *Runner) bool { return r == runner })
	runner.send(Message{Removed: true})
}

func (r *Runner) send(message Message) {
	if r.messages != nil {
		r.messages <- message
	}
}

func (s *Server) listGroups(c call) reply {
	type groupJSON struct {
		ID        int    `json:"id"`
		Name      string `json:"name"`
		Default   bool   `json:"default"`
		Inherited bool   `json:"inherited"`
	}
	groups := []groupJSON{{1, "Default", true, false}}
	enterprise, repository := "enterprises/"+s.settings.Enterprise, c.URL.Query().Get("visible_to_repository")
	if s.settings.Enterprise != "" {
		groups = append(groups, groupJSON{2, "Default", true, true})
	}
	for i, group := range s.settings.Groups {
		if (group.Scope == c.scope || group.Scope == enterprise) && (repository == "" || slices.Contains(group.Repositories, c.scope+"/"+repository)) {
			groups = append(groups, groupJSON{i + 3, group.Name, false, group.Scope == enterprise})
		}
	}
	return paged(c, "runner_groups", groups)
}

// group finds a custom group, ignoring case as the agent does.
func (s *Server) group(scope, name string) *Group {
	for i, group := range s.settings.Groups {
		if group.Scope == scope && strings.EqualFold(group.Name, name) {
			return &s.settings.Groups[i]
		}
	}
	return nil
}
