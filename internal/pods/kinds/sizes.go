package kinds

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// SizeOf names the pool of which the object is a size, or is empty.
func SizeOf(object client.Object) string {
	if set, ok := object.(*v1alpha1.RunnerSet); ok {
		return set.SizeOf()
	}
	return ""
}

// Parent is the key of that pool, if this one is a size.
func (p *Pool) Parent() poolkey.Pool {
	return poolkey.Pool{Kind: p.Kind.Name, Namespace: p.Object.GetNamespace(), Name: SizeOf(p.Object)}
}

// Members are the pools that make this one's pods: one for each of its sizes, or else itself.
func (p *Pool) Members() []*Pool {
	if !p.HasSizes {
		return []*Pool{p}
	}
	var members []*Pool
	for _, size := range p.Sizes()[:min(len(p.Sizes()), v1alpha1.MaxSizes)] {
		members = append(members, Of(p.runnerSet().OfSize(size)))
	}
	return members
}

// Sizes are the names of those that the pool offers.
func (p *Pool) Sizes() []string { return p.runnerSet().Spec.Sizes }

// RunsOn is the label that asks for one of them.
func (p *Pool) RunsOn(size string) string { return p.runnerSet().RunsOn(size) }

// SizeNamed is the size that the member of that name has, or had while the pool offered it.
func (p *Pool) SizeNamed(member string) string { return p.runnerSet().SizeNamed(member) }

// runnerSet is an empty one for the other kinds, which have no sizes.
func (p *Pool) runnerSet() *v1alpha1.RunnerSet {
	if set, ok := p.Object.(*v1alpha1.RunnerSet); ok {
		return set
	}
	return &v1alpha1.RunnerSet{}
}
