package namespaces

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
)

// cluster has an operator whose default scope is "default", and whose Secret "server" is for another GitHub.
type cluster struct {
	*testing.T
	client client.Client
	reader Reader
	hosts  map[string]string
	uses   []policy.Use
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		T: t, client: fake.NewClientBuilder().WithGlobalResourceVersionCounter().Build(),
		hosts: map[string]string{"server": "server.test", "missing": policy.AnyHost},
	}
	c.restart()
	return c
}

func (c *cluster) restart() {
	settings := policy.Settings{OptIn: "enabled", DefaultAllowedScopes: v1alpha1.AllowedScopes{"default"}}
	c.reader = Reader{Settings: settings}.AmongTeams(&Ledger{
		Client: c.client, Namespace: "paddock", Mark: "m",
		Host: func(_ context.Context, credential string) string { return c.hosts[credential] },
		Uses: func(context.Context) ([]policy.Use, error) { return c.uses, nil },
	})
}

// edit takes a namespace's name and all of its annotations, or "out" for one that opts out.
func (c *cluster) edit(text string) {
	fields := strings.Fields(text)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fields[0], UID: types.UID(fields[0])}}
	require.NoError(c, client.IgnoreAlreadyExists(c.client.Create(c.Context(), namespace)))
	require.NoError(c, c.client.Get(c.Context(), client.ObjectKeyFromObject(namespace), namespace))
	namespace.Labels, namespace.Annotations = map[string]string{v1alpha1.LabelOptIn: "enabled"}, map[string]string{}
	for _, field := range fields[1:] {
		if key, value, isSet := strings.Cut(field, "="); field == "out" {
			namespace.Labels = nil
		} else if isSet {
			namespace.Annotations["actions.summerwind.dev/"+key] = value
		} else {
			namespace.Annotations[v1alpha1.AnnotationAllowedScopes] = field
		}
	}
	require.NoError(c, c.client.Update(c.Context(), namespace))
}

func (c *cluster) update() policy.Precedence {
	current, err := c.reader.ledger.Update(c.Context())
	require.NoError(c, err)
	return current
}

// stopped picks those of the pools, each a namespace and a scope, that are denied because they share it.
func (c *cluster) stopped(pools ...string) (stopped []string) {
	for _, pool := range pools {
		name, scope, _ := strings.Cut(pool, " ")
		namespace, err := c.reader.Read(c.Context(), c.client, name)
		require.NoError(c, err)
		if namespace.SharingDenial(v1alpha1.ParseScope(scope), "") != "" {
			stopped = append(stopped, pool)
		}
	}
	return stopped
}

func TestWhichNamespaceIsTheLaterOne(t *testing.T) {
	const limited = " allowed-labels=x"
	type list = []string
	for name, test := range map[string]struct{ edits, goOn, stopped list }{
		"in one organization":               {list{"b acme", "a acme"}, list{"b acme"}, list{"a acme"}},
		"an old one that is granted it now": {list{"a other", "b acme", "a other,acme"}, list{"b acme", "a other"}, list{"a acme"}},
		"by the default scopes":             {list{"b", "a", "c acme"}, list{"b default", "c acme"}, list{"a default"}},
		"one that opts in late":             {list{"a acme out", "b acme", "a acme"}, list{"b acme"}, list{"a acme"}},
		"a repository of its organization":  {list{"a acme", "b acme/app"}, list{"a acme"}, list{"b acme/app"}},
		"only where they overlap":           {list{"a acme/app", "b acme,acme/*"}, list{"a acme/app", "b acme/web"}, list{"b acme", "b acme/app"}},
		"an enterprise might hold any":      {list{"a acme", "b enterprises/big"}, list{"a acme"}, list{"b enterprises/big"}},
		"but no other enterprise":           {list{"a enterprises/small", "b enterprises/big"}, list{"a enterprises/small", "b enterprises/big"}, nil},
		"an entry that is no scope":         {list{"a https://host/acme", "b enterprises/big"}, list{"b enterprises/big"}, nil},
		"the first is given more":           {list{"a acme/app", "b acme/*", "a acme/*"}, list{"a acme/app", "b acme/web"}, list{"a acme/web", "b acme/app"}},
		"the first is given less":           {list{"a acme/*", "b acme/*", "a acme/app"}, list{"a acme/app", "b acme/web"}, list{"b acme/app"}},
		"the first leaves and comes back":   {list{"a acme", "b acme", "a other", "a acme"}, list{"b acme"}, list{"a acme"}},
		"the first has had a typo":          {list{"a acme", "b acme", "a acme credential=/", "a acme"}, list{"a acme"}, list{"b acme"}},
		"the next in line follows":          {list{"a acme", "c acme", "b acme", "a acme out"}, list{"c acme"}, list{"b acme"}},
		"both are restricted":               {list{"a acme", "b acme", "a acme" + limited, "b acme allowed-groups=y"}, list{"a acme", "b acme"}, nil},
		"a list that allows every label":    {list{"a acme" + limited, "b acme allowed-labels=x,*"}, list{"a acme"}, list{"b acme"}},
		"groups do not limit a repository":  {list{"a acme/app" + limited, "b acme,acme/* allowed-groups=y"}, list{"a acme/app", "b acme"}, list{"b acme/app"}},
		"only the later is restricted":      {list{"a acme", "b acme" + limited}, list{"a acme"}, list{"b acme"}},
		"only the first is restricted":      {list{"a acme", "b acme", "a acme" + limited}, list{"a acme"}, list{"b acme"}},
		"one whose restriction is lifted":   {list{"a acme" + limited, "b acme" + limited, "a acme"}, list{"b acme"}, list{"a acme"}},
		"at two GitHubs":                    {list{"a acme", "b acme credential=server"}, list{"a acme", "b acme"}, nil},
		"with two credentials for one":      {list{"a acme", "b acme credential=second"}, list{"a acme"}, list{"b acme"}},
		"one that moves to the other's":     {list{"a acme", "b acme credential=server", "a acme credential=server"}, list{"b acme"}, list{"a acme"}},
		"a credential that may be for any":  {list{"a acme credential=server", "b acme credential=missing"}, list{"a acme"}, list{"b acme"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			for _, edit := range test.edits {
				c.edit(edit)
				c.update()
			}
			for range 2 {
				assert.Equal(t, test.stopped, c.stopped(append(test.goOn, test.stopped...)...))
				c.restart()
			}
		})
	}
}

