package operator

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// termCache lends the replica's cache to one term, and takes that term's watches off it afterwards.
// It can also tell those that watch namespaces of a change in their standing that no event shows.
type termCache struct {
	cache.Cache
	term context.Context //nolint:containedctx // It ends with the term.
	// indexed has the indexes that any term has made.
	indexed map[string]bool

	mu           sync.Mutex
	onNamespaces []toolscache.ResourceEventHandler
}

// Start leaves the cache to the replica, which runs it already.
func (*termCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync waits for nothing, since each watch and each read waits for its own kind.
// A manager that is stopped while it waits here would spin until the API server has answered.
func (*termCache) WaitForCacheSync(context.Context) bool { return true }

func (c *termCache) IndexField(ctx context.Context, kind client.Object, field string, keys client.IndexerFunc) error {
	name := fmt.Sprintf("%T %s", kind, field)
	if c.indexed[name] {
		return nil
	}
	c.indexed[name] = true
	return c.Cache.IndexField(ctx, kind, field, keys)
}

func (c *termCache) GetInformer(
	ctx context.Context, kind client.Object, options ...cache.InformerGetOption,
) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, kind, options...)
	_, isOfNamespaces := kind.(*corev1.Namespace)
	return termInformer{informer, c, isOfNamespaces}, err
}

type termInformer struct {
	cache.Informer
	cache          *termCache
	isOfNamespaces bool
}

// AddEventHandlerWithOptions is how a controller starts a watch.
func (i termInformer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	if i.isOfNamespaces {
		i.cache.mu.Lock()
		i.cache.onNamespaces = append(i.cache.onNamespaces, handler)
		i.cache.mu.Unlock()
	}
	registration, err := i.Informer.AddEventHandlerWithOptions(handler, options)
	if err == nil {
		context.AfterFunc(i.cache.term, func() { _ = i.RemoveEventHandler(registration) }) // Only a stranger's fails.
	}
	return registration, err
}

// tellOfAll covers the namespaces that have the label. If they cannot be listed yet, no controller runs either.
func (c *termCache) tellOfAll() {
	var namespaces corev1.NamespaceList
	_ = c.List(c.term, &namespaces, client.UnsafeDisableDeepCopy)
	for i := range namespaces.Items {
		c.tellOf(namespaces.Items[i].Name)
	}
}

// tellOf gives only the name, by which a controller finds what to reconcile.
func (c *termCache) tellOf(name string) {
	c.mu.Lock()
	handlers := slices.Clone(c.onNamespaces)
	c.mu.Unlock()
	for _, handler := range handlers {
		handler.OnAdd(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, false)
	}
}
