package harness

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CertDir is where the replicas look for their certificate.
func (i *Installation) CertDir() string { return i.Path(i.Name + "-tls") }

// SupplyCertificate makes and mounts a serving Secret, as a user without cert-manager might, and returns its CA.
func (i *Installation) SupplyCertificate(ctx context.Context) ([]byte, error) {
	chain, key, err := selfSigned(i.Name + "." + i.Namespace + ".svc")
	if err != nil {
		return nil, err
	}
	err = i.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.Namespace, Name: i.Name + "-serving-cert"},
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	})
	return chain, errors.Join(err, i.MountCertificate(ctx))
}

// selfSigned has an elliptic key, which takes a thousandth of the time to make that an RSA key does.
func selfSigned(name string) (chain, key []byte, _ error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	certificate, certErr := cert.NewSelfSignedCACert(cert.Config{CommonName: name}, private)
	key, keyErr := keyutil.MarshalPrivateKeyToPEM(private)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, nil, err
	}
	chain, err = cert.EncodeCertificates(certificate)
	return chain, key, err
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
