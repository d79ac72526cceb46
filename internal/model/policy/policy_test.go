package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

func policyWith(annotations ...string) v1alpha1.Policy {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, "actions.summerwind.dev/"+key, value)
	}
	return Settings{DefaultAllowedScopes: v1alpha1.AllScopes(), CommonLabels: []string{"Common"}}.Of(namespace).Policy
}

func TestWhatEachAnnotationDenies(t *testing.T) {
	const org, own = "organization: acme, registration: JIT", "githubAPICredentialsFrom: {secretRef: {name: own}}"
	for _, c := range []struct {
		annotation, config string
		want               v1alpha1.Reason
	}{
		{"allowed-labels=web-*\n GPU", org + ", labels: [Web-1, gpu, common, Self-Hosted, ARM64]", ""},
		{"allowed-labels=web-*", org + ", labels: [web-1, deploy]", v1alpha1.ReasonLabelNotAllowed},
		{"allowed-labels=web-*", org + ", labels: ['web-1,deploy']", v1alpha1.ReasonLabelNotAllowed},
		{"allowed-labels=", org + ", labels: [linux]", ""},
		{"allowed-labels=", org + ", labels: [a]", v1alpha1.ReasonLabelNotAllowed},
		{"allowed-labels=*", "organization: acme", v1alpha1.ReasonTokenNotAllowed},
		{"allowed-groups=*", "repository: acme/app, registration: Token", v1alpha1.ReasonTokenNotAllowed},
		{"allowed-labels=a", "organization: acme, labels: [a], " + own, ""},
		{"allowed-labels=a", "organization: acme, labels: [b], " + own, v1alpha1.ReasonLabelNotAllowed},
		{"allowed-groups=web*team", org + ", group: Web Team", ""},
		{"allowed-groups=web", org, ""},
		{"allowed-groups=web", org + ", group: Default", v1alpha1.ReasonGroupNotAllowed},
		{"allowed-groups=web,ml", org, v1alpha1.ReasonGroupNotAllowed},
		{"allowed-groups=web*", org, v1alpha1.ReasonGroupNotAllowed},
		{"allowed-groups=Default", org, ""},
		{"allowed-groups=web", "repository: acme/app, registration: JIT", ""},
		{"max-runners= 0\n", "organization: acme", ""},
		{"max-runners=-1", org, v1alpha1.ReasonInvalidPolicy},
		{"max-runners=", org + ", " + own, v1alpha1.ReasonInvalidPolicy},
		{"max-runners=99999999999999999999", org, v1alpha1.ReasonInvalidPolicy},
		{"allowed-groups=!release", org, v1alpha1.ReasonInvalidPolicy},
		{"credential=", org, v1alpha1.ReasonInvalidPolicy},
		{"allowed-scopes=acme, https://github.com/other", org, ""},
		{`allowed-scopes=["acme"]`, org, v1alpha1.ReasonScopeNotAllowed},
	} {
		config, err := v1alpha1.ParseConfig("{" + c.config + "}")
		require.NoError(t, err)
		assert.Equal(t, c.want, Namespace{Policy: policyWith(c.annotation)}.Denial(config).Reason, "%s: %s", c.annotation, c.config)
	}
}

func TestAMalformedValueIsNamedAndASecretIsNotRepeated(t *testing.T) {
	config := &v1alpha1.RunnerConfig{Organization: "acme"}
	for annotation, want := range map[string]string{
		"credential=ghp_Secret":                    "actions.summerwind.dev/credential, which is no name",
		"allowed-scopes=https://u:Secret@host/a/b": "write them as acme, acme/app",
	} {
		message := policyWith(annotation).Denials(config)[0].Cause
		assert.Contains(t, message, want)
		assert.NotContains(t, strings.ToLower(message), "secret@")
		assert.NotContains(t, message, "ghp_")
	}
}

func TestScopesThatShareJobs(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"acme", "acme"}: true, {"acme", "acme/app"}: true, {"acme/web-*", "acme/*-api"}: true, {"a*", "*/app"}: true,
		{"enterprises/big", "acme"}: true, {"acme", "other"}: false, {"acme/web-*", "acme/app-*"}: false,
		{"enterprises/big", "enterprises/small"}: false, {"acme", ""}: false,
	} {
		a, b := v1alpha1.ParseAllowedScopes(pair[0]), v1alpha1.ParseAllowedScopes(pair[1])
		assert.Equal(t, []bool{want, want}, []bool{a.Overlaps(b), b.Overlaps(a)}, pair)
	}
}
