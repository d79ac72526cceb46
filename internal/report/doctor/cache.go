package doctor

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/report/inventory"
)

// checkCache looks for what would send every job to GitHub's cache, which nobody notices since no job fails.
func (e *examination) checkCache(ctx context.Context) Result {
	const check, effect = "cache", ", so jobs use GitHub's cache"
	secretKey := e.installation.Object(inventory.SettingCacheSecret)
	if secretKey.Name == "" {
		return Result{}
	}
	secret, server := &corev1.Secret{}, &appsv1.Deployment{}
	if err := e.cluster.Get(ctx, secretKey, secret); client.IgnoreNotFound(err) != nil {
		return unreadable(check, err)
	}
	expiry, err := verify(secret.Data[corev1.TLSCertKey], secret.Data["ca.crt"])
	if err != nil {
		return fail(check, "Secret "+secretKey.Name+" has no tls.crt that is valid by its ca.crt"+effect,
			"kubectl -n %s describe secret %s", secretKey.Namespace, secretKey.Name)
	}
	serverKey := client.ObjectKey{Namespace: secretKey.Namespace, Name: e.installation.Name + "-cache"}
	err = e.cluster.Get(ctx, serverKey, server)
	switch {
	case apierrors.IsNotFound(err):
		return fail(check, "its Deployment is missing"+effect, "%s", e.installCommand())
	case err != nil:
		return unreadable(check, err)
	case server.Status.ReadyReplicas == 0:
		return fail(check, "no server is ready"+effect+"; one needs its storage, and the keys of its issuer",
			"kubectl -n %s describe pods,persistentvolumeclaims -l app.kubernetes.io/name=paddock-cache",
			secretKey.Namespace)
	}
	return ok(check, "servers ready: %d, with a certificate until %s", server.Status.ReadyReplicas,
		expiry.Format(time.RFC3339))
}
