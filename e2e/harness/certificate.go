package harness

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CertDir is where the replicas look for their certificate.
func (i *Installation) CertDir() string { return i.Path(i.Name + "-tls") }

// SupplyCertificate makes and mounts a serving Secret, as a user without cert-manager might, and returns its CA.
func (i *Installation) SupplyCertificate(ctx context.Context) ([]byte, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey(i.Name+"."+i.Namespace+".svc", nil, nil)
	if err != nil {
		return nil, err
	}
	err = i.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.Namespace, Name: i.Name + "-serving-cert"},
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	})
	return chain, errors.Join(err, i.MountCertificate(ctx))
}

// MountCertificate copies the serving Secret to CertDir, as the kubelet does from time to time.
func (i *Installation) MountCertificate(ctx context.Context) error {
	secret := &corev1.Secret{}
	if err := i.Client.Get(ctx, client.ObjectKey{Namespace: i.Namespace, Name: i.Name + "-serving-cert"},
		secret); err != nil {
		return err
	}
	if len(secret.Data[corev1.TLSCertKey]) == 0 {
		return errors.New("the serving Secret is still empty")
	}
	err := os.MkdirAll(i.CertDir(), 0o700)
	for name, data := range secret.Data {
		err = errors.Join(err, os.WriteFile(filepath.Join(i.CertDir(), name), data, 0o600))
	}
	return err
}
