package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/report/inventory"
)

func TestWhichNamespacesShareAScope(t *testing.T) {
	annotations := func(text string) map[string]string {
		all := map[string]string{}
		for field := range strings.FieldsSeq(text) {
			key, value, _ := strings.Cut(field, "=")
			all["actions.summerwind.dev/"+key] = value
		}
		return all
	}
	cluster := fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "paddock-system", Name: "grants", Labels: map[string]string{v1alpha1.LabelState: "grants"}},
		Data:       map[string]string{"grants.v1.json": `{"b": {"versions": [{"credential": "server", "host": "server.test"}]}}`},
	}).Build()
	const acme, limited = "allowed-scopes=acme", " allowed-labels=x"
	for _, c := range []struct{ installation, a, b, toRestrict string }{
		{"", acme, "allowed-scopes=acme/app", "a"},
		{"default-allowed-scopes=acme", "", "", "a"},
		{"", acme + limited, acme, "b"},
		{"", acme, acme + " credential=unknown", "a"},
		{"", acme, acme + " credential=server", ""},
		{"", acme + limited, acme + limited, ""},
		{"", acme, "allowed-scopes=other", ""},
		{"teams-trust-each-other=true", acme, acme, ""},
	} {
		installation := inventory.Installation{Name: "paddock", OptIn: "enabled", Settings: annotations(c.installation)}
		var teams []*examination
		for _, team := range [][2]string{{"a", c.a}, {"b", c.b}} {
			teams = append(teams, &examination{cluster: cluster, installation: installation, namespace: &corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{Name: team[0], Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}, Annotations: annotations(team[1])},
			}})
		}
		all := newRoster(t.Context(), teams)
		results := all.checkSharing(&all.teams[0])
		if c.toRestrict == "" {
			assert.Empty(t, results, "%+v", c)
		} else if assert.Len(t, results, 1, "%+v", c) {
			assert.Equal(t, Fail, results[0].Verdict)
			assert.Contains(t, results[0].Fix, "namespace "+c.toRestrict+" ")
			assert.Contains(t, results[0].Otherwise, "teamsTrustEachOther=true")
		}
	}
}

func TestAGroupDoesNotLimitARepositorysRunners(t *testing.T) {
	team := func(name, scopes string) *examination {
		return &examination{namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
			v1alpha1.AnnotationAllowedScopes: scopes, v1alpha1.AnnotationAllowedGroups: name,
		}}}}
	}
	for scopes, want := range map[string]Verdict{"acme": OK, "acme, acme/app": Warn} {
		all := newRoster(t.Context(), []*examination{team("a", "acme"), team("b", scopes)})
		assert.Equal(t, want, all.checkIsolation(&all.teams[0], time.Now())[0].Verdict, scopes)
	}
}
