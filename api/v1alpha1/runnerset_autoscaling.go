package v1alpha1

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// DesiredReplicas is the number of runners asked for. A pool with autoscaling keeps its size until its first count.
func (s *RunnerSet) DesiredReplicas() int32 {
	if s.Spec.Autoscaling == nil {
		return ptr.Deref(s.Spec.Replicas, 1)
	}
	count := s.Status.DesiredReplicas
	if own := s.Status.Autoscaling; own != nil {
		count = ptr.Deref(own.DesiredReplicas, count)
	}
	return min(max(count, 0), MaxReplicas)
}

// AutoscalerSpec is that of the HorizontalRunnerAutoscaler for which spec.autoscaling stands, which must be set.
func (s *RunnerSet) AutoscalerSpec() HorizontalRunnerAutoscalerSpec {
	spec := s.Spec.Autoscaling.autoscalerSpec()
	spec.ScaleTargetRef = ScaleTargetRef{Kind: KindRunnerSet, Name: s.Name}
	return spec
}

func (s *Scaling) autoscalerSpec() HorizontalRunnerAutoscalerSpec {
	return HorizontalRunnerAutoscalerSpec{
		MinReplicas: cmp.Or(s.MinReplicas, new(int32(0))), MaxReplicas: s.MaxReplicas,
		Priority: ptr.Deref(s.Priority, 0), ScheduledOverrides: s.ScheduledOverrides,
		ScaleDownDelaySecondsAfterScaleOut: cmp.Or(s.ScaleDownDelaySecondsAfterScaleOut, new(int32(0))),
		// A pool with a scale set ignores it.
		ScaleUpTriggers: []ScaleUpTrigger{{GitHubEvent: &GitHubEventTrigger{WorkflowJob: &AnyEvent{}}}},
	}
}

// runnerConfig is the spec's, with the default for how the pool registers.
func (s *RunnerSetSpec) runnerConfig() *RunnerConfig {
	if s.Autoscaling == nil || s.Registration != "" {
		return &s.RunnerConfig
	}
	config := s.RunnerConfig
	config.Registration = RegistrationScaleSet
	return &config
}

// WhyNoAutoscaler says why the autoscaler object of that name may not size the pool, or is empty if it may.
func (s *RunnerSet) WhyNoAutoscaler(name string) string {
	remove := fmt.Sprintf("delete %s %s", KindAutoscaler, name)
	switch parent := s.SizeOf(); {
	case parent != "":
		return fmt.Sprintf("RunnerSet %s is a size of %s; %s, and give %[2]s spec.autoscaling", s.Name, parent, remove)
	case s.HasSizes():
		return fmt.Sprintf("RunnerSet %s has sizes, which only its spec.autoscaling can scale; %s", s.Name, remove)
	case s.Spec.Autoscaling != nil:
		return fmt.Sprintf("RunnerSet %s cannot have both spec.autoscaling and an autoscaler; %s, "+
			"or remove spec.autoscaling", s.Name, remove)
	default:
		return ""
	}
}

// ValidateAutoscaling checks only spec.autoscaling, which must be set.
func (s *RunnerSet) ValidateAutoscaling() (f Findings) {
	f.checkScaling(&s.Spec.Autoscaling.Scaling, specPath.Child("autoscaling"))
	return f
}

func (f *Findings) checkAutoscaling(spec *RunnerSetSpec) {
	if spec.Autoscaling == nil {
		return
	}
	at := specPath.Child("autoscaling")
	if spec.Replicas != nil {
		f.fail(field.Forbidden(specPath.Child("replicas"),
			"spec.autoscaling sets the pool's size; remove replicas, or remove autoscaling for a fixed size"))
	}
	if len(spec.Autoscaling.PerSize) > 0 && len(spec.Sizes) == 0 {
		f.fail(field.Forbidden(at.Child("perSize"), "the pool has no sizes; list them in spec.sizes, or remove this"))
	}
	f.checkScaling(&spec.Autoscaling.Scaling, at)
}

// checkScaling refuses the numbers that an autoscaler object only warns of, for the sake of ARC's manifests.
func (f *Findings) checkScaling(s *Scaling, at *field.Path) {
	if s.MaxReplicas == nil {
		f.fail(field.Required(at.Child("maxReplicas"), "give the greatest number of runners"))
	}
	f.checkMinimum(s.MinReplicas, s.MaxReplicas, at.Child("minReplicas"))
	f.checkReplicas(s.MaxReplicas, at.Child("maxReplicas"))
	if delay := ptr.Deref(s.ScaleDownDelaySecondsAfterScaleOut, 0); delay < 0 {
		f.fail(field.Invalid(at.Child("scaleDownDelaySecondsAfterScaleOut"), delay, "give 0 or more seconds"))
	}
	f.checkOverrides(s.ScheduledOverrides, s.MaxReplicas, at.Child("scheduledOverrides"))
}
