package followup

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// Pools reads what pools ask for.
type Pools struct {
	Reader          client.Reader
	ServesScaleSets bool
}

// find gives nil for a pool that is gone or going. Bare pods have no object in common, so the given one stands
// for them. The result may share the cache's memory.
func (p Pools) find(ctx context.Context, key poolkey.Pool, pod *corev1.Pod) (*kinds.Pool, error) {
	kind := kinds.Named(key.Kind)
	switch {
	case key.IsLoose() && pod != nil:
		return kinds.Of(pod), nil
	case key.IsLoose(), kind == nil, kind.IsOptional && !p.ServesScaleSets:
		return nil, nil
	}
	object := kind.New()
	err := p.Reader.Get(ctx, key.ObjectKey(), object, client.UnsafeDisableDeepCopy)
	if err != nil || object.GetDeletionTimestamp() != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return kinds.Of(object), nil
}

// larger is the runs-on for a job that has outgrown one of a pool's sizes. It is empty if the pool offers none.
func (p Pools) larger(ctx context.Context, pool *kinds.Pool, catalog sizes.Catalog) string {
	if kinds.SizeOf(pool.Object) == "" {
		return ""
	}
	whole, _ := p.find(ctx, pool.Parent(), nil) // A pool that cannot be read offers nothing.
	if whole == nil {
		return ""
	}
	if size := nextSize(catalog, pool.Config.Size, whole.Sizes(), pool.Config.Mode()); size != "" {
		return whole.RunsOn(size)
	}
	return ""
}

// nextSize is the smallest of those offered that has more memory, and the same architecture and devices.
func nextSize(catalog sizes.Catalog, present string, offered []string, mode v1alpha1.Mode) (next string) {
	memory := func(name string) int64 { return new(catalog[name].Room(mode)).Memory().Value() }
	hardware := func(name string) []string {
		kind := []string{catalog[name].NodeSelector[corev1.LabelArchStable]}
		for resource := range catalog[name].Room(mode) {
			if strings.Contains(string(resource), "/") {
				kind = append(kind, string(resource))
			}
		}
		return slices.Sorted(slices.Values(kind))
	}
	for _, name := range offered {
		if memory(name) > memory(present) && slices.Equal(hardware(name), hardware(present)) &&
			(next == "" || memory(name) < memory(next)) {
			next = name
		}
	}
	return next
}

func asksOf(pool *kinds.Pool) v1alpha1.FollowUp {
	if pool == nil {
		return v1alpha1.FollowUp{}
	}
	asks, _ := pool.FollowUp() // A malformed annotation is reported as the pool's own trouble.
	return asks
}
