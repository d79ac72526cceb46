package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const agentsPath = "_apis/distributedtask/pools/0/agents"

// agent is a runner as the service gives it. Its last three fields are not documented, so they may be of any type.
type agent struct {
	ID                    int64
	Name                  string
	RunnerScaleSetID      int64
	Status, Busy, Version any
}

func (a agent) runner() Runner {
	status, _ := a.Status.(string)
	runner := Runner{ID: a.ID, Name: a.Name, Online: strings.EqualFold(status, "online"), Busy: a.Busy == true}
	runner.HasStatus = runner.Online || strings.EqualFold(status, "offline")
	runner.Version, _ = a.Version.(string)
	return runner
}

// ListRunners gives the runners of the scope's scale sets. The call is not documented, so a runner may be missing.
func (s *Service) ListRunners(ctx context.Context) ([]Runner, error) {
	return s.listRunners(ctx, func(setID int64) bool { return setID != 0 })
}

// ListRunnersIn is ListRunners for one set. It costs as much.
func (s *Service) ListRunnersIn(ctx context.Context, setID int64) ([]Runner, error) {
	return s.listRunners(ctx, func(other int64) bool { return other == setID })
}

func (s *Service) listRunners(ctx context.Context, isWanted func(setID int64) bool) (runners []Runner, _ error) {
	var reply list[agent]
	err := s.do(ctx, call{method: http.MethodGet}, agentsPath, nil, &reply)
	for _, found := range reply.Value {
		if err == nil && isWanted(found.RunnerScaleSetID) {
			runners = append(runners, found.runner())
		}
	}
	return runners, err
}

// FindRunner asks for one runner by name, which is the only proof of its absence.
func (s *Service) FindRunner(ctx context.Context, name string) (runner Runner, listed bool, err error) {
	found, listed, err := findOne[agent](ctx, s, agentsPath, url.Values{"agentName": {name}})
	if !listed || !strings.EqualFold(found.Name, name) {
		return Runner{}, false, err
	}
	found.Name = name
	return found.runner(), true, nil
}

// RemoveRunner unregisters a runner. One that has a job is refused, and one that is gone is no error.
func (s *Service) RemoveRunner(ctx context.Context, id int64) error {
	return ignoreKinds(s.do(ctx, call{method: http.MethodDelete}, fmt.Sprint(agentsPath, "/", id), nil, nil),
		kindAgentNotFound)
}
