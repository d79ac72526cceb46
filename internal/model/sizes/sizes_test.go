package sizes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/api/v1alpha1"
)

const gpu = corev1.ResourceName("nvidia.com/gpu")

func cpuAndMemory(list corev1.ResourceList) string { return fmt.Sprint(list.Cpu(), " ", list.Memory()) }

func limitedTo(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Limits: amounts(cpu, memory)}
}

func TestSidecarsShareOneBudget(t *testing.T) {
	steps, beside := withRequests(limitedTo("2", "8Gi")), withRequests(limitedTo("3", "9Gi"))
	beside.Requests[gpu], beside.Limits[gpu] = resource.MustParse("1"), resource.MustParse("1")
	spec := &corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "setup"}, {Name: v1alpha1.ContainerDocker, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
		Containers: []corev1.Container{
			{Name: "runner", Resources: limitedTo("64", "1Ti")}, {Name: "modest", Resources: limitedTo("200m", "1Gi")},
			{Name: "greedy", Resources: limitedTo("64", "1Ti")}, {Name: "spared", Resources: limitedTo("7", "7Gi")},
		},
	}
	Bound(spec, "runner", steps, beside, "spared")

	limits, devices := map[string]string{}, []string{}
	for _, container := range append(spec.InitContainers, spec.Containers...) {
		limits[container.Name] = cpuAndMemory(container.Resources.Limits)
		if _, hasDevice := container.Resources.Limits[gpu]; hasDevice {
			devices = append(devices, container.Name)
		}
	}
	assert.Equal(t, map[string]string{
		"setup": "2 8Gi", "runner": "2 8Gi", "modest": "200m 1Gi", "docker": "1400m 4Gi", "greedy": "1400m 4Gi", "spared": "7 7Gi",
	}, limits)
	assert.Equal(t, []string{v1alpha1.ContainerDocker}, devices)
}

func TestSchedulingTwiceChangesNothingMore(t *testing.T) {
	size := Size{NodeSelector: map[string]string{"pool": "gpu"}, Tolerations: []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}}
	spec := &corev1.PodSpec{NodeSelector: map[string]string{"pool": "cheap", "zone": "a"}}
	size.Schedule(spec)
	size.Schedule(spec)
	assert.Equal(t, &corev1.PodSpec{NodeSelector: map[string]string{"pool": "gpu", "zone": "a"}, Tolerations: size.Tolerations}, spec)
}