func TestAGrantIsJudgedBeforeItIsStored(t *testing.T) {
	c := newCluster(t)
	c.edit("b acme")
	before := c.update()
	c.edit("a acme")
	namespace, err := c.reader.Read(t.Context(), c.client, "a")
	require.NoError(t, err)
	config := &v1alpha1.RunnerConfig{Organization: "acme"}
	assert.Equal(t, v1alpha1.ReasonScopeShared, namespace.Denial(config).Reason)
	assert.Regexp(t, "namespace b .*allowed-labels.*teamsTrustEachOther: true", namespace.Denial(config).Message())
	assert.NotEmpty(t, namespace.MoveDenial("acme/app", ""))
	assert.Empty(t, namespace.Policy.Denials(config), "admission lets the pool in")
	assert.Empty(t, namespace.SharingDenial(config.Scope(), "own"), "a team's own credential needs no grant")

	c.edit("c other")
	shared := c.update()
	assert.Equal(t, []string{"a", "b", "c"}, shared.Concerned(before))
	require.NoError(t, c.client.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "b"}}))
	assert.Equal(t, []string{"a", "b"}, c.update().Concerned(shared))
	assert.Empty(t, c.stopped("a acme"))
}

func TestWithoutARecordThePoolsTellWhoWasFirst(t *testing.T) {
	c := newCluster(t)
	for _, edit := range []string{"idle acme/*", "old other,acme/*", "young acme/*", "apart acme/*"} {
		c.edit(edit)
	}
	for day, pool := range [][2]string{{"old", "other"}, {"young", "acme/app"}, {"old", "acme/app"}, {"apart", "acme/web"}} {
		c.uses = append(c.uses, policy.Use{Namespace: pool[0], Scope: v1alpha1.ParseScope(pool[1]), Since: time.Date(2030, 1, 1+day, 0, 0, 0, 0, time.UTC)})
	}
	assert.Equal(t, []string{"old acme/app", "idle acme/web"},
		c.stopped("old other", "young acme/app", "old acme/app", "apart acme/web", "idle acme/web"))
}

func TestACredentialThatCannotBeReadForAWhileCostsNoPlace(t *testing.T) {
	c := newCluster(t)
	for _, edit := range []string{"a acme credential=server", "b acme", "c acme credential=server"} {
		c.edit(edit)
		c.update()
	}
	c.restart()
	c.hosts["server"] = policy.AnyHost
	assert.Equal(t, []string{"c acme"}, c.stopped("a acme", "b acme", "c acme"))
}

func TestTheRecordOfANamespaceStaysSmall(t *testing.T) {
	c := newCluster(t)
	for i := range 3 * policy.MaxVersions {
		for _, edit := range []string{fmt.Sprint("a acme,a", i), "b acme", fmt.Sprint("c c", i)} {
			c.edit(edit)
			c.update()
		}
	}
	assert.Equal(t, []int{policy.MaxVersions, 2}, []int{len(c.update()["a"].Versions), len(c.update()["c"].Versions)})
	assert.Equal(t, []string{"b acme"}, c.stopped("a acme", "b acme"))
}
