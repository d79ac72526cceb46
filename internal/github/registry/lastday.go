package registry

import (
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/github"
)

// lastDay is GitHub's answer about one version of the agent.
type lastDay struct {
	at, askAgainAt time.Time
	isKnown        bool
}

// LastDay is when GitHub stops giving jobs to a version of the agent, or zero if it names no day.
// It answers from memory, and asks in the background once a day.
func (s *Scope) LastDay(version string) (at time.Time, isKnown bool) {
	const manyVersions = 32
	s.mu.Lock()
	defer s.mu.Unlock()
	answer, wasAsked := s.lastDays[version]
	isSound := s.failure == nil && s.account != ""
	if isSound && time.Now().After(answer.askAgainAt) && (wasAsked || len(s.lastDays) < manyVersions) {
		answer.askAgainAt = time.Now().Add(time.Hour)
		s.lastDays[version] = answer
		go s.askLastDay(version)
	}
	return answer.at, answer.isKnown
}

func (s *Scope) askLastDay(version string) {
	client, err := s.client(s.hub.ctx)
	if err != nil {
		return
	}
	// Enterprise Server has no such call, and neither does any GitHub know a version that it has not released.
	at, err := client.LastDay(s.hub.ctx, s.Key.Scope, version)
	if err == nil || github.HasStatus(err, http.StatusNotFound) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lastDays[version] = lastDay{at: at, askAgainAt: time.Now().Add(24 * time.Hour), isKnown: true}
	}
}
