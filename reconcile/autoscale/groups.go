package autoscale

import (
	"context"
	"maps"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/github"
)

const groupRefresh = 10 * time.Minute

// groups knows which runner groups each repository may use. It asks in the
// background, so that a slow GitHub delays no other repository's jobs.
type groups struct {
	catalog Catalog
	// answered is called when an answer has come.
	answered func()

	mu      sync.Mutex
	answers map[question]groupAnswer
}

// place assigns the jobs with what is known now, and asks for what is missing or old.
func (g *groups) place(ctx context.Context, pools []*scaledPool, jobs []github.Job) []placement {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.answers, func(_ question, a groupAnswer) bool { return time.Since(a.askedAt) > 6*groupRefresh })
	placements, asked := assign(pools, jobs, g.answers)
	for q, p := range asked {
		if last := g.answers[q]; time.Since(last.askedAt) > groupRefresh {
			last.askedAt = time.Now()
			g.answers[q] = last
			go g.ask(context.WithoutCancel(ctx), p, q, last)
		}
	}
	return placements
}

func (g *groups) ask(ctx context.Context, p *scaledPool, q question, next groupAnswer) {
	if api, problem := g.catalog.reader(ctx, p, p.anyCredential(), q.repository); !problem.IsSet() {
		if visible, err := api.VisibleGroups(ctx, q.repository); err == nil {
			next.visible = append([]github.Group{}, visible...)
		} else {
			ctrl.LoggerFrom(ctx).V(1).Info("Runner groups cannot be read", "repository", q.repository,
				"error", err.Error())
		}
	}
	g.mu.Lock()
	next.isKnown = true
	g.answers[q] = next
	g.mu.Unlock()
	g.answered()
}
