package credentials

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/github"
)

// HostRefusal says why the operator would not call the GitHub that a team's route or Secret names. It calls no host
// and remembers nothing. A Secret that cannot be read is no refusal, since it may be applied next.
func (s *Store) HostRefusal(ctx context.Context, ref Ref) error {
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	if isKnown := ref.Route.URL != "" || ref.Name != "" && s.Reader.Get(ctx, key, secret) == nil; !isKnown {
		return nil
	}
	_, err := s.ofTeam(ref, github.CredentialFromSecret(secret.Data))
	return err
}
