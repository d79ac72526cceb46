package podlog

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func inquestAt(t *testing.T, node *kubelet) *Inquest {
	pods, err := corev1client.NewForConfigAndClient(&rest.Config{QPS: -1}, &http.Client{Transport: node})
	require.NoError(t, err)
	return &Inquest{Reader: Reader{Pods: pods}, Notify: func() {}}
}

func podNamed(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}}
}

func TestOnlyAFewLogsAreFollowedAndNoneBeyondTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inquest := inquestAt(t, &kubelet{status: http.StatusBadRequest})
		beingRead := func() (names []types.UID) {
			synctest.Wait()
			for _, name := range []types.UID{"a", "b", "c", "d"} {
				if _, isBeingRead := inquest.Words(name); isBeingRead {
					names = append(names, name)
				}
			}
			return names
		}
		ctx, cancel := context.WithCancel(t.Context())
		for _, name := range []string{"a", "b", "c", "d"} {
			inquest.Follow(ctx, podNamed(name), time.Hour)
		}
		time.Sleep(time.Minute)
		assert.Equal(t, []types.UID{"a", "b", "c"}, beingRead())
		inquest.Drop("a")
		assert.Equal(t, []types.UID{"b", "c"}, beingRead())
		cancel()
		assert.Empty(t, beingRead())
	})
}

func TestAnEndedPodsLogIsReadUnlessItsPoolIsKnownToWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inquest := inquestAt(t, &kubelet{http.StatusOK, "Docker has not become available\n"})
		inquest.Trust(time.Now().Add(time.Minute))
		for _, want := range []Cause{Unknown, DockerUnavailable} {
			<-inquest.Ended(podNamed("a"))
			words, _ := inquest.Words("a")
			assert.Equal(t, want, words.Cause)
			time.Sleep(time.Minute)
		}
	})
}
