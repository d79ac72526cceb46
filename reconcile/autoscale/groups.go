package autoscale

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
)

const groupRefresh = 10 * time.Minute

// groups knows which runner groups each repository may use. It asks in the
// background, so that a slow GitHub delays no other repository's jobs.
type groups struct {
	catalog Catalog
	// answered is called when an answer has come.
	answered func()

	mu    sync.Mutex
	known *cache.Expiring
}

type groupKey struct {
	credential credentials.Ref
	repository string
}

type groupAnswer struct {
	askedAt time.Time
	pending bool
	// visible is nil if GitHub would not say. Every group then counts as visible.
	visible []github.Group
}

// choose returns the pool that a job counts for. It is nil if there is none, and until GitHub has answered.
func (g *groups) choose(ctx context.Context, pools []*scaledPool, job *github.Job) (chosen *scaledPool, settled bool) {
	for _, p := range pools {
		if !p.couldRun(job) {
			continue
		}
		if p.scope.Kind == v1alpha1.ScopeRepository {
			return p, true
		}
		answer := g.ask(ctx, p, job.Repository)
		if answer.pending {
			return nil, false
		}
		if answer.visible == nil || p.isIn(answer.visible) {
			return p, true
		}
	}
	return nil, true
}

func (g *groups) ask(ctx context.Context, p *scaledPool, repository string) groupAnswer {
	key := groupKey{credentials.RefOf(p.Namespace, p.anyCredential()), repository}
	g.mu.Lock()
	defer g.mu.Unlock()
	entry, known := g.known.Get(key)
	answer, _ := entry.(groupAnswer)
	if time.Since(answer.askedAt) > groupRefresh {
		answer.askedAt, answer.pending = time.Now(), !known
		g.known.Set(key, answer, 6*groupRefresh)
		go g.fetch(context.WithoutCancel(ctx), p, key, answer)
	}
	return answer
}

func (g *groups) fetch(ctx context.Context, p *scaledPool, key groupKey, answer groupAnswer) {
	if api, problem := g.catalog.reader(ctx, p, p.anyCredential(), key.repository); !problem.IsSet() {
		if visible, err := api.VisibleGroups(ctx, key.repository); err == nil {
			answer.visible = append([]github.Group{}, visible...)
		} else {
			ctrl.LoggerFrom(ctx).V(1).Info("Runner groups cannot be read", "repository", key.repository, "error", err.Error())
		}
	}
	answer.pending = false
	g.mu.Lock()
	g.known.Set(key, answer, 6*groupRefresh)
	g.mu.Unlock()
	g.answered()
}
