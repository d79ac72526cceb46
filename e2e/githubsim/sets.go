package githubsim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	servicePath = "/tenant/_apis/"
	setsPath    = servicePath + "runtime/runnerscalesets"
	agentsPath  = servicePath + "distributedtask/pools/0/agents"
)

// ScaleSet is a queue of jobs, and the runners that serve it.
type ScaleSet struct {
	ID          int64
	Scope, Name string
	Labels      []string
	// Capacity is what its last poll asked for.
	Capacity   int
	HasSession bool

	groupID int
	queue   setQueue
}

// IsService matches the calls to the service that keeps the scale sets, their queues included.
func IsService(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, servicePath+"runtime/") || strings.HasPrefix(r.URL.Path, agentsPath) ||
		strings.HasPrefix(r.URL.Path, queuePath)
}

func (s *Server) routeSets() {
	s.routeService("GET "+servicePath+"runtime/runnergroups/", s.findGroups)
	s.routeService("GET "+setsPath, s.findSets)
	s.routeService("POST "+setsPath, s.createSet)
	s.routeService("GET "+setsPath+"/{id}", s.withSet(func(_ call, set *ScaleSet) reply { return s.setReply(set) }))
	s.routeService("PATCH "+setsPath+"/{id}", s.withSet(s.updateSet))
	s.routeService("DELETE "+setsPath+"/{id}", s.withSet(func(_ call, set *ScaleSet) reply {
		for _, job := range s.running {
			if job.set == set {
				s.orphans = append(s.orphans, job.ID)
			}
		}
		s.dropSet(set)
		return reply{status: http.StatusNoContent}
	}))
	s.routeService("POST "+setsPath+"/{id}/generatejitconfig", s.withSet(s.generateSetConfig))
	s.routeService("GET "+agentsPath, s.findAgents)
	s.routeService("DELETE "+agentsPath+"/{id}", s.deleteAgent)
	s.routeQueues()
}

func serviceRefusal(status int, kind, message string) reply {
	return reply{status, object{
		"typeName": "GitHub.Actions.Runtime.WebApi." + kind + ", GitHub.Actions", "message": message,
	}}
}

// adminToken is what a registration token is exchanged for. It lasts no longer than that.
func (s *Server) adminToken(r *http.Request) string {
	name := strings.TrimPrefix(r.Header.Get("Authorization"), remoteAuth)
	registration := s.tokens[name]
	if registration.admin == "" {
		registration.admin, _ = jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
			ID: rand.Text(), ExpiresAt: jwt.NewNumericDate(registration.expires),
		}).SignedString([]byte("the service's"))
		s.tokens[name], s.admins["Bearer "+registration.admin] = registration, registration
	}
	return registration.admin
}

func (s *Server) routeService(pattern string, answer func(call) reply) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		result := serviceRefusal(http.StatusUnauthorized, "UnauthorizedException", "The token is not valid.")
		if admin := s.admins[r.Header.Get("Authorization")]; r.URL.Query().Get("api-version") != "6.0-preview" {
			result = serviceRefusal(http.StatusBadRequest, "VssVersionNotSpecifiedException", "No api-version.")
		} else if time.Now().Before(admin.expires) {
			result = answer(call{Request: r, scope: s.presentName(admin.scope), header: w.Header()})
		}
		s.mu.Unlock()
		writeMarked(w, result)
	})
}

