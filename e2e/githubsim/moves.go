package githubsim

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Rename renames or transfers a repository, with its jobs and runners. The API then answers
// under the old name with a redirect to the repository's id, and events carry only the new name.
// Whether an agent can register at the old address is not known, so here it cannot.
func (s *Server) Rename(from, to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, to = strings.ToLower(from), strings.ToLower(to)
	if i := s.movedIndex(from); i >= 0 {
		s.moved[i] = append(s.moved[i], to)
	} else {
		s.moved = append(s.moved, []string{from, to})
	}
	for _, job := range s.jobs {
		job.Repository = s.presentName(job.Repository)
	}
	for _, set := range s.sets {
		set.Scope = s.presentName(set.Scope)
	}
	for _, runner := range s.runners {
		runner.Scope = s.presentName(runner.Scope)
	}
}

func (s *Server) movedIndex(name string) int {
	return slices.IndexFunc(s.moved, func(names []string) bool { return slices.Contains(names, strings.ToLower(name)) })
}

func (s *Server) presentName(name string) string {
	if i := s.movedIndex(name); i >= 0 {
		return s.moved[i][len(s.moved[i])-1]
	}
	return name
}

// redirectMoved answers a call that uses a former name, and reports whether it has.
func (s *Server) redirectMoved(w http.ResponseWriter, c call) bool {
	if s.presentName(c.scope) == c.scope {
		return false
	}
	target := *c.URL
	target.Path = fmt.Sprintf("/api/v3/repositories/%d%s", s.movedIndex(c.scope)+1,
		c.URL.Path[len("/api/v3/repos/"+c.scope):])
	result := refusal(http.StatusTemporaryRedirect, "Moved Permanently")
	if c.Method == http.MethodGet {
		result.status = http.StatusMovedPermanently
	}
	w.Header().Set("Location", baseOf(c.Request)+target.RequestURI())
	write(w, result)
	return true
}

// routeMoves serves a moved repository by its id.
func (s *Server) routeMoves() {
	s.route("GET", "/repos/{owner}/{repo}", func(c call) reply { return reply{http.StatusOK, repositoryJSON(c.scope)} })
	byID := func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		name := ""
		if i := int(pathID(call{Request: r})) - 1; i >= 0 && i < len(s.moved) {
			name = s.presentName(s.moved[i][0])
		}
		s.mu.Unlock()
		if name == "" {
			write(w, notFound())
			return
		}
		named := r.Clone(r.Context())
		named.URL.Path = strings.TrimSuffix("/api/v3/repos/"+name+"/"+r.PathValue("rest"), "/")
		s.mux.ServeHTTP(w, named)
	}
	s.mux.HandleFunc("/api/v3/repositories/{id}", byID)
	s.mux.HandleFunc("/api/v3/repositories/{id}/{rest...}", byID)
}
