package github

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strconv"
)

const setsPath = "_apis/runtime/runnerscalesets"

// ScaleSet is a name that jobs ask for, and the runners that take them.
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

// LabelNames are the words that runs-on can give.
func (s ScaleSet) LabelNames() (names []string) {
	for _, label := range s.Labels {
		names = append(names, label.Name)
	}
	return names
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

// FindGroup gives a runner group's id. field is where the user has written its name.
func (s *Service) FindGroup(ctx context.Context, name, field string) (int64, error) {
	group, found, err := findOne[struct{ ID int64 }](ctx, s, "_apis/runtime/runnergroups/",
		url.Values{"groupName": {name}})
	if err == nil && !found {
		err = noSuchGroup(name, field)
	}
	return group.ID, err
}

// FindSet looks for a set by its name, which is unique in its group. It is zero if there is none.
func (s *Service) FindSet(ctx context.Context, groupID int64, name string) (ScaleSet, error) {
	set, _, err := findOne[ScaleSet](ctx, s, setsPath,
		url.Values{"runnerGroupId": {strconv.FormatInt(groupID, 10)}, "name": {name}})
	return set, err
}

// GetSet looks for a set by its id. It is zero if there is none.
func (s *Service) GetSet(ctx context.Context, id int64) (ScaleSet, error) {
	set, err := s.doForSet(ctx, call{method: http.MethodGet}, setPath(id))
	return set, ignoreKinds(err, KindSetNotFound)
}

// CreateSet makes a set, and returns it as GitHub has it.
func (s *Service) CreateSet(ctx context.Context, set ScaleSet) (ScaleSet, error) {
	return s.doForSet(ctx, call{method: http.MethodPost, body: set}, setsPath)
}

// UpdateSet asks to change the fields that are set. It returns the set as GitHub then has it, or zero if it is gone.
func (s *Service) UpdateSet(ctx context.Context, id int64, changes ScaleSet) (ScaleSet, error) {
	set, err := s.doForSet(ctx, call{method: http.MethodPatch, body: changes}, setPath(id))
	return set, ignoreKinds(err, KindSetNotFound)
}

// doForSet does not let a proxy's "{}" pass for a set that is gone.
func (s *Service) doForSet(ctx context.Context, c call, path string) (set ScaleSet, _ error) {
	switch err := s.do(ctx, c, path, nil, &set); {
	case err != nil:
		return ScaleSet{}, err
	case set.ID == 0:
		return ScaleSet{}, malformed("scale set")
	default:
		return set, nil
	}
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
