package mirror

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

var errNoAnswer = errors.New("the cluster does not answer")

// source is one list, kept current by a watch. It is the reflector's ListerWatcher and its store.
type source struct {
	cache.Store
	live      client.WithWatch
	empty     client.ObjectList
	namespace string
	selector  labels.Selector
	stop      context.CancelFunc

	// isSettled is closed once the first list has come or failed.
	isSettled chan struct{}
	settle    func()

	mu       sync.Mutex
	isListed bool
	// err is that of the last request, and failingSince the time of the first in a row to fail.
	err          error
	failingSince time.Time
}

func follow(
	ctx context.Context, live client.WithWatch, kind client.ObjectList, namespace string, selector labels.Selector,
) *source {
	s := &source{
		Store: cache.NewStore(cache.MetaNamespaceKeyFunc), live: live, namespace: namespace, selector: selector,
		isSettled: make(chan struct{}), err: errNoAnswer,
	}
	s.empty, _ = kind.DeepCopyObject().(client.ObjectList)
	s.settle = sync.OnceFunc(func() { close(s.isSettled) })
	ctx, s.stop = context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	// A list that comes as a stream of events takes the API server longer than one in pages.
	requests := cache.ToListWatcherWithWatchListSemantics(
		&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}, s)
	go cache.NewReflectorWithOptions(requests, nil, s, cache.ReflectorOptions{Backoff: &wait.Backoff{
		Duration: time.Second, Factor: 2, Jitter: 0.2, Cap: 8 * time.Second, Steps: math.MaxInt,
	}}).RunWithContext(ctx)
	return s
}

// IsWatchListSemanticsUnSupported has the reflector list and then watch.
func (*source) IsWatchListSemanticsUnSupported() bool { return true }

func (s *source) request(options metav1.ListOptions) (client.ObjectList, *client.ListOptions) {
	list, _ := s.empty.DeepCopyObject().(client.ObjectList)
	return list, &client.ListOptions{Namespace: s.namespace, LabelSelector: s.selector, Raw: &options}
}

// list reads one page, so that only one is ever held untrimmed. With a resource version it would get them all at once.
func (s *source) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	page, request := s.request(metav1.ListOptions{})
	request.Limit, request.Continue = 1000, options.Continue
	if err := s.live.List(ctx, page, request); err != nil {
		s.note(err)
		return nil, err
	}
	for _, object := range kinds.Items(page) {
		trim(object)
	}
	return page, nil
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	list, request := s.request(options)
	events, err := s.live.Watch(ctx, list, request)
	if s.note(err); err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
		if object, ok := event.Object.(client.Object); ok {
			trim(object)
		}
		return event, true
	}), nil
}

// trim spares a pod that is a pool by itself, since its spec says which jobs it can take.
func trim(object client.Object) {
	object.SetManagedFields(nil)
	if pod, ok := object.(*corev1.Pod); ok && !poolkey.PoolOf(pod).IsLoose() {
		runnerpod.Trim(pod)
	}
}

// Replace takes a whole list from the reflector.
func (s *source) Replace(items []any, version string) error {
	err := s.Store.Replace(items, version)
	s.mu.Lock()
	s.isListed = true
	s.mu.Unlock()
	s.note(err)
	return err
}

// note keeps the outcome of a request. One that is forbidden is not repeated.
func (s *source) note(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.settle()
	if apierrors.IsForbidden(s.err) {
		return
	}
	if s.err == nil {
		s.failingSince = time.Now()
	}
	if s.err = err; apierrors.IsForbidden(err) {
		s.isListed = false
		s.stop()
	}
}

func (s *source) state() (isListed bool, failingSince time.Time, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isListed, s.failingSince, s.err
}

func (s *source) hasObjects() bool {
	isListed, _, _ := s.state()
	return isListed
}

func (s *source) isRefused() bool {
	_, _, err := s.state()
	return apierrors.IsForbidden(err)
}

func (s *source) matching(asked *client.ListOptions) ([]runtime.Object, error) {
	if isListed, _, err := s.state(); !isListed {
		return nil, err
	}
	var found []client.Object
	for _, item := range s.List() {
		if object, _ := item.(client.Object); matches(object, asked) {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	items := make([]runtime.Object, len(found))
	for i, object := range found {
		items[i] = object
	}
	return items, nil
}

// matches knows only the one field by which the reports select.
func matches(object client.Object, asked *client.ListOptions) bool {
	if pod, ok := object.(*corev1.Pod); ok && asked.FieldSelector != nil &&
		!asked.FieldSelector.Matches(fields.Set{"spec.nodeName": pod.Spec.NodeName}) {
		return false
	}
	return (asked.Namespace == "" || asked.Namespace == object.GetNamespace()) &&
		asked.LabelSelector.Matches(labels.Set(object.GetLabels()))
}
