package uninstall

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func TestTheRequestIsAnsweredWithWhatIsLeftOfThisInstallation(t *testing.T) {
	ours := runnerpod.Installation{OptIn: "enabled", Mark: "mark"}
	podOf := func(name, mark string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, Labels: map[string]string{v1alpha1.LabelInstallation: mark}}}
	}
	gated, running := podOf("gated", ours.Mark), podOf("running", ours.Mark)
	podtemplate.Gate(&gated.Spec)
	request := NewRequest(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "paddock", Name: "paddock"}}, ours)
	known := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(known), v1alpha1.AddToScheme(known)))
	cluster := fake.NewClientBuilder().WithScheme(known).WithObjects(request, gated, running, podOf("others", "other")).Build()

	var woken []string
	f := &Finisher{
		Client: cluster, Switch: &Switch{Namespace: "paddock", Installation: ours}, woken: map[string]bool{},
		Wake: func(namespace string) { woken = append(woken, namespace) },
	}
	answer := func() (string, bool) {
		_, err := f.Reconcile(t.Context(), reconcile.Request{})
		require.NoError(t, errors.Join(err, cluster.Get(t.Context(), client.ObjectKeyFromObject(request), request)))
		return Left(request)
	}
	_, isAnswered := answer()
	assert.False(t, isAnswered, "the switch is not on yet")

	f.Switch.isOn.Store(true)
	left, _ := answer()
	assert.Contains(t, left, ": 2, such as team/gated")
	left, _ = answer()
	assert.Contains(t, left, ": 1, such as team/running", "a gated pod is deleted, and one that may have a job is not")

	require.NoError(t, cluster.Delete(t.Context(), running))
	left, isAnswered = answer()
	assert.True(t, isAnswered)
	assert.Empty(t, left)
	assert.Equal(t, []string{"team"}, woken)
}
