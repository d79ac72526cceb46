package sets

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// setAskedFor is the name of the set that an operator which has just started wants for the pool, or empty. It has no
// credential, so GitHub is never asked.
func setAskedFor(t *testing.T, pool client.Object, children ...client.Object) (name string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, known := t.Context(), runtime.NewScheme()
		require.NoError(t, errors.Join(scheme.AddToScheme(known), v1alpha1.AddToScheme(known)))
		team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}}
		cluster := fake.NewClientBuilder().WithScheme(known).WithObjects(append(children, team, pool)...).Build()
		store := &credentials.Store{Reader: cluster, Refresh: time.Hour}
		keeper := &scaleset.Keeper{
			Locks: &scaleset.Locks{Client: cluster, Live: cluster, Namespace: "paddock", Mark: "mark"}, Credentials: store,
			Registry: registry.NewHub(ctx, store, runnerpod.Installation{}, registry.Settings{PollInterval: time.Hour, FastPollInterval: time.Hour}),
		}
		go func() { assert.NoError(t, keeper.Start(ctx)) }()
		r := &Reconciler{
			Client: cluster, Keeper: keeper, Autoscalers: make(wakes, 99),
			Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled", DefaultAllowedScopes: v1alpha1.ParseAllowedScopes("acme")}},
		}
		_, err := r.Reconcile(ctx, controller.Request("team", "ci"))
		require.NoError(t, err)
		synctest.Wait()
		name = keeper.Status(kinds.Of(pool).Key()).Address.Name
	})
	return name
}

func TestTheSetFollowsTheTemplateThatPodsAreMadeFrom(t *testing.T) {
	inSet := func(name string, labels ...string) v1alpha1.RunnerConfig {
		return v1alpha1.RunnerConfig{Organization: "acme", Registration: v1alpha1.RegistrationScaleSet, ScaleSetName: name, Labels: labels}
	}
	meta := metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "pool"}
	runnerSet := func(config v1alpha1.RunnerConfig) (pool, child client.Object) {
		set := &v1alpha1.RunnerSet{ObjectMeta: meta}
		set.Spec.RunnerConfig = config
		return set, podtemplate.StatefulSet(set, podtemplate.Defaults{})
	}
	deployment := func(config v1alpha1.RunnerConfig) (pool, child client.Object) {
		d := &v1alpha1.RunnerDeployment{ObjectMeta: meta}
		d.Spec.Template.Spec.RunnerConfig = config
		return d, podtemplate.DeploymentReplicaSet(d)
	}
	byJIT := v1alpha1.RunnerConfig{Organization: "acme", Registration: v1alpha1.RegistrationJIT}
	for _, build := range []func(v1alpha1.RunnerConfig) (pool, child client.Object){runnerSet, deployment} {
		for about, c := range map[string]struct {
			spec, template v1alpha1.RunnerConfig
			want           string
		}{
			"a new name that has not reached the template": {inSet("new"), inSet(""), "ci"},
			"another way to register that has not":         {byJIT, inSet("old"), "old"},
			"a set that has not":                           {inSet("new"), byJIT, ""},
			"an edit that breaks the rules":                {inSet("new", strings.Repeat("x", 257)), inSet("old"), "old"},
		} {
			pool, _ := build(c.spec)
			_, child := build(c.template)
			assert.Equal(t, c.want, setAskedFor(t, pool, child), "%T: %s", pool, about)
		}
		pool, _ := build(inSet("new"))
		_, strangers := build(inSet("old"))
		strangers.SetOwnerReferences(nil)
		assert.Equal(t, "new", setAskedFor(t, pool, strangers), "%T: a template that is not the pool's", pool)
	}

	pool, current := deployment(inSet("reverted"))
	_, newer := deployment(inSet("tried"))
	newer.SetCreationTimestamp(metav1.Now())
	assert.Equal(t, "reverted", setAskedFor(t, pool, current, newer), "a rollout that has been undone")

	pool, _ = deployment(inSet("refused"))
	newer.(*v1alpha1.RunnerReplicaSet).Spec.Replicas = new(int32(0))
	assert.Equal(t, "reverted", setAskedFor(t, pool, current, newer), "a refused edit after that")
}
