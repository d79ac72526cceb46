package harness

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	mathrand "math/rand/v2"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/e2e/githubsim"
)

// GiveToken makes a personal token that reaches those owners, and stores it in a team's Secret.
// It returns the token, by which the simulator's Uses and SpendBudget know the credential.
func (i *Installation) GiveToken(ctx context.Context, namespace, secret string, owners ...string) (string, error) {
	token := i.GitHub.AddToken(owners...)
	return token, i.createSecret(ctx, namespace, secret, map[string]string{"github_token": token})
}

// GiveApp is GiveToken for a new GitHub App, which the simulator knows by the id that it returns.
func (i *Installation) GiveApp(ctx context.Context, namespace, secret string, owners ...string) (string, error) {
	id := strconv.FormatInt(mathrand.Int64(), 10)
	return id, i.giveApp(ctx, namespace, secret, githubsim.App{ID: id, InstallationID: id, Owners: owners})
}

// GiveAppOfMany is GiveApp for an App that each owner has installed by itself. The Secret names no installation.
func (i *Installation) GiveAppOfMany(ctx context.Context, namespace, secret string, owners ...string) (string, error) {
	id := strconv.FormatInt(mathrand.Int64(), 10)
	return id, i.giveApp(ctx, namespace, secret, githubsim.App{ID: id, Owners: owners})
}

func (i *Installation) giveApp(ctx context.Context, namespace, secret string, app githubsim.App) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	app.Key = &key.PublicKey
	i.GitHub.AddApp(app)
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return i.createSecret(ctx, namespace, secret, map[string]string{
		"github_app_id": app.ID, "github_app_installation_id": app.InstallationID,
		"github_app_private_key": string(text),
	})
}

func (i *Installation) createSecret(ctx context.Context, namespace, name string, data map[string]string) error {
	return i.Client.Create(ctx,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, StringData: data})
}
