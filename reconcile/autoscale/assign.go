package autoscale

import (
	"cmp"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
)

// placement is the pool that a job counts for, if any, and why.
type placement struct {
	pool   *scaledPool
	reason placementReason
}

type placementReason string

const (
	firstMatch     placementReason = "it is the first pool that has the job's scope and labels"
	noMatch        placementReason = "no pool has the job's scope and labels"
	groupHidden    placementReason = "the repository may not use the runner group of any pool that has the job's labels"
	awaitingGroups placementReason = "GitHub has not yet said which runner groups the repository may use"
)

// question asks which runner groups a repository may use, with the credential of one pool.
type question struct {
	credential credentials.Ref
	repository string
}

// groupAnswer is GitHub's to a question.
type groupAnswer struct {
	askedAt time.Time
	isKnown bool
	// visible is nil if GitHub would not say. Every group then counts as visible.
	visible []github.Group
}

// assign places each job. It is pure, and returns the questions that it relied on, each with a pool that may ask it.
func assign(
	pools []*scaledPool, jobs []github.Job, answers map[question]groupAnswer,
) ([]placement, map[question]*scaledPool) {
	placements, asked := make([]placement, len(jobs)), map[question]*scaledPool{}
	byShape := map[string]placement{} // A backlog is many jobs of a few shapes.
	for i := range jobs {
		job := &jobs[i]
		shape := job.Repository + "\n" + job.Enterprise + "\n" + strings.Join(job.Labels, "\n")
		if _, known := byShape[shape]; !known {
			byShape[shape] = choose(pools, job, answers, asked)
		}
		placements[i] = byShape[shape]
	}
	return placements, asked
}

func choose(
	pools []*scaledPool, job *github.Job, answers map[question]groupAnswer, asked map[question]*scaledPool,
) placement {
	reason := noMatch
	for _, p := range pools {
		if !p.couldRun(job) {
			continue
		}
		if p.scope.Kind == v1alpha1.ScopeRepository {
			return placement{p, firstMatch}
		}
		q := question{credentials.RefOf(p.Namespace, p.anyCredential()), job.Repository}
		asked[q], reason = cmp.Or(asked[q], p), groupHidden
		if groups := answers[q]; !groups.isKnown {
			return placement{reason: awaitingGroups}
		} else if groups.visible == nil || p.isIn(groups.visible) {
			return placement{p, firstMatch}
		}
	}
	return placement{reason: reason}
}
