package inject

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/sizes"
)

// applySize comes last, when the pod has all its containers. Only a pod that has got its size has the label,
// so that one which was admitted while the size was unknown is never ungated.
func (b builder) applySize() {
	size := b.Defaults.Sizes.Of(b.Config)
	if delete(b.pod.Labels, v1alpha1.LabelSize); size == nil {
		return
	}
	b.pod.Labels[v1alpha1.LabelSize] = b.Config.Size
	var spared []string
	if b.Mode == v1alpha1.ModeKubernetes && len(b.withJobSize().ReservedForJob()) > 0 {
		spared = []string{v1alpha1.ContainerReserve} // It holds the job's resources.
	}
	sizes.Bound(b.Spec, v1alpha1.ContainerRunner, size.Runner, size.Docker, spared...)
}

// withJobSize is a builder whose jobPodTemplate has the size's resources. Through that the runner reserves them,
// and they bound a job even while the webhook for job pods does not answer.
func (b builder) withJobSize() builder {
	size := b.Defaults.Sizes.Of(b.Config)
	if size == nil || b.Config.HasOwnTemplate() {
		return b
	}
	b.Config = b.Config.DeepCopy()
	template := cmp.Or(b.Config.JobPodTemplate, &v1alpha1.JobPodTemplate{})
	template.Resources = new(sizes.Over(*cmp.Or(template.Resources, &corev1.ResourceRequirements{}), size.Job))
	b.Config.JobPodTemplate = template
	return b
}
