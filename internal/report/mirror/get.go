package mirror

import (
	"context"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rememberFor is how long a single object is believed. A user may have the right to get it, and none to watch it.
const rememberFor = 10 * time.Second

type objectKey struct {
	kind reflect.Type
	client.ObjectKey
}

type remembered struct {
	object client.Object
	err    error
	at     time.Time
}

// Get asks the cluster, unless it has done so lately or the cluster does not answer.
func (m *Mirror) Get(ctx context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	key := objectKey{reflect.TypeOf(into), name}
	m.mu.Lock()
	last, isKnown := m.objects[key]
	silence := m.silence
	m.mu.Unlock()

	switch {
	case silence != nil && !isKnown:
		return silence
	case silence == nil && time.Since(last.at) > rememberFor:
		asking, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		last.object, _ = into.DeepCopyObject().(client.Object)
		if last.err, last.at = m.live.Get(asking, name, last.object), time.Now(); ctx.Err() != nil {
			return ctx.Err() // That says nothing of the object.
		}
		m.mu.Lock()
		m.objects[key] = last
		m.mu.Unlock()
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(last.object.DeepCopyObject()).Elem())
	return last.err
}
