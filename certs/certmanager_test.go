package certs

import (
	"context"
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

// untypedOnly is a client whose scheme has none of cert-manager's kinds.
type untypedOnly struct{ client.Reader }

func (u untypedOnly) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if _, _, err := runtime.NewScheme().ObjectKinds(into); err != nil {
		return err
	}
	return u.Reader.Get(ctx, key, into)
}

func TestExplainCertificateNeedsNoSchemeOfCertManagers(t *testing.T) {
	stored := &unstructured.Unstructured{}
	require.NoError(t, stored.UnmarshalJSON([]byte(`{"apiVersion": "cert-manager.io/v1", "kind": "Certificate",
		"metadata": {"namespace": "ops", "name": "serving"}, "spec": {"issuerRef": {"name": "ours"}}}`)))
	live := untypedOnly{fake.NewClientBuilder().WithObjects(stored).Build()}
	assert.Regexp(t, "has no status; .*; Issuer ours does not exist", ExplainCertificate(t.Context(), live, client.ObjectKeyFromObject(stored)))
}
