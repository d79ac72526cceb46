package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
)

const setsPath, agentsPath = "_apis/runtime/runnerscalesets", "_apis/distributedtask/pools/0/agents"

// ScaleSet is a queue of jobs, and the runners that serve it.
type ScaleSet struct {
	ID      int64      `json:"id,omitempty"`
	Name    string     `json:"name,omitempty"`
	GroupID int64      `json:"runnerGroupId,omitempty"`
	Labels  []SetLabel `json:"labels,omitempty"`
	Setting struct {
		DisableUpdate bool `json:"disableUpdate,omitempty"`
	} `json:"RunnerSetting"`
}

// SetLabel is one of the words that runs-on can name a set by.
type SetLabel struct {
	Type string `json:"type"`
	Name string `json:"name"`
}

// NewScaleSet has runners that do not update themselves: each takes one job, so an update would precede every job.
func NewScaleSet(name string, groupID int64, labels []string) ScaleSet {
	set := ScaleSet{Name: name, GroupID: groupID}
	for _, label := range labels {
		set.Labels = append(set.Labels, SetLabel{Type: "System", Name: label})
	}
	set.Setting.DisableUpdate = true
	return set
}

type list[T any] struct {
	Count *int
	Value []T
}

// findOne reads a list that has one item or none. A proxy's "{}" must not pass for none.
func findOne[T any](ctx context.Context, s *Service, path string, query url.Values) (item T, found bool, _ error) {
	var reply list[T]
	switch err := s.do(ctx, call{method: http.MethodGet}, path, query, &reply); {
	case err != nil:
		return item, false, err
	case reply.Count == nil:
		return item, false, malformed("list")
	case len(reply.Value) == 0:
		return item, false, nil
	default:
		return reply.Value[0], true, nil
	}
}

func setPath(id int64, rest ...string) string {
	return path.Join(append([]string{setsPath, strconv.FormatInt(id, 10)}, rest...)...)
}

// FindGroup gives a runner group's id.
func (s *Service) FindGroup(ctx context.Context, name string) (int64, error) {
	group, found, err := findOne[struct{ ID int64 }](ctx, s, "_apis/runtime/runnergroups/",
		url.Values{"groupName": {name}})
	if err == nil && !found {
		err = noSuchGroup(name)
	}
	return group.ID, err
}

// FindSet looks for a set by its name, which is unique in its group.
func (s *Service) FindSet(ctx context.Context, groupID int64, name string) (ScaleSet, bool, error) {
	return findOne[ScaleSet](ctx, s, setsPath,
		url.Values{"runnerGroupId": {strconv.FormatInt(groupID, 10)}, "name": {name}})
}

// GetSet looks for a set by its id.
func (s *Service) GetSet(ctx context.Context, id int64) (set ScaleSet, exists bool, _ error) {
	err := ignoreKinds(s.do(ctx, call{method: http.MethodGet}, setPath(id), nil, &set), KindSetNotFound)
	return set, err == nil && set.ID == id, err
}

// CreateSet makes a set, and returns its id.
func (s *Service) CreateSet(ctx context.Context, set ScaleSet) (int64, error) {
	var created ScaleSet
	err := s.do(ctx, call{method: http.MethodPost, body: set}, setsPath, nil, &created)
	if err == nil && created.ID == 0 {
		err = malformed("scale set")
	}
	return created.ID, err
}

// UpdateSet changes the fields that are set.
func (s *Service) UpdateSet(ctx context.Context, id int64, changes ScaleSet) error {
	return s.do(ctx, call{method: http.MethodPatch, body: changes}, setPath(id), nil, nil)
}

// DeleteSet deletes a set. One that is gone is no error.
func (s *Service) DeleteSet(ctx context.Context, id int64) error {
	return ignoreKinds(s.do(ctx, call{method: http.MethodDelete}, setPath(id), nil, nil), KindSetNotFound)
}

func ignoreKinds(err error, kinds ...string) error {
	if HasKind(err, kinds...) {
		return nil
	}
	return err
}

// GenerateJITConfig registers a runner in a set, which fixes its labels and its group.
func (s *Service) GenerateJITConfig(ctx context.Context, setID int64, name, workFolder string) (JITConfig, error) {
	type request struct {
		Name       string `json:"name"`
		WorkFolder string `json:"workFolder"`
	}
	var reply struct {
		Runner           struct{ ID int64 }
		EncodedJITConfig string
	}
	err := s.do(ctx, call{method: http.MethodPost, body: request{name, workFolder}},
		setPath(setID, "generatejitconfig"), nil, &reply)
	if err == nil && (reply.Runner.ID == 0 || reply.EncodedJITConfig == "") {
		err = malformed("JIT config")
	}
	return JITConfig{RunnerID: reply.Runner.ID, Encoded: reply.EncodedJITConfig}, err
}

// FindRunner asks for one runner by name. The service does not say whether it is online or busy.
func (s *Service) FindRunner(ctx context.Context, name string) (runner Runner, listed bool, err error) {
	found, listed, err := findOne[struct {
		ID   int64
		Name string
	}](ctx, s, agentsPath, url.Values{"agentName": {name}})
	if !listed || !strings.EqualFold(found.Name, name) {
		return Runner{}, false, err
	}
	return Runner{ID: found.ID, Name: name}, true, nil
}

// RemoveRunner unregisters a runner. One that has a job is refused, and one that is gone is no error.
func (s *Service) RemoveRunner(ctx context.Context, id int64) error {
	return ignoreKinds(s.do(ctx, call{method: http.MethodDelete}, fmt.Sprint(agentsPath, "/", id), nil, nil),
		KindAgentNotFound)
}
