package token

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/reconcile/controller"
)

// secretType marks a Secret as Paddock's because, unlike a label, it cannot be edited.
const secretType corev1.SecretType = "actions.summerwind.dev/registration-token"

const (
	annotationScope      = "actions.summerwind.dev/scope"
	annotationCredential = "actions.summerwind.dev/credential-secret"
)

// keyOf is only used to decide on removal and sweeping. No token is ever fetched on a Secret's word.
func keyOf(secret *corev1.Secret) registry.Key {
	config := &v1alpha1.RunnerConfig{
		GitHubAPICredentialsFrom: &v1alpha1.CredentialsFrom{
			SecretRef: v1alpha1.SecretReference{Name: secret.Annotations[annotationCredential]},
		},
		SharedCredential: secret.Annotations[v1alpha1.AnnotationCredential],
	}
	return registry.Key{
		Credential: credentials.Of(secret.Namespace, config),
		Scope:      v1alpha1.ParseScope(secret.Annotations[annotationScope]),
	}
}

// store makes the Secret hold the issued token, whatever it held before.
func (k *Keeper) store(
	ctx context.Context, name types.NamespacedName, key registry.Key, secret *corev1.Secret, result issue,
) (issue, error) {
	if result.token.Value == "" || result.client == nil {
		return result, nil
	}
	var err error
	if secret == nil { // The cache has only Secrets with our label.
		if secret, err = controller.Get[corev1.Secret](ctx, k.Live, name); err != nil {
			return result, err
		}
	}
	result.stored = false
	if secret != nil && secret.Type != secretType {
		result.problem = condition.New(v1alpha1.ReasonNameConflict,
			"Secret %[2]s is not Paddock's but has the name of its token Secret; find out whose it is, "+
				"and once they have moved what it holds, remove it with: kubectl -n %[1]s delete secret %[2]s",
			name.Namespace, name.Name)
		return result, nil
	}
	if err = k.write(ctx, secret, k.desired(name, key, result)); err != nil {
		reason := v1alpha1.ReasonWaitingForToken
		if trial.SecretRefusal(err) != "" { // No runner's end would make room under a quota.
			reason = v1alpha1.ReasonSecretRefused
		}
		if trial.IsRefusal(err) {
			result.problem = condition.New(reason, "the token Secret cannot be written: %v", err)
		}
		return result, err
	}
	if result.stored = true; result.failures == 0 && result.fetch == nil {
		result.problem = condition.State{}
	}
	metrics.TokenExpiry.WithLabelValues(name.Namespace, name.Name).Set(float64(result.token.ExpiresAt.Unix()))
	return result, nil
}

func (k *Keeper) desired(name types.NamespacedName, key registry.Key, result issue) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: name.Namespace, Name: name.Name,
			Labels: map[string]string{v1alpha1.LabelInstallation: k.Installation.Mark},
			Annotations: map[string]string{
				annotationScope: key.Scope.String(), annotationCredential: key.Credential.Name,
			},
		},
		Type: secretType,
		Data: map[string][]byte{
			runnerpod.TokenKey:     []byte(result.token.Value),
			runnerpod.GitHubURLKey: []byte(result.webURL),
		},
	}
	if key.Credential.Shared != "" {
		secret.Annotations[v1alpha1.AnnotationCredential] = key.Credential.Shared
	}
	return secret
}

func (k *Keeper) write(ctx context.Context, current, desired *corev1.Secret) error {
	if current != nil && ptr.Deref(current.Immutable, false) {
		if err := controller.Delete(ctx, k.Client, current); err != nil {
			return err
		}
		current = nil
	}
	if current == nil {
		return k.Client.Create(ctx, desired)
	}
	repaired := current.DeepCopy()
	repaired.Data = desired.Data
	metav1.SetMetaDataLabel(&repaired.ObjectMeta, v1alpha1.LabelInstallation, k.Installation.Mark)
	for key, value := range desired.Annotations {
		metav1.SetMetaDataAnnotation(&repaired.ObjectMeta, key, value)
	}
	if equality.Semantic.DeepEqual(current, repaired) {
		return nil
	}
	return k.Client.Update(ctx, repaired)
}
