package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/inventory"
)

func (p poolExamination) checkCredential(ctx context.Context) Result {
	const check = "credential"
	secret := client.ObjectKey{Namespace: p.Namespace, Name: p.config.GitHubAPICredentialsFrom.SecretName()}
	if secret.Name == "" {
		secret.Namespace = p.installation.Namespace()
		secret.Name = cmp.Or(p.policy().Credential, p.installation.Setting(inventory.SettingCredentialSecret),
			"controller-manager")
	}
	if p.isDenied() || p.Reason == v1alpha1.ReasonSuspended {
		return skip(check, "GitHub has not been asked")
	}
	switch p.Reason {
	case v1alpha1.ReasonCredentialInvalid, v1alpha1.ReasonGitHubRefused:
		return fail(check, p.Message+"; "+neededPermission(p.config.Scope().Kind), "%s", p.newToken(ctx, secret))
	case "", v1alpha1.ReasonWaitingForToken, v1alpha1.ReasonGitHubUnavailable,
		v1alpha1.ReasonRateLimited, v1alpha1.ReasonInvalidSpec:
		return skip(check, "GitHub has not answered for it")
	default: // Trouble with the credential would have been reported first.
		return ok(check, "GitHub accepts it")
	}
}

func neededPermission(kind v1alpha1.ScopeKind) string {
	switch kind {
	case v1alpha1.ScopeRepository:
		return "it needs the repo scope, or write access to the repository's administration"
	case v1alpha1.ScopeOrganization:
		return "it needs the admin:org scope, or write access to the organization's self-hosted runners"
	default:
		return "it must be a classic token with the manage_runners:enterprise scope"
	}
}

// newToken is the command that puts a token in place of whatever credential a Secret has.
// A patch keeps the Secret's labels and its GitHub's address, and an App's keys beside a token would be refused.
func (p poolExamination) newToken(ctx context.Context, key client.ObjectKey) string {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	// The operator's message serves a user who may not read the Secret.
	if err := p.cluster.Get(ctx, key, secret); apierrors.IsNotFound(err) ||
		err != nil && strings.Contains(p.Message, "does not exist") {
		return fmt.Sprintf("kubectl -n %s create secret generic %s --from-literal=github_token=TOKEN", key.Namespace,
			key.Name)
	}
	return fmt.Sprintf(`kubectl -n %s patch secret %s --type=merge -p '{"stringData": {"github_token": "TOKEN"}, `+
		`"data": {"github_app_id": null, "github_app_installation_id": null, "github_app_private_key": null, `+
		`"github_basicauth_username": null, "github_basicauth_password": null}}'`, key.Namespace, key.Name)
}
