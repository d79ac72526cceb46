package meter

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// NewSampler makes one list for the whole cluster, or one for each namespace if the operator may see only those.
// It asks by path, so that a metrics server is found whenever it comes.
func NewSampler(cluster rest.Interface, namespaces []string) Sampler {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	return func(ctx context.Context) (all []PodMetrics, failures error) {
		for _, namespace := range namespaces {
			body, err := cluster.Get().AbsPath("/apis/metrics.k8s.io/v1beta1").
				NamespaceIfScoped(namespace, namespace != "").Resource("pods").
				Param("labelSelector", v1alpha1.LabelHasJob).SetHeader("Accept", "application/json").DoRaw(ctx)
			var list struct {
				Items []PodMetrics `json:"items"`
			}
			if err == nil {
				err = json.Unmarshal(body, &list)
			}
			// A namespace that has been deleted takes the operator's role with it, and must stop no other.
			all, failures = append(all, list.Items...), errors.Join(failures, err)
		}
		return all, failures
	}
}
