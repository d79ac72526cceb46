package autoscale

import (
	"context"
	"maps"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/placement"
)

const (
	groupRefresh = 10 * time.Minute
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

func (g *groups) forgetOld() {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.answers, func(_ question, a groupAnswer) bool { return time.Since(a.askedAt) > 6*groupRefresh })
}

// visibility answers with what is known now. It asks in the background for what is missing or old,
// so that a slow GitHub delays no other repository's jobs.
func (t *Tracker) visibility(ctx context.Context, p *scaledPool, repository string) placement.Visibility {
	t.groups.mu.Lock()
	defer t.groups.mu.Unlock()
	q := question{p.credential(p.anyCredential()), repository}
	answer := t.groups.answers[q]
	if time.Since(answer.askedAt) > groupRefresh {
		answer.askedAt = time.Now()
		t.groups.answers[q] = answer
		go t.askForGroups(context.WithoutCancel(ctx), p, q, answer)
	}
	switch {
	case !answer.isKnown && time.Since(answer.askedAt) < groupPatience:
		return placement.Asked
	case !answer.isKnown:
		return placement.Overdue
	case answer.visible == nil || p.runners.IsIn(answer.visible):
		return placement.Visible
	default:
		return placement.Hidden
	}
}

func (t *Tracker) askForGroups(ctx context.Context, p *scaledPool, q question, next groupAnswer) {
	defer time.AfterFunc(groupPatience, t.wake).Stop()
	if api, problem := t.reader(ctx, p, p.anyCredential(), q.repository); !problem.IsSet() {
		if visible, err := api.VisibleGroups(ctx, q.repository); err == nil {
			next.visible = append([]github.Group{}, visible...)
		} else {
			ctrl.LoggerFrom(ctx).V(1).Info("Runner groups cannot be read", "repository", q.repository,
				"error", err.Error())
		}
	}
	t.groups.mu.Lock()
	next.isKnown = true
	t.groups.answers[q] = next
	t.groups.mu.Unlock()
	t.wake()
}
