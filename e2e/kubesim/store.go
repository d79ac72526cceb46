package kubesim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

// object is any kind of object. Once it is stored, it never changes.
type object struct {
	unstructured.Unstructured
	// typed remembers the result of as.
	typed  any
	toType sync.Once
}

func (o *object) clone() *object { return &object{Unstructured: *o.DeepCopy()} }

func (o *object) key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (o *object) json() []byte {
	data, _ := json.Marshal(o.Object)
	return data
}

func (o *object) set(value any, path ...string) {
	_ = unstructured.SetNestedField(o.Object, value, path...)
}

// setDefault leaves a field alone that has a value.
func (o *object) setDefault(value any, path ...string) {
	if present, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...); present == nil || present == "" {
		o.set(value, path...)
	}
}

// as is a stored object in its Go type. The result must not be changed.
func as[T any](o *object) *T {
	o.toType.Do(func() { o.typed = convert[T](o) })
	typed, _ := o.typed.(*T)
	return typed
}

func convert[T any](o *object) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
	return typed
}

func from[T any](r *resource, typed *T) *object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	o := &object{Unstructured: unstructured.Unstructured{Object: fields}}
	o.SetGroupVersionKind(r.kind)
	return o
}

// table holds one resource's objects, and every change that it has had.
type table struct {
	objects map[types.NamespacedName]*object
	changes []change
	// grown is closed at the next change.
	grown chan struct{}
}

// change has no object before a creation. After a deletion it has the object's last state.
type change struct {
	version       int
	before, after *object
	isDeletion    bool
}

func newTable() *table {
	return &table{objects: map[types.NamespacedName]*object{}, grown: make(chan struct{})}
}

func (c *Cluster) get(r *resource, key types.NamespacedName) *object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[r].objects[key]
}

// list gives the objects of a namespace, or of all, in order of name.
func (c *Cluster) list(r *resource, namespace string) []*object {
	objects, _ := c.snapshot(r, namespace)
	return objects
}

func (c *Cluster) snapshot(r *resource, namespace string) (objects []*object, version int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored := c.tables[r].objects
	for _, key := range slices.SortedFunc(maps.Keys(stored), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		if namespace == "" || key.Namespace == namespace {
			objects = append(objects, stored[key])
		}
	}
	return objects, c.version
}

// commit makes a change, unless another has come first.
func (c *Cluster) commit(r *resource, next change) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, key := c.tables[r], next.after.key()
	if t.objects[key] != next.before {
		return false
	}
	c.version++
	next.version = c.version
	next.after.SetResourceVersion(strconv.Itoa(c.version))
	if t.objects[key] = next.after; next.isDeletion {
		delete(t.objects, key)
	}
	close(t.grown)
	t.changes, t.grown = append(t.changes, next), make(chan struct{})
	select {
	case c.changed <- struct{}{}:
	default:
	}
	return true
}

// since gives the changes after a version, and a channel that is closed when there are more.
func (c *Cluster) since(r *resource, version int) ([]change, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tables[r]
	first, _ := slices.BinarySearchFunc(t.changes, version+1, func(c change, version int) int {
		return cmp.Compare(c.version, version)
	})
	return t.changes[first:], t.grown
}
