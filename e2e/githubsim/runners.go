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
	// Version is the agent's, once one has spoken for this runner. UpdatedFrom is the one that it replaced.
	Version, UpdatedFrom string
	UpdatesDisabled      bool

	set      *ScaleSet
	groupID  int
	clientID string
	session  *session
	job      *Job
	// isSpent is true for a one-job runner that has had its job.
	isSpent bool
	isDeaf  bool
}

// AddRunner lists a runner that has no agent, as someone else's or a leftover would be.
func (s *Server) AddRunner(runner Runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runner.ID = s.newRunnerID()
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

// Deafen keeps every job from a runner, which stays online and idle.
func (s *Server) Deafen(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.runners, func(r *Runner) bool { return r.Name == name }); i >= 0 {
		s.runners[i].isDeaf = true
	}
}

// Disconnect has GitHub call a runner offline, and give it no job, though its agent goes on.
func (s *Server) Disconnect(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.runners, func(r *Runner) bool { return r.Name == name }); i >= 0 {
		s.runners[i].isDeaf, s.runners[i].Online = true, false
	}
}

// seemsBusy is what GitHub believes. Both its lists and its answer to a removal follow that.
func (s *Server) seemsBusy(r *Runner) bool {
	if r.job == nil {
		return r.Busy
	}
	age := time.Since(r.job.Started)
	return age >= s.settings.BusyLag && (s.settings.BusyLapse == 0 || age < s.settings.BusyLapse)
}

// Remove removes a runner whether or not it has a job, as an administrator can.
func (s *Server) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.runners, func(r *Runner) bool { return r.Name == name }); i >= 0 {
		s.remove(s.runners[i])
	}
}

// Registrations are the times at which runners registered in a scope.
func (s *Server) Registrations(scope string) []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.registrations[scope])
}

type runnerJSON struct {
	ID        int64       `json:"id"`
	GroupID   int         `json:"runner_group_id"`
	Name      string      `json:"name"`
	OS        string      `json:"os"`
	Status    string      `json:"status"`
	Busy      bool        `json:"busy"`
	Ephemeral bool        `json:"ephemeral"`
	Labels    []labelJSON `json:"labels"`
	Version   *string     `json:"version"`
}

func (s *Server) runnerJSON(r *Runner) runnerJSON {
	item := runnerJSON{
		ID: r.ID, GroupID: max(r.groupID, defaultGroupID), Name: r.Name, OS: "unknown", Status: "offline",
		Busy: s.seemsBusy(r) &&
			!s.settings.HideBusy, Ephemeral: r.Ephemeral, Labels: labelsJSON(r), Version: orNull(r.Version),
	}
	if r.Version != "" {
		item.OS = "Linux"
	}
	if r.Online {
		item.Status = "online"
	}
	return item
}

func (s *Server) listRunners(c call) reply {
	var listed []*Runner
	name := c.URL.Query().Get("name")
	for _, r := range s.runners {
		if r.Scope == c.scope && (name == "" || name == r.Name) && (r.set == nil || s.settings.ListsSetRunners) {
			listed = append(listed, r)
		}
	}
	return paged(c, "runners", listed, s.runnerJSON)
}

// runnerAt is the runner that a call's path names, or nil.
func (s *Server) runnerAt(c call) *Runner {
	for _, runner := range s.runners {
		if runner.ID == pathID(c) && runner.Scope == c.scope {
			return runner
		}
	}
	return nil
}

func (s *Server) deleteRunner(c call) reply {
	switch runner := s.runnerAt(c); {
	case runner == nil:
		return notFound()
	case s.seemsBusy(runner):
		return refusal(http.StatusUnprocessableEntity,
			fmt.Sprintf("Bad request - Runner %s is currently running a job and cannot be deleted.", runner.Name))
	default:
		s.remove(runner)
		return reply{status: http.StatusNoContent}
	}
}

func (s *Server) unlist(runner *Runner) {
	s.runners = slices.DeleteFunc(s.runners, func(r *Runner) bool { return r == runner })
	runner.set.touch()
}

// remove also ends the runner's credentials, which its agent learns from its poll.
func (s *Server) remove(runner *Runner) {
	if runner.job != nil {
		runner.job.Removed = time.Now()
	}
	s.unlist(runner)
	delete(s.clients, runner.clientID)
	runner.wakePoll()
}
