package registry

import (
	"context"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// directory is where single runners are looked up and removed: the REST API, or the service of the scale sets.
type directory interface {
	FindRunner(ctx context.Context, name string) (runner github.Runner, listed bool, err error)
	// RemoveRunner fails with an error of which github.IsBusy is true if the runner has a job.
	RemoveRunner(ctx context.Context, id int64) error
}

func (s *Scope) directory(client *github.Client) directory {
	if s.Key.InSets {
		return client.Service(s.Key.Scope)
	}
	return restDirectory{client, s.Key.Scope}
}

type restDirectory struct {
	client *github.Client
	scope  v1alpha1.Scope
}

func (d restDirectory) FindRunner(ctx context.Context, name string) (github.Runner, bool, error) {
	return d.client.FindRunner(ctx, d.scope, name)
}

func (d restDirectory) RemoveRunner(ctx context.Context, id int64) error {
	return d.client.RemoveRunner(ctx, d.scope, id)
}
