package v1alpha1

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnObjectWithThousandsOfMistakesGetsAFewErrors(t *testing.T) {
	autoscaler, set, labels := &HorizontalRunnerAutoscaler{}, &RunnerSet{}, map[string]string{}
	for i := range 1000 {
		autoscaler.Spec.ScheduledOverrides = append(autoscaler.Spec.ScheduledOverrides, ScheduledOverride{MinReplicas: new(int32(-1))})
		labels[fmt.Sprint("no such key ", i)] = ""
	}
	set.Spec.ContainerMode, set.Spec.JobPodTemplate = "kubernetes", &JobPodTemplate{Labels: labels}
	assert.Equal(t, []int{maxErrors, maxErrors}, []int{len(autoscaler.Validate(Policy{}).Errors), len(set.Validate(Policy{}).Errors)})
	assert.LessOrEqual(t, len(autoscaler.Validate(Policy{}).Warnings), maxErrors)
}
