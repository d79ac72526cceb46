package token

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// storedSecret is the Secret in which a release kept a config's token.
type storedSecret struct {
	Config v1alpha1.RunnerConfig `json:"config"`
	Secret corev1.Secret         `json:"secret"`
}

func TestTokenSecretsAreThoseOfTheRelease(t *testing.T) {
	keeper := &Keeper{Installation: runnerpod.Installation{Mark: "f6b0b827"}}
	issued := issue{token: github.RegistrationToken{Value: "example"}, webURL: "https://github.example.com/"}
	for _, stored := range golden.Read[storedSecret](t, "secrets.v1.yaml") {
		key := registry.KeyOf("team", &stored.Config)
		assert.Equal(t, &stored.Secret, keeper.desired(keeper.secretName("team", &stored.Config), key, issued))
		assert.Equal(t, key, keyOf(&stored.Secret), "the scope and credential that are read after a restart")
	}
}