// writeMarked starts a success with a byte order mark, as the service may.
func writeMarked(w http.ResponseWriter, result reply) {
	if result.status != http.StatusOK {
		write(w, result)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	data, _ := json.Marshal(result.body)
	_, _ = w.Write(append([]byte("\ufeff"), data...))
}

func listReply(items []object) reply {
	return reply{http.StatusOK, object{"count": len(items), "value": append([]object{}, items...)}}
}

func setNotFound() reply {
	return serviceRefusal(http.StatusNotFound, "RunnerScaleSetNotFoundException", "No such runner scale set.")
}

func (s *Server) withSet(answer func(call, *ScaleSet) reply) func(call) reply {
	return func(c call) reply {
		if set := s.sets[pathID(c)]; set != nil && set.Scope == c.scope {
			return answer(c, set)
		}
		return setNotFound()
	}
}

func (s *Server) findGroups(c call) reply {
	var found []object
	for id := defaultGroupID; id < firstCustomGroupID+len(s.settings.Groups); id++ {
		name, known := s.groupName(c.scope, id)
		if name = cmp.Or(name, "Default"); known && strings.EqualFold(name, c.URL.Query().Get("groupName")) {
			found = append(found, object{"id": id, "name": name, "size": 0, "isDefaultGroup": id == defaultGroupID})
		}
	}
	return listReply(found)
}

func (s *Server) setNamed(scope string, groupID int, name string) *ScaleSet {
	for _, set := range s.sets {
		if set.Scope == scope && set.groupID == groupID && strings.EqualFold(set.Name, name) {
			return set
		}
	}
	return nil
}

func (s *Server) findSets(c call) reply {
	groupID, _ := strconv.Atoi(c.URL.Query().Get("runnerGroupId"))
	if set := s.setNamed(c.scope, groupID, c.URL.Query().Get("name")); set != nil {
		return listReply([]object{s.setJSON(set)})
	}
	return listReply(nil)
}

func (s *Server) setJSON(set *ScaleSet) object {
	labels := []object{}
	for _, name := range set.Labels {
		labels = append(labels, object{"name": name, "type": "System"})
	}
	group, _ := s.groupName(set.Scope, set.groupID)
	return object{
		"id": set.ID, "name": set.Name, "runnerGroupId": set.groupID, "runnerGroupName": cmp.Or(group, "Default"),
		"labels": labels, "runnerSetting": object{"disableUpdate": true}, "statistics": s.statistics(set),
	}
}

func (s *Server) setReply(set *ScaleSet) reply { return reply{http.StatusOK, s.setJSON(set)} }

func (s *Server) createSet(c call) reply {
	set := &ScaleSet{Scope: c.scope}
	if result := s.changeSet(c, set); result.status != 0 {
		return result
	}
	s.addSet(set)
	return s.setReply(set)
}

func (s *Server) addSet(set *ScaleSet) {
	set.ID, set.queue.changed = s.newRunnerID(), make(chan struct{})
	s.sets[set.ID] = set
}

func (s *Server) updateSet(c call, set *ScaleSet) reply {
	if result := s.changeSet(c, set); result.status != 0 {
		return result
	}
	s.dispatch()
	return s.setReply(set)
}

// changeSet returns the zero reply if it has taken the request's fields.
func (s *Server) changeSet(c call, set *ScaleSet) reply {
	request := struct {
		Name          string
		RunnerGroupID int
		Labels        []Label
	}{Name: set.Name, RunnerGroupID: set.groupID}
	err := json.NewDecoder(c.Body).Decode(&request)
	_, isGroup := s.groupName(c.scope, request.RunnerGroupID)
	switch other := s.setNamed(c.scope, request.RunnerGroupID, request.Name); {
	case err != nil || request.Name == "" || !isGroup:
		return serviceRefusal(http.StatusBadRequest, "ArgumentException", "The scale set is not valid.")
	case other != nil && other != set:
		return serviceRefusal(http.StatusConflict, "RunnerScaleSetExistsException", "The scale set exists.")
	}
	set.Name, set.groupID = request.Name, request.RunnerGroupID
	if isNew := set.ID == 0; len(request.Labels) > 0 && (isNew || s.settings.RelabelsSets) {
		if set.Labels = nil; s.settings.DropsSetLabels {
			request.Labels = request.Labels[:1]
		}
		for _, label := range request.Labels {
			set.Labels = append(set.Labels, label.Name)
		}
	}
	return reply{}
}

// dropSet takes the set's idle runners with it, and queues its waiting jobs again.
func (s *Server) dropSet(set *ScaleSet) {
	delete(s.sets, set.ID)
	for _, runner := range slices.Clone(s.runners) {
		if runner.set == set && runner.job == nil {
			s.remove(runner)
		}
	}
	for _, job := range s.queue {
		if job.set == set {
			job.set, job.isAssigned = nil, false
		}
	}
	set.touch()
	s.dispatch()
}

func (s *Server) agentJSON(runner *Runner) object {
	agent := object{"id": runner.ID, "name": runner.Name, "runnerScaleSetId": runner.set.ID}
	if seen := s.runnerJSON(runner); !s.settings.HidesAgents {
		agent["status"], agent["busy"], agent["version"] = seen.Status, seen.Busy, runner.Version
	}
	return agent
}

func (s *Server) generateSetConfig(c call, set *ScaleSet) reply {
	var request struct{ Name, WorkFolder string }
	_ = json.NewDecoder(c.Body).Decode(&request) // The name is checked below.
	runner := &Runner{Scope: c.scope, Name: request.Name, Ephemeral: true, UpdatesDisabled: true, set: set}
	switch refused := s.enroll(runner, set.groupID, false); refused.status {
	case 0:
		config := s.encodeConfig(c, runner, cmp.Or(request.WorkFolder, "_work"))
		return reply{http.StatusOK, object{"runner": s.agentJSON(runner), "encodedJITConfig": config}}
	case http.StatusConflict:
		return serviceRefusal(refused.status, "AgentExistsException", "A runner with that name exists.")
	default:
		return refused
	}
}

func (s *Server) findAgents(c call) reply {
	var found []object
	name := c.URL.Query().Get("agentName")
	for _, runner := range s.runners {
		isAskedFor := runner.Name == name || name == "" && !s.settings.HidesAgents
		if runner.set != nil && runner.Scope == c.scope && isAskedFor {
			found = append(found, s.agentJSON(runner))
		}
	}
	return listReply(found)
}

func (s *Server) deleteAgent(c call) reply {
	if s.deleteRunner(c).status == http.StatusUnprocessableEntity {
		return serviceRefusal(http.StatusBadRequest, "JobStillRunningException", "The runner is running a job.")
	}
	return reply{status: http.StatusNoContent}
}

// AddScaleSet makes a set in the default group, as another controller would, and returns its id.
func (s *Server) AddScaleSet(scope, name string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	set := &ScaleSet{Scope: scope, Name: name, Labels: []string{name}, groupID: defaultGroupID}
	s.addSet(set)
	return set.ID
}

// ScaleSets are all that exist, oldest first.
func (s *Server) ScaleSets() (sets []ScaleSet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.sets)) {
		set := *s.sets[id]
		set.HasSession = set.queue.sessionID != ""
		sets = append(sets, set)
	}
	return sets
}

// OrphanedJobs are those whose set a client deleted while they ran. What GitHub does with them is not documented.
func (s *Server) OrphanedJobs() []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.orphans)
}

// DropScaleSet forgets a set, as GitHub does after days without a session.
func (s *Server) DropScaleSet(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropSet(s.sets[id])
}
