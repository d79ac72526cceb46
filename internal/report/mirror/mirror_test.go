package mirror

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// site is a cluster with one ConfigMap in each of the namespaces a and b, and its mirror.
type site struct {
	*testing.T
	*Mirror
	cluster               client.WithWatch
	lists, gets           atomic.Int64
	isForbidden, isSilent atomic.Bool
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func onSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, cluster: fake.NewClientBuilder().WithObjects(configMap("b", "one"), configMap("a", "one")).Build()}
		hang := func(ctx context.Context) error {
			if s.isSilent.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		s.Mirror = New(t.Context(), interceptor.NewClient(s.cluster, interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				if s.lists.Add(1); s.isForbidden.Load() {
					return apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no"))
				}
				return errors.Join(hang(ctx), c.List(ctx, list, options...))
			},
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
				s.gets.Add(1)
				return c.Get(ctx, key, object)
			},
		}), hang)
		synctest.Wait()
		test(s)
	})
}

func (s *site) names(options ...client.ListOption) (names []string) {
	var list corev1.ConfigMapList
	require.NoError(s, s.List(s.Context(), &list, options...))
	for _, item := range list.Items {
		names = append(names, item.Namespace+"/"+item.Name)
	}
	synctest.Wait()
	return names
}

func TestOneListServesEveryLaterOneAndFollowsChanges(t *testing.T) {
	onSite(t, func(s *site) {
		assert.Equal(s, []string{"a/one", "b/one"}, s.names())
		require.NoError(s, errors.Join(s.cluster.Create(s.Context(), configMap("a", "two")), s.cluster.Delete(s.Context(), configMap("b", "one"))))
		time.Sleep(time.Hour)
		assert.Equal(s, []string{"a/one", "a/two"}, s.names())
		assert.Empty(s, s.names(client.InNamespace("b")))
		assert.EqualValues(s, 1, s.lists.Load())
		assert.Nil(s, s.Outage())
	})
}

func TestARefusalIsPassedOnUntilItIsForgotten(t *testing.T) {
	onSite(t, func(s *site) {
		s.isForbidden.Store(true)
		for range 2 {
			assert.True(s, apierrors.IsForbidden(s.List(s.Context(), &corev1.ConfigMapList{})))
			time.Sleep(time.Hour)
		}
		assert.EqualValues(s, 1, s.lists.Load())
		assert.Nil(s, s.Outage())
		s.isForbidden.Store(false)
		s.ForgetRefusals()
		assert.Len(s, s.names(), 2)
	})
}

func TestASilentClusterLeavesWhatItLastSaidAndHoldsUpNoReader(t *testing.T) {
	onSite(t, func(s *site) {
		s.names()
		for range 2 {
			require.NoError(s, s.Get(s.Context(), client.ObjectKey{Namespace: "a", Name: "one"}, &corev1.ConfigMap{}))
		}
		began := time.Now()
		s.isSilent.Store(true)
		require.ErrorIs(s, s.List(s.Context(), &corev1.PodList{}), errNoAnswer)
		assert.Equal(s, pingEvery+patience, time.Since(began))
		time.Sleep(time.Minute)
		assert.Equal(s, began, s.Outage().Since)
		assert.Len(s, s.names(), 2)
		require.NoError(s, s.Get(s.Context(), client.ObjectKey{Namespace: "a", Name: "one"}, &corev1.ConfigMap{}))
		assert.EqualValues(s, 1, s.gets.Load())

		s.isSilent.Store(false)
		time.Sleep(pingEvery + patience + time.Second)
		assert.Nil(s, s.Outage())
	})
}
