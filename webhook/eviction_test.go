package webhook

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

func TestAJobPodIsNotEvictedForWantOfARead(t *testing.T) {
	runner := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}}
	runner.Namespace, runner.Name, runner.Labels = "team", "ci-0", map[string]string{v1alpha1.LabelInstallation: "mark"}
	cached := fake.NewClientBuilder().WithObjects(runner).Build()
	guard := Guard{
		Client: cached, Installation: runnerpod.Installation{Mark: "mark"}, WaitLimit: time.Hour,
		Live: interceptor.NewClient(cached, interceptor.Funcs{
			Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
				return context.DeadlineExceeded
			},
		}),
	}
	for name, want := range map[string]int32{
		"ci-0-workflow": http.StatusTooManyRequests, "ci-0-step-0a1b2c3d-x7k2p": http.StatusTooManyRequests,
		"ci-1-workflow": http.StatusOK, "database-0": http.StatusOK,
	} {
		response := guard.Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
			Operation: admissionv1.Create, Namespace: "team", Name: name, Object: runtime.RawExtension{Raw: []byte("{}")},
		}})
		assert.Equal(t, want, response.Result.Code, name)
	}
}
