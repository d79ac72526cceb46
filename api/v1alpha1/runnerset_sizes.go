package v1alpha1

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// MaxSizes is the most that one pool may offer.
	MaxSizes = 20
	// LabelSizeOf names the pool for one of whose sizes Paddock has made a RunnerSet.
	LabelSizeOf = keyPrefix + "size-of"
	// SizesManager is the field manager that writes the spec of such a RunnerSet.
	SizesManager = "paddock-sizes"
)

// HasSizes reports whether the pool leaves its runners to one RunnerSet for each size.
func (s *RunnerSet) HasSizes() bool { return len(s.Spec.Sizes) > 0 }

// SizeOf names the pool of which this RunnerSet is a size. It is empty for one that a user wrote.
func (s *RunnerSet) SizeOf() string {
	owner := metav1.GetControllerOfNoCopy(s)
	if owner == nil || owner.Kind != KindRunnerSet || owner.APIVersion != GroupVersion.String() {
		return ""
	}
	return owner.Name
}

// NameOfSize names the RunnerSet of one of the pool's sizes.
func (s *RunnerSet) NameOfSize(size string) string { return s.Name + "-" + size }

// SizeNamed is the reverse of NameOfSize.
func (s *RunnerSet) SizeNamed(name string) string { return strings.TrimPrefix(name, s.Name+"-") }

// RunsOn is the label that one of the pool's sizes has, and no other.
func (s *RunnerSet) RunsOn(size string) string {
	if config := s.Config(); config.InScaleSet() {
		return config.ScaleSetName + "-" + size
	}
	return s.NameOfSize(size)
}

// OfSize is the RunnerSet that runs one of the pool's sizes. It gets none of the pool's labels and
// annotations, by which a GitOps tool would take it for its own, and prune it.
func (s *RunnerSet) OfSize(size string) *RunnerSet {
	set := &RunnerSet{Spec: s.specOfSize(size), ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Namespace, Name: s.NameOfSize(size), Labels: map[string]string{LabelSizeOf: s.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(s, GroupVersion.WithKind(KindRunnerSet))},
	}}
	switch {
	case !s.Config().InScaleSet():
		set.Spec.Labels = append(set.Spec.Labels, s.RunsOn(size))
	case s.Spec.ScaleSetName != "":
		set.Spec.ScaleSetName = s.RunsOn(size)
	}
	return set
}

// specOfSize is the pool's with that size and its bounds. It leaves out the other sizes, so that they can change.
func (s *RunnerSet) specOfSize(size string) RunnerSetSpec {
	spec := *s.Spec.DeepCopy()
	spec.Size, spec.Sizes = size, nil
	if all := spec.Autoscaling; all != nil {
		spec.Autoscaling = &Autoscaling{Scaling: all.PerSize[size].or(all.Scaling)}
	}
	return spec
}

// or takes each setting that is left out from the other. An empty list of schedules is a setting.
func (s Scaling) or(other Scaling) Scaling {
	s.MinReplicas, s.MaxReplicas = cmp.Or(s.MinReplicas, other.MinReplicas), cmp.Or(s.MaxReplicas, other.MaxReplicas)
	s.Priority = cmp.Or(s.Priority, other.Priority)
	s.ScaleDownDelaySecondsAfterScaleOut = cmp.Or(s.ScaleDownDelaySecondsAfterScaleOut,
		other.ScaleDownDelaySecondsAfterScaleOut)
	if s.ScheduledOverrides == nil {
		s.ScheduledOverrides = other.ScheduledOverrides
	}
	return s
}
