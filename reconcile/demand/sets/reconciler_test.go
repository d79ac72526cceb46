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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// wakes passes on the names of the autoscalers that are woken.
type wakes chan types.NamespacedName

func (o wakes) WakeAutoscaler(name types.NamespacedName) { o <- name }

// The operator has no credential here, so GitHub is never asked, and a set's status says so.
func TestTheSetFollowsAPoolThroughItsEdits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, known := t.Context(), runtime.NewScheme()
		require.NoError(t, errors.Join(scheme.AddToScheme(known), v1alpha1.AddToScheme(known)))
		team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}}
		pool := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
		pool.Spec.Organization, pool.Spec.Registration = "acme", v1alpha1.RegistrationScaleSet
		cluster, woken := fake.NewClientBuilder().WithScheme(known).WithObjects(team, pool).Build(), make(wakes, 99)
		scaler := &v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "scaler"}}
		scaler.Spec.ScaleTargetRef.Kind, scaler.Spec.ScaleTargetRef.Name = v1alpha1.KindRunnerSet, "ci"
		require.NoError(t, cluster.Create(ctx, scaler))
		store := &credentials.Store{Reader: cluster, Refresh: time.Hour}
		keeper := &scaleset.Keeper{
			Locks: &scaleset.Locks{Client: cluster, Live: cluster, Namespace: "paddock", Mark: "mark"}, Credentials: store,
			Registry: registry.NewHub(ctx, store, runnerpod.Installation{}, registry.Settings{PollInterval: time.Hour, FastPollInterval: time.Hour}),
		}
		go func() { assert.NoError(t, keeper.Start(ctx)) }()
		r := &Reconciler{
			Client: cluster, Keeper: keeper, Autoscalers: woken,
			Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled", DefaultAllowedScopes: v1alpha1.ParseAllowedScopes("acme")}},
		}
		after := func(edit func()) scaleset.Status {
			edit()
			require.NoError(t, cluster.Update(ctx, pool))
			_, err := r.Reconcile(ctx, controller.Request("team", "ci"))
			require.NoError(t, err)
			synctest.Wait()
			return keeper.Status(poolkey.Pool{Kind: v1alpha1.KindRunnerSet, Namespace: "team", Name: "ci"})
		}

		set := after(func() {})
		assert.Equal(t, scaleset.Address{Scope: "acme", Group: "default", Name: "ci"}, set.Address)
		assert.Equal(t, v1alpha1.ReasonCredentialInvalid, set.Reason)
		assert.Equal(t, "scaler", (<-woken).Name)
		assert.Equal(t, "web", after(func() { pool.Spec.ScaleSetName = "web" }).Address.Name)
		assert.Zero(t, after(func() { pool.Spec.ScaleSetName, pool.Spec.Labels = "ml", []string{strings.Repeat("x", 257)} }), "a pool with no good template makes no pod")
		assert.Zero(t, after(func() { pool.Spec.Labels, pool.Spec.Organization = nil, "other" }), "a denial closes the session")
		assert.Equal(t, "ml", after(func() { pool.Spec.Organization = "acme" }).Address.Name)
		assert.Zero(t, after(func() { pool.Spec.ScaleSetName, pool.Spec.Registration = "", v1alpha1.RegistrationJIT }))
	})
}
