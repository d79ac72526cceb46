package guard

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
)

func TestAReleasesAccountStaysOnlyWhileHooksMayUseIt(t *testing.T) {
	type release struct {
		set     githubv1alpha1.AutoscalingRunnerSet
		pod     corev1.Pod
		request admission.Request
	}
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), githubv1alpha1.AddToScheme(scheme)))
	for about, c := range map[string]struct {
		change func(*release)
		stays  bool
	}{
		"hooks that a team has written in, without the chart's mode": {func(*release) {}, true},
		"hooks in the pods that ARC has left": {func(r *release) {
			r.set.Finalizers, r.set.Spec.Template.Spec = append(r.set.Finalizers, githubv1alpha1.FinalizerARC), r.pod.Spec
			r.pod.OwnerReferences = nil
		}, true},
		"no hooks":                           {func(r *release) { r.pod.Spec.Containers[0].Env = nil }, false},
		"a pod that has ended":               {func(r *release) { r.pod.Status.Phase = corev1.PodSucceeded }, false},
		"a pod with another account":         {func(r *release) { r.pod.Spec.ServiceAccountName = "other" }, false},
		"another owner's pod":                {func(r *release) { r.pod.OwnerReferences[0].UID = "other" }, false},
		"an account that nothing would free": {func(r *release) { r.set.Annotations = nil }, false},
		"a dry run":                          {func(r *release) { r.request.DryRun = new(true) }, false},
	} {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "ci-gha-rs", Finalizers: []string{githubv1alpha1.FinalizerOfChart},
		}}
		r := &release{}
		r.set.ObjectMeta = metav1.ObjectMeta{
			Namespace: "team", Name: "ci", UID: "set", Finalizers: []string{v1alpha1.FinalizerChartObjects},
			Annotations: map[string]string{v1alpha1.AnnotationChartObjects: "ServiceAccount/" + account.Name},
		}
		r.pod.ObjectMeta = metav1.ObjectMeta{
			Namespace: "team", Name: "ci-runner", OwnerReferences: []metav1.OwnerReference{{UID: "set", Controller: new(true)}},
		}
		r.pod.Spec = corev1.PodSpec{ServiceAccountName: account.Name, NodeName: "node", Containers: []corev1.Container{{
			Name: v1alpha1.ContainerRunner, Env: []corev1.EnvVar{{Name: v1alpha1.EnvContainerHooks, Value: "/own.js"}},
		}}}
		r.request.OldObject.Raw, _ = json.Marshal(account)
		c.change(r)
		cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(account, &r.set, &r.pod).Build()

		response := (&Guard{Client: cluster, Live: cluster}).HandleAccount(t.Context(), r.request)
		require.NoError(t, cluster.Get(t.Context(), client.ObjectKeyFromObject(account), account))
		assert.Equal(t, c.stays, account.Annotations[githubv1alpha1.AnnotationDeletionDeferred] != "", about)
		if assert.Equal(t, !c.stays, response.Allowed, about) && c.stays {
			assert.EqualValues(t, http.StatusNotFound, response.Result.Code, "Helm must go on with the release's other objects")
		}
	}
}
