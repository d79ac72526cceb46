package meter

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// +kubebuilder:rbac:groups=metrics.k8s.io,resources=pods,verbs=list

// PodMetrics is what is needed of the kind of that name in metrics.k8s.io.
type PodMetrics struct {
	metav1.ObjectMeta `json:"metadata"`
	Timestamp         metav1.Time        `json:"timestamp"`
	Window            metav1.Duration    `json:"window"`
	Containers        []ContainerMetrics `json:"containers"`
}

// ContainerMetrics has a container's CPU and its working set. Sidecars have them too.
type ContainerMetrics struct {
	Usage corev1.ResourceList `json:"usage"`
}

func (p *PodMetrics) sum() (total usage.Resources) {
	for _, container := range p.Containers {
		total = total.Plus(usage.ResourcesOf(container.Usage))
	}
	return total
}

// readings are what is kept of one list, by the name of the runner's pod.
type readings struct {
	own       map[types.NamespacedName]sample
	ofJobPods map[types.NamespacedName]usage.Resources
}

func newReadings() readings {
	return readings{map[types.NamespacedName]sample{}, map[types.NamespacedName]usage.Resources{}}
}

func (r readings) add(pod PodMetrics) {
	key := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelRunnerPod]}
	switch {
	case len(pod.Containers) == 0:
	case key.Name == "" || v1alpha1.AsksToBeRunner(pod.Labels):
		key.Name = pod.Name
		r.own[key] = sample{pod.Timestamp.Time, pod.Window.Duration, pod.sum()}
	default:
		r.ofJobPods[key] = r.ofJobPods[key].Plus(pod.sum())
	}
}

// NewSampler makes one list for the whole cluster, or one for each namespace if the operator may see only those.
// It asks by path, so that a metrics server is found whenever it comes.
func NewSampler(cluster rest.Interface, namespaces []string) Sampler {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	return func(ctx context.Context, visit func(PodMetrics)) (failures error) {
		for _, namespace := range namespaces {
			body, err := cluster.Get().AbsPath("/apis/metrics.k8s.io/v1beta1").
				NamespaceIfScoped(namespace, namespace != "").Resource("pods").
				Param("labelSelector", v1alpha1.LabelHasJob).SetHeader("Accept", "application/json").Stream(ctx)
			if err == nil {
				err = errors.Join(eachItem(json.NewDecoder(body), visit), body.Close())
			}
			// A namespace that has been deleted takes the operator's role with it, and must stop no other.
			failures = errors.Join(failures, err)
		}
		return failures
	}
}

// eachItem holds one item of a list at a time. A metrics server has no pages, and a whole fleet's list is large.
func eachItem(list *json.Decoder, visit func(PodMetrics)) error {
	if _, err := list.Token(); err != nil {
		return err
	}
	for {
		key, err := list.Token()
		if err != nil || key == json.Delim('}') {
			return err
		}
		if key == "items" {
			break
		}
		if err := list.Decode(&json.RawMessage{}); err != nil {
			return err
		}
	}
	if first, err := list.Token(); first != json.Delim('[') { // No items can be null.
		return err
	}
	for list.More() {
		var pod PodMetrics
		if err := list.Decode(&pod); err != nil {
			return err
		}
		visit(pod)
	}
	_, err := list.Token()
	return err
}
