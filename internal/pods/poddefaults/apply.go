package poddefaults

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Schedule gives a pod the node selector and the tolerations, key by key, and the two classes.
func (d Defaults) Schedule(spec *corev1.PodSpec) {
	for key, value := range d.NodeSelector {
		if key == corev1.LabelOSStable && spec.OS != nil {
			value = string(spec.OS.Name)
		}
		// A pod that names its node skips the scheduler, and the kubelet fails it over a selector.
		if _, isSet := spec.NodeSelector[key]; !isSet && spec.NodeName == "" && !requires(spec.Affinity, key) {
			spec.NodeSelector = with(spec.NodeSelector, key, value)
		}
	}
	own := spec.Tolerations
	for _, toleration := range d.Tolerations {
		if !slices.ContainsFunc(own, func(t corev1.Toleration) bool { return t.Key == toleration.Key }) {
			spec.Tolerations = append(spec.Tolerations, *toleration.DeepCopy())
		}
	}
	if spec.PriorityClassName == "" && d.PriorityClassName != "" {
		// The API server has filled in those of no class. It looks again after a change, and refuses a mismatch.
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = d.PriorityClassName, nil, nil
	}
	if spec.RuntimeClassName == nil && d.RuntimeClassName != "" {
		spec.RuntimeClassName = new(d.RuntimeClassName)
	}
}

// requires reports whether a required node affinity speaks of the label.
func requires(affinity *corev1.Affinity, label string) bool {
	if affinity == nil || affinity.NodeAffinity == nil {
		return false
	}
	required := ptr.Deref(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{})
	return slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions,
			func(r corev1.NodeSelectorRequirement) bool { return r.Key == label })
	})
}

func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	if m == nil {
		m = M{}
	}
	m[key] = value
	return m
}

// Provide gives a container the resources of which it names neither a request nor a limit, and returns their names.
// Half of a default could contradict the container's own half.
func (d Defaults) Provide(spec *corev1.PodSpec, container *corev1.Container) (given []corev1.ResourceName) {
	if spec.Resources != nil {
		return nil // The pod has a size of its own, which its containers may not pass.
	}
	own := &container.Resources
	for _, name := range slices.Concat(slices.Collect(maps.Keys(d.Resources.Requests)),
		slices.Collect(maps.Keys(d.Resources.Limits))) {
		_, hasRequest := own.Requests[name]
		if _, hasLimit := own.Limits[name]; hasRequest || hasLimit {
			continue
		}
		if amount, isSet := d.Resources.Requests[name]; isSet {
			own.Requests = with(own.Requests, name, amount.DeepCopy())
		}
		if amount, isSet := d.Resources.Limits[name]; isSet {
			own.Limits = with(own.Limits, name, amount.DeepCopy())
		}
		given = append(given, name)
	}
	return given
}

// ServeDocker gives a Docker daemon the variables and the resources, but no second set of the runner's devices.
func (d Defaults) ServeDocker(spec *corev1.PodSpec, daemon *corev1.Container) {
	d.Resources = *d.Resources.DeepCopy()
	isDevice := func(name corev1.ResourceName, _ resource.Quantity) bool { return sizes.IsDevice(name) }
	maps.DeleteFunc(d.Resources.Requests, isDevice)
	maps.DeleteFunc(d.Resources.Limits, isDevice)
	d.Provide(spec, daemon)
	d.Export(daemon)
}

// Export gives a container the variables that it lacks. They come first, so that its own can refer to them.
func (d Defaults) Export(container *corev1.Container) {
	var missing []corev1.EnvVar
	for _, variable := range d.Env {
		if v1alpha1.FindEnv(container, variable.Name) == nil {
			missing = append(missing, *variable.DeepCopy())
		}
	}
	container.Env = slices.Insert(container.Env, 0, missing...)
}

// Unapplied is what a template may not show, and so must be hashed beside it.
func (d Defaults) Unapplied() Defaults {
	return Defaults{Labels: d.Labels, Annotations: d.Annotations, Proxy: d.Proxy, CABundle: d.CABundle, Env: d.Env}
}

// Label gives a pod the labels and the annotations.
func (d Defaults) Label(pod *metav1.ObjectMeta) {
	pod.Labels = labels.Merge(d.Labels, pod.Labels)
	pod.Annotations = labels.Merge(d.Annotations, pod.Annotations)
}

const (
	caVolume = "paddock-ca"
	caDir    = "/etc/paddock-ca"
	caFile   = "ca.crt"
)

// Connect gives some of a pod's containers the proxy and the CA bundle.
func (d Defaults) Connect(pod *corev1.Pod, containers ...*corev1.Container) {
	for _, container := range containers {
		defaultEnv(container, d.Proxy.HTTP, "HTTP_PROXY", "http_proxy")
		defaultEnv(container, d.Proxy.HTTPS, "HTTPS_PROXY", "https_proxy")
		defaultEnv(container, d.Proxy.NoProxy, "NO_PROXY", "no_proxy")
		if d.CABundle != "" {
			d.trust(pod, container)
		}
	}
}

// trust adds to what the image trusts. The downward API delivers the file, so no ConfigMap has to be kept or can leak.
func (d Defaults) trust(pod *corev1.Pod, container *corev1.Container) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationCABundle, d.CABundle)
	if v1alpha1.FindVolume(&pod.Spec, caVolume) == nil {
		pod.Spec.Volumes = append(pod.Spec.Volumes,
			runnerpod.AnnotationVolume(caVolume, caFile, v1alpha1.AnnotationCABundle))
	}
	if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == caDir }) {
		container.VolumeMounts = append(container.VolumeMounts,
			corev1.VolumeMount{Name: caVolume, MountPath: caDir, ReadOnly: true})
	}
	defaultEnv(container, caDir+":/etc/ssl/certs", "SSL_CERT_DIR")
	defaultEnv(container, caDir+"/"+caFile, "NODE_EXTRA_CA_CERTS")
	defaultEnv(container, caDir, "GIT_SSL_CAPATH")
}

// defaultEnv sets all spellings of a variable, unless the container has any of them.
func defaultEnv(container *corev1.Container, value string, names ...string) {
	if value == "" ||
		slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return slices.Contains(names, v.Name) }) {
		return
	}
	for _, name := range names {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: runnerpod.Literal(value)})
	}
}
