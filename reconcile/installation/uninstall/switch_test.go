package uninstall

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func TestOnlyAWithdrawalOrANewInstallationEndsAnUninstall(t *testing.T) {
	installation := runnerpod.NewInstallation("cluster", "enabled")
	service := func(uid types.UID) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "paddock", UID: uid}}
	}
	request, leaving := NewRequest(service("first"), installation), service("first")
	leaving.DeletionTimestamp, leaving.Finalizers = new(metav1.Now()), []string{metav1.FinalizerDeleteDependents}
	for about, c := range map[string]struct {
		then []client.Object
		isOn bool
	}{
		"it stands":                       {[]client.Object{service("first"), request}, true},
		"it is withdrawn":                 {[]client.Object{service("first")}, false},
		"it has gone with the Service":    {nil, true},
		"it has gone before the Service":  {[]client.Object{leaving}, true},
		"it has outlived the Service":     {[]client.Object{request}, true},
		"there is a new Service":          {[]client.Object{service("second")}, false},
		"it is left beside a new Service": {[]client.Object{service("second"), request}, false},
	} {
		changes := 0
		s := &Switch{Namespace: "system", Installation: installation, Changed: func() { changes++ }}
		look := func(objects ...client.Object) bool {
			s.Live = fake.NewClientBuilder().WithObjects(objects...).Build()
			_, err := s.Reconcile(t.Context(), reconcile.Request{})
			require.NoError(t, err)
			return s.IsOn()
		}
		require.False(t, look(service("first")))
		require.True(t, look(service("first"), request))
		assert.Equal(t, c.isOn, look(c.then...), about)
		assert.Equal(t, c.isOn, changes == 1, about)
	}
}

func TestAWithdrawalIsSeenThoughItCameBeforeTheWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		installation := runnerpod.NewInstallation("cluster", "enabled")
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "paddock", UID: "first"}}
		request := NewRequest(service, installation)
		cluster := fake.NewClientBuilder().WithObjects(service, request).Build()
		manager, err := ctrl.NewManager(&rest.Config{}, ctrl.Options{
			NewCache: func(*rest.Config, cache.Options) (cache.Cache, error) { return &informertest.FakeInformers{}, nil },
			Metrics:  metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		})
		require.NoError(t, err)
		s := &Switch{Live: cluster, Namespace: "system", Installation: installation, Changed: func() {}}
		require.NoError(t, s.Setup(t.Context(), manager))
		require.True(t, s.IsOn())

		require.NoError(t, cluster.Delete(t.Context(), request))
		go func() { assert.NoError(t, manager.Start(t.Context())) }()
		time.Sleep(time.Second)
		assert.False(t, s.IsOn())
	})
}
