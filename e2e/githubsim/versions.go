package githubsim

import (
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// NewestVersion is the agent's latest release, which a moving tag has. The calendar is years ahead of the real one,
// and counts back from the present, so every version that someone could pin today is long past its last day.
const NewestVersion = "2.500.0"

const (
	day = 24 * time.Hour
	// The newest release is newestAge old, and each earlier minor version a releaseInterval older.
	newestAge, releaseInterval = 10 * day, 30 * day
	// versionLife is how long after its release a version gets jobs, if there is a newer one.
	versionLife = 90 * day
)

// Spare adds to the versions that have no last day.
func (s *Server) Spare(agent string) {
	s.Configure(func(settings *Settings) { settings.SparedVersions = append(settings.SparedVersions, agent) })
}

// LastDay is when a version stops getting jobs, or zero if no day has been set.
func (s *Server) LastDay(agent string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastDay(agent)
}

func (s *Server) lastDay(agent string) time.Time {
	own, err := version.ParseGeneric(agent)
	newest := version.MustParseGeneric(NewestVersion)
	if err != nil || own.Major() != newest.Major() || own.Minor() >= newest.Minor() ||
		slices.Contains(s.settings.SparedVersions, agent) {
		return time.Time{}
	}
	age := newestAge + time.Duration(newest.Minor()-own.Minor())*releaseInterval
	return s.today.Add(versionLife - age)
}

func (s *Server) isPastItsDay(agent string) bool {
	last := s.lastDay(agent)
	return !last.IsZero() && time.Now().After(last)
}

// connectAs notes the version that opens a session. No agent here can update itself, so one that would
// is taken to have done so. Whether a JIT config lets it is not documented, and it is taken not to.
func (s *Server) connectAs(runner *Runner, agent string) {
	if runner.Version = agent; !runner.UpdatesDisabled && !s.lastDay(agent).IsZero() && !s.isTooOldToUpdate(agent) {
		runner.UpdatedFrom, runner.Version = agent, NewestVersion
	}
}

func (s *Server) isTooOld(runner *Runner) bool {
	return s.isPastItsDay(runner.Version) || s.isTooOldToUpdate(runner.Version)
}

func (s *Server) isTooOldToUpdate(agent string) bool {
	own, err := version.ParseGeneric(agent)
	oldest := s.settings.OldestVersion
	return err == nil && oldest != "" && own.LessThan(version.MustParseGeneric(oldest))
}

func (s *Server) getDeprecation(c call) reply {
	agent := c.PathValue("version")
	return reply{http.StatusOK, object{"runner_version": agent, "runtime_deprecates_at": orNull(s.lastDay(agent))}}
}
