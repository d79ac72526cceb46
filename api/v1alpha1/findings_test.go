package v1alpha1

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnObjectWithThousandsOfMistakesGetsAFewErrors(t *testing.T) {
	metric, labels := MetricSpec{Type: MetricQueuedJobs}, map[string]string{}
	for i := range 1000 {
		metric.RepositoryNames = append(metric.RepositoryNames, fmt.Sprint("no such name ", i))
		labels[fmt.Sprint("no such key ", i)] = ""
	}
	autoscaler, set := &HorizontalRunnerAutoscaler{}, &RunnerSet{}
	autoscaler.Spec.Metrics = []MetricSpec{metric}
	set.Spec.ContainerMode, set.Spec.JobPodTemplate = "kubernetes", &JobPodTemplate{Labels: labels}
	assert.Equal(t, []int{maxErrors, maxErrors}, []int{len(autoscaler.Validate(Policy{}).Errors), len(set.Validate(Policy{}).Errors)})
}
