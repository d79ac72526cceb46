package owner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/reconcile/pool"
)

func TestOnlyAnObjectThatIsStillThereAdopts(t *testing.T) {
	for about, c := range map[string]struct {
		live   metav1.ObjectMeta
		adopts bool
	}{
		"it is there":         {metav1.ObjectMeta{Name: "ci", UID: "cached"}, true},
		"it has gone":         {metav1.ObjectMeta{Name: "other"}, false},
		"it was made again":   {metav1.ObjectMeta{Name: "ci", UID: "new"}, false},
		"it is being deleted": {metav1.ObjectMeta{Name: "ci", UID: "cached", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"orphan"}}, false},
	} {
		heir, orphan := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "ci", UID: "cached"}}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ci-0"}}
		cluster := fake.NewClientBuilder().WithObjects(&appsv1.StatefulSet{ObjectMeta: c.live}, orphan).Build()
		engine := &pool.Engine{Client: cluster, Live: cluster}
		require.NoError(t, Adopt(t.Context(), engine, heir, orphan), about)
		require.NoError(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(orphan), orphan))
		assert.Equal(t, c.adopts, metav1.IsControlledBy(orphan, heir), about)
		assert.Equal(t, !c.adopts, IsJustOrphaned(t.Context(), engine, orphan), about)
	}
}
