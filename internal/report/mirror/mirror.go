// Package mirror lets a report be computed again and again without asking the cluster for another list. It lists
// what it is asked for once, and then watches it.
package mirror

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Mirror is a client.Reader with a user's own access. Unlike a controller's cache it passes a refusal on, and so
// serves someone who may read only some namespaces. The objects of its lists share memory, and must not be changed.
type Mirror struct {
	ctx  context.Context //nolint:containedctx // A watch outlives the request that has started it.
	live client.WithWatch

	mu      sync.Mutex
	sources map[subject]*source
	objects map[objectKey]remembered
	// answeredAt is when the cluster last answered a ping. silence is why it has not since, and closes isSilent.
	answeredAt time.Time
	silence    error
	isSilent   chan struct{}
}

// subject is what one watch follows.
type subject struct{ kind, namespace, selector string }

// New starts a mirror, which lasts as long as the context. ping is any cheap request to the same cluster.
func New(ctx context.Context, live client.WithWatch, ping func(context.Context) error) *Mirror {
	m := &Mirror{
		ctx: ctx, live: live, sources: map[subject]*source{}, objects: map[objectKey]remembered{},
		isSilent: make(chan struct{}),
	}
	go m.keepPinging(ping)
	return m
}

// List gives all that matches in one page, in the API server's order. While the cluster cannot be reached, that is
// what it last said.
func (m *Mirror) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{LabelSelector: labels.Everything()}).ApplyOptions(options)
	s, isSilent := m.sourceFor(list, asked)
	select {
	case <-s.isSettled:
	case <-isSilent:
	case <-ctx.Done():
		return ctx.Err()
	}
	items, err := s.matching(asked)
	if err != nil {
		return err
	}
	return meta.SetList(list, items)
}

func (m *Mirror) sourceFor(list client.ObjectList, asked *client.ListOptions) (_ *source, isSilent <-chan struct{}) {
	selector := widened(asked.LabelSelector)
	everywhere := subject{
		kind: fmt.Sprintf("%T %s", list, list.GetObjectKind().GroupVersionKind().Kind), selector: selector.String(),
	}
	exact := everywhere
	exact.namespace = asked.Namespace

	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sources[everywhere]; s != nil && s.hasObjects() {
		return s, m.isSilent
	}
	if m.sources[exact] == nil {
		m.sources[exact] = follow(m.ctx, m.live, list, asked.Namespace, selector)
	}
	return m.sources[exact], m.isSilent
}

// widened drops the labels that must be absent, so that one watch serves those who ask for a part of it.
func widened(selector labels.Selector) labels.Selector {
	all, _ := selector.Requirements()
	return labels.NewSelector().Add(slices.DeleteFunc(slices.Clone(all), func(r labels.Requirement) bool {
		return r.Operator() == selection.DoesNotExist
	})...)
}

// ForgetRefusals has the cluster asked once more for what it has forbidden. Nothing else does.
func (m *Mirror) ForgetRefusals() {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.sources, func(_ subject, s *source) bool { return s.isRefused() })
}
