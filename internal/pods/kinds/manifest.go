package kinds

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Place is where a manifest has its runner fields.
type Place int

const (
	// InSpec is directly under spec.
	InSpec Place = iota
	// InPodSpec is among the pod's fields.
	InPodSpec
	// InAnnotation is the annotation of the pod or its template.
	InAnnotation
	// Nowhere says that the config follows from other fields, and that the template arrives complete.
	Nowhere
)

// Paths are those of the runner fields and of the pod's spec in a manifest.
func (k *Kind) Paths() (config, pod *field.Path) {
	var template *field.Path
	if k.HasTemplate {
		template = field.NewPath("spec", "template")
	}
	return map[Place]*field.Path{
		InSpec: field.NewPath("spec"), InPodSpec: template.Child("spec"),
		InAnnotation: template.Child("metadata", "annotations").Key(v1alpha1.AnnotationConfig),
	}[k.ConfigIn], template.Child("spec")
}

// PatchPod is the merge patch that sets fields of the pod, such as `"spec": {...}`.
func (k *Kind) PatchPod(fields string) string {
	if k.HasTemplate {
		return `{"spec": {"template": {` + fields + `}}}`
	}
	return "{" + fields + "}"
}

// PatchConfig is the merge patch that sets runner fields. It is empty where no patch can.
func (k *Kind) PatchConfig(fields string) string {
	spec := `"spec": {` + fields + "}"
	return map[Place]string{InSpec: "{" + spec + "}", InPodSpec: k.PatchPod(spec)}[k.ConfigIn]
}
