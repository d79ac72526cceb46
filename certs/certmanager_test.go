package certs

import (
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestARenewalIsOverdueAfterTenMinutes(t *testing.T) {
	due := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	certificate := &cmapi.Certificate{Status: cmapi.CertificateStatus{
		RenewalTime: &metav1.Time{Time: due}, NotAfter: &metav1.Time{Time: due.Add(72 * time.Hour)},
		Conditions: []cmapi.CertificateCondition{{Type: "Ready", Status: "True"}},
	}}
	assert.Empty(t, certificateTrouble(certificate, due.Add(10*time.Minute)))
	assert.Equal(t, "is overdue for renewal since 2030-01-01T00:00:00Z, and expires at 2030-01-04T00:00:00Z: "+
		"no renewal has begun; check that cert-manager is running", certificateTrouble(certificate, due.Add(11*time.Minute)))
}

func TestExplainCertificateNamesAMissingIssuer(t *testing.T) {
	known := runtime.NewScheme()
	require.NoError(t, cmapi.AddToScheme(known))
	stored := &unstructured.Unstructured{}
	require.NoError(t, stored.UnmarshalJSON([]byte(`{"apiVersion": "cert-manager.io/v1", "kind": "Certificate",
		"metadata": {"namespace": "ops", "name": "serving"}, "spec": {"issuerRef": {"name": "ours"}}}`)))
	live := fake.NewClientBuilder().WithScheme(known).WithObjects(stored).Build()
	assert.Regexp(t, "has no status; .*; Issuer ours does not exist", ExplainCertificate(t.Context(), live, client.ObjectKeyFromObject(stored)))
}
