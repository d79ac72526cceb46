package credentials

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

func TestWhichSecretARefReadsAndWhichHostItMayName(t *testing.T) {
	const ours, theirs = "https://github.example.com", "https://other.example.com"
	secret := func(namespace, name, host, isOffered string) *corev1.Secret {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelCredential: isOffered}},
			Data:       map[string][]byte{"github_token": []byte(name), "github_enterprise_url": []byte(host)},
		}
	}
	store := &Store{
		Own: github.Credential{EnterpriseURL: ours}, OwnSecret: types.NamespacedName{Namespace: "paddock", Name: "default"},
		Reader: fake.NewClientBuilder().WithObjects(secret("paddock", "default", theirs, ""), secret("paddock", "second", "", "true"),
			secret("paddock", "third", theirs, "true"), secret("team", "own", "", ""), secret("team", "astray", theirs, "")).Build(),
	}
	for ref, want := range map[Ref][2]string{
		{}:                               {"default", ours},
		{Shared: "second"}:               {"second", ours},
		{Shared: "third"}:                {"third", theirs},
		{Namespace: "team", Name: "own"}: {"own", ours},
	} {
		credential, err := store.read(t.Context(), ref)
		require.NoError(t, err, ref)
		assert.Equal(t, want, [2]string{credential.Token, credential.EnterpriseURL}, ref)
	}
	for ref, want := range map[Ref]string{
		{Shared: "default"}:                 "it must exist in namespace paddock, with the label",
		{Shared: "missing"}:                 "it must exist in namespace paddock, with the label",
		{Namespace: "team", Name: "second"}: "Secret team/second does not exist",
		{Namespace: "team", Name: "astray"}: "--allowed-github-hosts",
	} {
		_, err := store.read(t.Context(), ref)
		assert.ErrorContains(t, err, want, ref)
	}
}
