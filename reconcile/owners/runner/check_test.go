package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/pool"
)

// refusingPods finds every pod malformed, and notes what is patched.
type refusingPods struct {
	client.Client
	patched []string
}

func (*refusingPods) Create(context.Context, client.Object, ...client.CreateOption) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "trial", nil)
}

func (c *refusingPods) Patch(_ context.Context, object client.Object, _ client.Patch, _ ...client.PatchOption) error {
	c.patched = append(c.patched, object.GetName())
	return nil
}

func TestARefusedEditDoesNotReviveARolloutThatWasUndone(t *testing.T) {
	for replicas, want := range []string{"older", "newer"} {
		older, newer := replicaSet(2, 2, ""), replicaSet(int32(replicas), 1, "")
		older.Name, newer.Name, newer.CreationTimestamp = "older", "newer", metav1.Now()
		cluster := &refusingPods{}
		r := DeploymentReconciler{Engine: &pool.Engine{Client: cluster}}
		sets := replicaSets{desired: 3, old: []*v1alpha1.RunnerReplicaSet{older, newer}}
		require.Error(t, r.keepLastGood(t.Context(), &v1alpha1.RunnerDeployment{}, sets))
		assert.Equal(t, []string{want}, cluster.patched)
	}
}
