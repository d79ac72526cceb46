package registry

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/github"
)

// ErrStarted says that the runner which has the name may be at work, and so was left alone.
var ErrStarted = errors.New("the runner has started already")

// Register has GitHub make a runner's JIT config, by calling generate. No call returns a config twice,
// so what an earlier try has left under the name, as when its reply was lost, is removed first.
// hasStarted has the last word on that, as a Retirement's Veto.
func (s *Scope) Register(
	ctx context.Context, name string, hasStarted func(context.Context) (bool, error),
	generate func() (github.JITConfig, error),
) (config github.JITConfig, err error) {
	isTaken := s.Sighting(name).Listed
	if !isTaken {
		config, err = generate()
		isTaken = github.IsNameTaken(err)
	}
	if isTaken {
		if err = s.withdraw(ctx, name, hasStarted); err == nil {
			config, err = generate()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Key.InSets {
		// No list would show the sweeper what a lost reply has left.
		if followed := s.follow(name); err != nil {
			followed.lookUpAt = time.Now()
		}
	}
	if err != nil {
		return github.JITConfig{}, err
	}
	s.newer[name] = Sighting{
		Runner: github.Runner{ID: config.RunnerID, Name: name}, Listed: true, At: time.Now(), Host: s.host,
	}
	delete(s.answers, name)
	return config, nil
}

func (s *Scope) withdraw(ctx context.Context, name string, veto func(context.Context) (bool, error)) error {
	verdict, err := s.remove(ctx, Retirement{Name: name, IsOverdue: true, UnlessOnline: true, Veto: veto}, Sighting{})
	if err == nil && !verdict.MayGo() {
		return ErrStarted
	}
	return err
}
