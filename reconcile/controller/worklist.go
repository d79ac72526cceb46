package controller

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// workers is how many reconciles a controller runs at once.
const workers = 32

// newFairWorklist returns a worklist in which one namespace's backlog delays no other namespace.
func newFairWorklist(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Worklist {
	order := &turns{waiting: map[string][]reconcile.Request{}, running: map[string]int{}, idle: workers}
	base := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: order})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter,
		workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(
				workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: fairWorklist{base, order}}),
		})
}

// fairWorklist tells its turns when a worker is free. That worker then asks for work, so no other needs waking.
type fairWorklist struct {
	workqueue.TypedInterface[reconcile.Request]
	order *turns
}

func (q fairWorklist) Done(request reconcile.Request) {
	q.order.finish(request)
	q.TypedInterface.Done(request)
}

// turns is the order of a worklist. Namespaces take turns, and each gets a worker only while it has fewer
// than are idle. So one that hangs holds half of the workers, a second a quarter, and some are left for the rest.
type turns struct {
	mu sync.Mutex
	// line holds the namespaces that have requests waiting.
	line    []string
	waiting map[string][]reconcile.Request
	running map[string]int
	idle    int
}

// namespaceOf also covers the controllers whose requests name a namespace.
func namespaceOf(request reconcile.Request) string { return cmp.Or(request.Namespace, request.Name) }

func (t *turns) Touch(reconcile.Request) {}

func (t *turns) Push(request reconcile.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	namespace := namespaceOf(request)
	if len(t.waiting[namespace]) == 0 {
		t.line = append(t.line, namespace)
	}
	t.waiting[namespace] = append(t.waiting[namespace], request)
}

// Len is zero while no request may start, which is what makes the worklist's workers wait.
func (t *turns) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if next := t.next(); next >= 0 {
		return len(t.waiting[t.line[next]])
	}
	return 0
}

// next is the place in line of the first namespace with the fewest workers, or -1 if it may have no more.
// Any other choice could leave a request that may start, with no worker awake to start it.
func (t *turns) next() int {
	next, fewest := -1, t.idle
	for i := 0; i < len(t.line) && fewest > 0; i++ {
		if running := t.running[t.line[i]]; running < fewest {
			next, fewest = i, running
		}
	}
	return next
}

func (t *turns) Pop() reconcile.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.next()
	namespace := t.line[next]
	requests := t.waiting[namespace]
	t.line = slices.Delete(t.line, next, next+1)
	if delete(t.waiting, namespace); len(requests) > 1 {
		t.line, t.waiting[namespace] = append(t.line, namespace), requests[1:]
	}
	t.running[namespace]++
	t.idle--
	return requests[0]
}

func (t *turns) finish(request reconcile.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	namespace := namespaceOf(request)
	if t.running[namespace]--; t.running[namespace] == 0 {
		delete(t.running, namespace)
	}
	t.idle++
}
