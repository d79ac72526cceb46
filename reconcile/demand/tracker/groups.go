package tracker

import (
	"context"
	"maps"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/model/placement"
)

const (
	groupRefresh = 10 * time.Minute
	// groupRetry is for a question that GitHub was in no state to answer.
	groupRetry = time.Minute
	// groupPatience is how long a repository's first job waits for one pool's credential, while another pool has room.
	groupPatience = time.Second
)

// groups knows which runner groups each repository may use.
type groups struct {
	mu      sync.Mutex
	answers map[question]groupAnswer
}

// question asks which runner groups a repository may use, with the credential of one pool.
type question struct {
	credential       credentials.Ref
	host, repository string
}

// groupAnswer is GitHub's to a question.
type groupAnswer struct {
	askedAt time.Time
	isKnown bool
	// mayPass is true if the last attempt failed for a reason that needs nobody to act.
	mayPass bool
	// visible is nil if GitHub has never said.
	visible []placement.RunnerGroup
}

func (g *groups) forgetOld() {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.answers, func(_ question, a groupAnswer) bool { return time.Since(a.askedAt) > 6*groupRefresh })
}

// visibility answers with what is known now. It asks in the background for what is missing or old,
// so that a slow GitHub delays no other repository's jobs.
func (t *Tracker) visibility(ctx context.Context, p *Scaled, host, repository string) placement.Visibility {
	if p.runners.Scope.Kind == v1alpha1.ScopeRepository {
		return placement.Visible
	}
	t.groups.mu.Lock()
	defer t.groups.mu.Unlock()
	q := question{p.credential(p.anyCredential()), host, repository}
	answer := t.groups.answers[q]
	if age := time.Since(answer.askedAt); age > groupRefresh || answer.mayPass && age > groupRetry {
		answer.askedAt, answer.mayPass = time.Now(), false
		t.groups.answers[q] = answer
		go t.askForGroups(ctx, p, q, answer)
	}
	switch {
	case !answer.isKnown && time.Since(answer.askedAt) < groupPatience:
		return placement.Asked
	case !answer.isKnown:
		return placement.Overdue
	case answer.visible == nil:
		return placement.Untold
	case p.runners.IsIn(answer.visible):
		return placement.Visible
	default:
		return placement.Hidden
	}
}

func (t *Tracker) askForGroups(ctx context.Context, p *Scaled, q question, next groupAnswer) {
	defer time.AfterFunc(groupPatience, t.wake).Stop()
	api, problem := t.reader(ctx, p, p.anyCredential(), q.repository)
	if !problem.IsSet() {
		if visible, err := api.VisibleGroups(ctx, q.repository); err == nil {
			next.visible = append([]placement.RunnerGroup{}, visible...)
		} else {
			problem = github.StateOf(repositoryScope(q.repository), err)
			ctrl.LoggerFrom(ctx).V(1).Info("Runner groups cannot be read", "repository", q.repository,
				"error", err.Error())
		}
	}
	t.groups.mu.Lock()
	next.isKnown, next.mayPass = true, problem.IsSet() && !problem.Reason.NeedsAction()
	t.groups.answers[q] = next
	t.groups.mu.Unlock()
	t.wake()
}
