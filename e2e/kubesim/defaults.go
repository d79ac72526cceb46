package kubesim

import (
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// withDefaults fills in all of a CRD's defaults, and of the built-in ones those that decide something here.
func withDefaults(r *resource, o *object) *object {
	if r.schema != nil {
		defaulting.PruneNonNullableNullsWithoutDefaults(o.Object, r.schema)
		defaulting.Default(o.Object, r.schema)
	}
	switch r {
	case namespaces:
		o.set(o.GetName(), "metadata", "labels", corev1.LabelMetadataName)
	case secrets:
		texts, _, _ := unstructured.NestedStringMap(o.Object, "stringData")
		for key, text := range texts {
			o.set(base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
		}
		delete(o.Object, "stringData")
	case statefulSets:
		o.setDefault(int64(1), "spec", "replicas")
		o.setDefault("RollingUpdate", "spec", "updateStrategy", "type")
		o.setDefault("Always", "spec", "template", "spec", "restartPolicy")
	case pods:
		o.setDefault("Always", "spec", "restartPolicy")
		o.setDefault("default", "spec", "serviceAccountName")
		o.setDefault(int64(corev1.DefaultTerminationGracePeriodSeconds), "spec", "terminationGracePeriodSeconds")
		o.setDefault(string(corev1.PodPending), "status", "phase")
	}
	return o
}

// furnish gives a new namespace what Kubernetes' controllers put into each.
func (c *Cluster) furnish(namespace string) {
	for r, name := range map[*resource]string{accounts: "default", configMaps: "kube-root-ca.crt"} {
		c.commit(r, change{after: from(r, &metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uuid.NewUUID()},
		})})
	}
}
