package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Memories holds what a controller remembers of each object. Only that object's reconcile may use an entry.
type Memories[T any] struct{ entries sync.Map }

// Of is an object's memory, which starts as the zero value.
func (m *Memories[T]) Of(name types.NamespacedName) *T {
	entry, _ := m.entries.LoadOrStore(name, new(T))
	memory, _ := entry.(*T)
	return memory
}

// Forget drops an object's memory.
func (m *Memories[T]) Forget(name types.NamespacedName) { m.entries.Delete(name) }
