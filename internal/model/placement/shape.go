package placement

import (
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
)

// shapeKey is all of a job that decides which pools could run it. A backlog is many jobs of a few shapes.
type shapeKey struct {
	host, repository, enterprise, labels string
	isPersonal, isUnlisted               bool
}

// shape is the pools that could run a job, in order of preference.
type shape struct {
	pools      []*Pool
	visibility []Visibility
	// lack is the reason to give if none of them takes the job.
	lack Reason
}

func (r *round) shapeOf(job *Job) *shape {
	key := shapeKey{
		job.Host, job.Repository, job.Enterprise, strings.Join(job.Labels, "\n"), job.Personal, job.IsUnlisted,
	}
	if known := r.shapes[key]; known != nil {
		return known
	}
	s := &shape{lack: NoMatch}
	for _, pool := range r.Pools {
		if !pool.CouldRun(&job.Job) || !pool.FollowsEvents && (job.IsUnlisted || !has(pool.Polled, job.Repository)) {
			continue
		}
		visibility, hasAccess := Visible, pool.Standing != Barred && pool.Host == job.Host
		if hasAccess && pool.Scope.Kind != v1alpha1.ScopeRepository {
			visibility = r.Visibility(pool, job.Repository)
		}
		switch {
		case !hasAccess:
			s.lack = NoAccess
		case visibility == Hidden:
			s.lack = GroupHidden
		default:
			s.pools, s.visibility = append(s.pools, pool), append(s.visibility, visibility)
		}
	}
	if len(s.pools) > 0 {
		s.lack = SwitchedOff
	}
	r.shapes[key] = s
	return s
}
