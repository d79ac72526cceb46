// Package kinds reads every kind of pool alike. Each kind has one adapter here, and other packages ask that.
package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

// Kind is what holds for every pool of one kind.
type Kind struct {
	Name    string
	Version schema.GroupVersion
	New     func() client.Object
	NewList func() client.ObjectList
	// HasTemplate is true of a kind that makes several pods of spec.template, and false of one that is a single runner.
	HasTemplate bool
	ConfigIn    Place
	// IsScaleTarget says that an autoscaler may name the kind, and HoldsScaleSet that its runners may join a scale set.
	IsScaleTarget, HoldsScaleSet bool
	// ScalesItself says that a pool may have an autoscaler built in, and OffersSizes that it may have sizes, or be one.
	ScalesItself, OffersSizes bool
	// IsOptional says that Paddock serves the kind only if the chart's scaleSets.enabled is set, and ARC may otherwise.
	// The CRD may be absent, and with it a user's right to read the kind.
	IsOptional bool
	// HasNoPass says that the kind leaves its pods to objects below it, so that no pass speaks for it.
	HasNoPass bool
	// MaxField is the field of the spec that bounds a kind which sizes itself. The others have replicas, or one runner.
	MaxField string

	adapt func(client.Object) *Pool
}

// Pool is an object of any of the kinds. It shares the object's memory, so its fields must not be changed.
type Pool struct {
	Kind   *Kind
	Object client.Object
	// Config is nil if it is an annotation that cannot be read.
	Config *v1alpha1.RunnerConfig
	// Desired is the number of runners asked for, and Max the most that the pool has without an autoscaler or an edit.
	Desired, Max int32
	IsSuspended  bool
	// Autoscaler is set if the pool has one built in. Max is then its maximum outside any schedule.
	Autoscaler *Autoscaler
	// HasSizes says that the object leaves its runners to one RunnerSet for each size. See Members.
	HasSizes bool
	// IsARCs says that ARC still serves the object.
	IsARCs bool
	// Status is nil for a kind that counts no runners there, and Conditions for one whose status is not Paddock's.
	Status     *v1alpha1.PoolStatus
	Conditions []metav1.Condition
	// Claims are the templates of the claims that stay with an ordinal.
	Claims []corev1.PersistentVolumeClaim
	// Flat is set for the kinds that have ARC's flat pod fields.
	Flat *v1alpha1.RunnerSpec
	// Proxy is set if the pool has its own way to GitHub.
	Proxy *githubv1alpha1.Proxy
	// IsMaxLowered says that the manifest asks for more than any pool may have.
	IsMaxLowered bool
	// FirstPod makes the first pod that the object yields, as it reaches admission.
	FirstPod func(podtemplate.Defaults) *corev1.Pod
	// Group finds the group that the pool's new pods join.
	Group func() poolkey.Group
	// Validate applies the kind's rules.
	Validate func(v1alpha1.Policy) v1alpha1.Findings

	spec *corev1.PodSpec
}

// Owners lists the kinds that make pods.
func Owners() []*Kind {
	return []*Kind{runnerSet, statefulSet, deployment, replicaSet, runner, autoscalingSet}
}

// Custom lists those of them that have a CRD.
func Custom() []*Kind {
	return slices.DeleteFunc(Owners(), func(kind *Kind) bool { return kind == statefulSet })
}

// All adds the bare pod to those.
func All() []*Kind { return append(Owners(), pod) }

// Items are those of a list of any kind. They share its memory.
func Items(list client.ObjectList) (items []client.Object) {
	_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
		object, _ := item.(client.Object)
		items = append(items, object)
		return nil
	})
	return items
}

// Named returns the kind of that name, or nil.
func Named(name string) *Kind {
	if i := slices.IndexFunc(All(), func(kind *Kind) bool { return kind.Name == name }); i >= 0 {
		return All()[i]
	}
	return nil
}

// Of returns nil for an object that yields no runner.
func Of(object client.Object) *Pool {
	for _, kind := range All() {
		if p := kind.adapt(object); p != nil {
			if p.Kind, p.Object = kind, object; p.Autoscaler != nil {
				p.Max = p.Autoscaler.Spec.Maximum()
			} else if kind.MaxField == "" {
				p.Max = p.Desired
			}
			return p
		}
	}
	return nil
}

// Under is the pool with what a namespace's policy gives its config. The pool must have one.
func (p *Pool) Under(policy v1alpha1.Policy) *Pool {
	bound := *p
	bound.Config = policy.Bind(p.Config)
	return &bound
}

// Key names the pool.
func (p *Pool) Key() poolkey.Pool {
	return poolkey.Named(p.Kind.Name, client.ObjectKeyFromObject(p.Object))
}

// PodSpec is a copy of the pod as the user wrote it. Flat fields have become containers, which takes the defaults.
func (p *Pool) PodSpec(defaults podtemplate.Defaults) *corev1.PodSpec {
	if p.Flat != nil {
		return new(podtemplate.ForRunner(&v1alpha1.Runner{Spec: *p.Flat}, defaults).Spec)
	}
	return p.spec.DeepCopy()
}

// Describe says what jobs the pool's runners can take. The pool must have a Config, and size is the one that it names.
func (p *Pool) Describe(commonLabels []string, defaults poddefaults.Defaults, size *sizes.Size) placement.Runners {
	spec, config := p.PodSpec(podtemplate.Defaults{}), p.Config
	if size != nil { // Its requests stand for all that the template asks for.
		size.Schedule(spec)
		spec.InitContainers, spec.Resources, spec.ResourceClaims = nil, nil, nil
		spec.Containers = make([]corev1.Container, 1)
		spec.Containers[0].Resources.Requests = size.Requests(config.Mode())
		if config = config.DeepCopy(); config.JobPodTemplate != nil {
			config.JobPodTemplate.Resources = nil
		}
	}
	runners := placement.Describe(config, spec, commonLabels)
	// The defaults are the same for all pools, so they set none apart by its hardware.
	defaults.Schedule(spec)
	runners.Labels = placement.Describe(p.Config, spec, commonLabels).Labels
	return runners
}
