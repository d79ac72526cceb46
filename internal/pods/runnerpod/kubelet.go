package runnerpod

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Literal keeps the kubelet from expanding $(NAME) in text that must arrive as written.
func Literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// AnnotationPath is how the downward API names an annotation.
func AnnotationPath(key string) string { return "metadata.annotations['" + key + "']" }

// AnnotationVolume holds one file, whose content is an annotation of the pod.
func AnnotationVolume(name, file, key string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path: file, FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: AnnotationPath(key)},
		}}},
	}}
}

// SecretVar is a variable that the kubelet reads from a key of a Secret.
func SecretVar(name, secret, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key,
		},
	}}
}
