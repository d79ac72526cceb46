package certs

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups=cert-manager.io,resources=certificates,verbs=get,roleName=own-namespace

// ExplainCertificate says what a cert-manager Certificate's status has to say. The object is read
// untyped, because cert-manager's types would bring its dependencies into the operator for three strings.
func ExplainCertificate(ctx context.Context, live client.Reader, name client.ObjectKey) string {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("cert-manager.io/v1")
	object.SetKind("Certificate")
	var certificate struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	err := live.Get(ctx, name, object)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &certificate)
	}
	conditions := certificate.Status.Conditions
	switch {
	case meta.IsNoMatchError(err):
		return "cert-manager is not installed; install it, or set the chart value certManagerEnabled=false"
	case err != nil:
		return fmt.Sprintf("Certificate %s cannot be read: %v", name, err)
	case len(conditions) == 0:
		return fmt.Sprintf("Certificate %s has no status; check that cert-manager is running", name)
	case meta.IsStatusConditionTrue(conditions, "Ready"):
		return fmt.Sprintf("Certificate %s is ready; the kubelet can take a minute to mount its Secret", name)
	}
	said := make([]string, len(conditions))
	for i, c := range conditions {
		said[i] = fmt.Sprintf("%s=%s (%s: %s)", c.Type, c.Status, c.Reason, c.Message)
	}
	issuer, _, _ := unstructured.NestedString(object.Object, "spec", "issuerRef", "name")
	return fmt.Sprintf("Certificate %s, from issuer %s, says %s", name, issuer, strings.Join(said, ", "))
}
