package githubsim

import (
	"net/http"
	"slices"
)

type labelJSON struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func isCustom(label string) bool {
	return !slices.Contains([]string{"self-hosted", "Linux", "X64", "ARM64"}, label)
}

func labelsJSON(r *Runner) []labelJSON {
	labels := []labelJSON{}
	for _, name := range r.Labels {
		label := labelJSON{name, "read-only"}
		if isCustom(name) {
			label.Type = "custom"
		}
		labels = append(labels, label)
	}
	return labels
}

// removeLabels answers with the read-only labels, which stay.
func (s *Server) removeLabels(c call) reply {
	runner := s.runnerAt(c)
	if runner == nil {
		return notFound()
	}
	runner.Labels = slices.DeleteFunc(slices.Clone(runner.Labels), isCustom)
	return reply{http.StatusOK, object{"total_count": len(runner.Labels), "labels": labelsJSON(runner)}}
}
