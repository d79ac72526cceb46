package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/report/inventory"
)

const credentialCheck = "credential"

func (p poolExamination) checkCredential(ctx context.Context) Result {
	scope, secretField := p.Config.Scope(), "githubAPICredentialsFrom"
	if p.Config.HasOwnTemplate() {
		secretField = "githubConfigSecret"
	}
	if result := (refusal{
		examination: p.examination, State: p.State, edit: p.EditCommand(), need: neededPermission(scope.Kind),
		ownSecret: p.Config.GitHubAPICredentialsFrom.SecretName(), secretField: secretField,
		scopeField: p.Config.Spelling(string(scope.Kind)),
	}).explain(ctx); result.Verdict == Fail {
		return result
	}
	// A pool has one reason, and most would hide trouble with the credential, or come before GitHub is asked.
	if p.Reason.Is(v1alpha1.Serving) || p.Reason == v1alpha1.ReasonSessionConflict ||
		p.Reason == v1alpha1.ReasonStandby ||
		p.Reason == v1alpha1.ReasonScaleSetTaken || p.Reason == v1alpha1.ReasonStatisticsStuck {
		return ok(credentialCheck, "GitHub accepts it")
	}
	return skip(credentialCheck, "the pool's state does not show whether GitHub accepts it")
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

// refusal is the state of a pool or an autoscaler for which the operator may be unable to call GitHub.
type refusal struct {
	*examination
	condition.State
	// ownSecret is empty if the object uses one of the operator's.
	ownSecret string
	// edit changes the object, which names its Secret and what it asks about in these fields.
	edit, secretField, scopeField string
	// need says what access the credential must have, if that is known.
	need string
}

var (
	unlistedHost = regexp.MustCompile(`it names (?:https://)?([\w.:/\[\]-]+);`)
	malformedKey = regexp.MustCompile(`(github_\w+) must be`)
)

func (r refusal) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(r.Message, phrase) })
}

// explain has no result unless it knows the cause. Each of the two reasons has many, which only the message tells
// apart, and for most of them the credential is sound.
func (r refusal) explain(ctx context.Context) Result {
	detail := strings.TrimSuffix(r.Message+"; "+r.need, "; ")
	switch host := unlistedHost.FindStringSubmatch(r.Message); {
	case r.Reason != v1alpha1.ReasonCredentialInvalid && r.Reason != v1alpha1.ReasonGitHubRefused:
		return Result{}
	case host != nil:
		return fail("host", r.Message, "%s", r.allowHost(ctx, host[1]))
	case r.says("no runner group named"):
		return fail("runner group", r.Message, "%s", r.edit)
	case r.says("githubServerTLS", "the proxy"):
		return fail("route", r.Message, "%s", r.edit)
	case r.says("GitHub answered 403", "GitHub answered 404", "is not installed on"):
		return fail(credentialCheck, detail, "# at GitHub, widen the access of the credential in "+
			"Secret %s; or else correct %s, or name another Secret in %s: %s", r.secret(), r.scopeField,
			r.secretField, strings.TrimPrefix(r.edit, "# "))
	case r.says("serves only organizations"):
		return fail(credentialCheck, r.Message, "# put a classic token into a new Secret, and name that in %s: %s",
			r.secretField, strings.TrimPrefix(r.edit, "# "))
	case r.says("it must exist in namespace"):
		return r.checkPickedCredential(ctx, r.secret().Name)
	case r.says("GitHub answered 401", "does not exist", "is unusable", "is not a usable GitHub credential"):
		return fail(credentialCheck, detail, "%s", r.renew(ctx))
	default:
		return Result{}
	}
}

func (r refusal) secret() client.ObjectKey {
	if r.ownSecret != "" {
		return client.ObjectKey{Namespace: r.namespace.Name, Name: r.ownSecret}
	}
	return client.ObjectKey{Namespace: r.installation.Namespace(), Name: cmp.Or(r.policy().Credential,
		r.installation.Setting(inventory.SettingCredentialSecret), "controller-manager")}
}

// allowHost is a command only if the other hosts are known, since Helm takes a list as a whole.
func (e *examination) allowHost(ctx context.Context, host string) string {
	allowed, isKnown := e.operatorFlag(ctx, "allowed-github-hosts")
	if !isKnown {
		return fmt.Sprintf("# an administrator adds %s to the chart value allowedGitHubHosts", host)
	}
	return fmt.Sprintf("%s --set 'allowedGitHubHosts={%s}'", e.installCommand(),
		strings.TrimPrefix(allowed+","+host, ","))
}

// renew gives the Secret new values, and first copies it: the credential may be good elsewhere, or again tomorrow,
// and GitHub never shows it a second time.
func (r refusal) renew(ctx context.Context) string {
	key, secret := r.secret(), &corev1.Secret{}
	kubectl := "kubectl -n " + key.Namespace
	create := fmt.Sprintf("%s create secret generic %s", kubectl, key.Name)
	// The operator's message serves a user who may not read the Secret.
	err := r.cluster.Get(ctx, key, secret)
	switch isAbsent := apierrors.IsNotFound(err) || err != nil && r.says("does not exist"); {
	case isAbsent && r.ownSecret == "" && !r.says("it has neither"):
		return fmt.Sprintf("# the operator has its credential from a flag or a variable, so renew it there: "+
			"helm get values %s -n %s", r.installation.HelmRelease(), key.Namespace)
	case isAbsent:
		return create + " --from-literal=github_token=TOKEN"
	}
	return fmt.Sprintf(`%[1]s get secret %[2]s -o jsonpath='{"apiVersion: v1\nkind: Secret\nmetadata: `+
		`{generateName: %[2]s-before-}\ndata: "}{.data}' | %[1]s create -f - && `+
		`%[3]s %[4]s --dry-run=client -o json | %[1]s patch secret %[2]s --type=merge --patch-file=/dev/stdin`,
		kubectl, key.Name, create, r.newValues(github.CredentialFromSecret(secret.Data)))
}

// newValues are the flags of kubectl for the part at fault, or for the way in which the credential authenticates.
func (r refusal) newValues(stored github.Credential) string {
	switch key := malformedKey.FindStringSubmatch(r.Message); {
	case key != nil && key[1] != "github_app_private_key":
		return "--from-literal=" + key[1] + "=VALUE"
	case stored.BasicAuthUsername != "" && stored.BasicAuthPassword != "":
		return "--from-literal=github_basicauth_password=PASSWORD"
	case key != nil, r.says("App needs both"), stored.Token == "" && stored.AppID != "":
		return "--from-literal=github_app_id=ID --from-file=github_app_private_key=KEY.pem"
	default:
		return "--from-literal=github_token=TOKEN"
	}
}
