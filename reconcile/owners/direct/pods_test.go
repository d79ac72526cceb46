package direct

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/limits"
)

func TestNoLeaderMakesAPodTwiceWhileItsCacheShowsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := &githubv1alpha1.AutoscalingRunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "set", Generation: 1}}
		ofLastRelease := podtemplate.AutoscalingSetPod(set, podtemplate.ForAutoscalingSet(set, podtemplate.Defaults{}), 1)
		ofLastRelease.Annotations = nil
		cluster := fake.NewClientBuilder().WithObjects(ofLastRelease).Build()
		engine := &pool.Engine{
			Client: cluster, Live: cluster, Installation: runnerpod.NewInstallation("cluster", "enabled"),
			Refusals: limits.NewRefusals(time.Minute, func(poolkey.Group) {}),
		}
		for range 2 {
			leader := &setOwner{Reconciler: &Reconciler{Engine: engine}, set: set, name: client.ObjectKeyFromObject(set), memory: &memory{}}
			leader.subject.Group.Namespace = "team"
			for range 3 {
				report := &decide.Report{}
				report.Wanted = []int{0, 1, 2}
				require.NoError(t, leader.resize(t.Context(), report))
				time.Sleep(2 * cacheLag)
			}
		}
		var pods corev1.PodList
		require.NoError(t, cluster.List(t.Context(), &pods))
		var slots []int
		for i := range pods.Items {
			slots = append(slots, runnerpod.Slot(&pods.Items[i]))
		}
		assert.ElementsMatch(t, []int{0, 1, 2}, slots)
	})
}
