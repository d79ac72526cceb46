package guard

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	corev1fake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github/arcpod"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func boundPod(name string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: "node"},
	}
}

// guardThatCannotRead guards a busy runner with its job's pods, one whose config is unreadable, one of ARC's, and
// a database. Its logs say nothing, and its live reads of the named objects fail.
func guardThatCannotRead(names ...string) *Guard {
	ours := map[string]string{v1alpha1.LabelInstallation: "mark"}
	ofJob := map[string]string{v1alpha1.LabelRunnerPod: "ci-0"}
	runner, newer := boundPod("ci-0", ours), boundPod("newer-0", ours)
	runner.Annotations = map[string]string{
		v1alpha1.AnnotationConfig: "organization: acme", v1alpha1.AnnotationBusy: "true",
	}
	newer.Annotations = map[string]string{v1alpha1.AnnotationConfig: "{organization: acme, ofALaterRelease: true}"}
	step := &batchv1.Job{ObjectMeta: boundPod("ci-0-step-0a1b", ofJob).ObjectMeta}
	stepPod, arcs := boundPod(step.Name+"-x7k2p", nil), boundPod("arc-0", map[string]string{"actions-runner": ""})
	stepPod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: step.Name, Controller: new(true)}}
	arcs.Finalizers = []string{arcpod.FinalizerPod}
	live := fake.NewClientBuilder().WithObjects(runner, newer, step, stepPod, arcs, boundPod("ci-0-workflow", ofJob),
		boundPod("database-0", nil), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}).Build()
	return &Guard{
		Jobs:         &view.View{},
		Client:       fake.NewClientBuilder().WithObjects(runner, newer).Build(),
		Installation: runnerpod.Installation{Mark: "mark"}, WaitLimit: time.Hour, Drained: cache.NewExpiring(),
		Witness: podlog.NewWitness(podlog.Reader{Pods: &corev1fake.FakeCoreV1{Fake: &clienttesting.Fake{}}}, pause.Waits{}),
		Live: interceptor.NewClient(live, interceptor.Funcs{Get: func(
			ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption,
		) error {
			if slices.Contains(names, key.Name) {
				return context.DeadlineExceeded
			}
			return c.Get(ctx, key, object)
		}}),
	}
}

func evictionOf(pod string) admission.Request {
	return admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Namespace: "team", Name: pod, Object: runtime.RawExtension{Raw: []byte("{}")},
	}}
}

func TestNoPodIsEvictedForWantOfARead(t *testing.T) {
	for about, c := range map[string]struct{ pod, unreadable string }{
		"a runner":        {"ci-0", "ci-0"},
		"a job's pod":     {"ci-0-workflow", "ci-0-workflow"},
		"its runner":      {"ci-0-workflow", "ci-0"},
		"a step's Job":    {"ci-0-step-0a1b-x7k2p", "ci-0-step-0a1b"},
		"one of ARC's":    {"arc-0", "arc-0"},
		"a pod's config":  {"newer-0", ""},
		"a runner's node": {"ci-0", "node"},
	} {
		response := guardThatCannotRead(c.unreadable).Handle(t.Context(), evictionOf(c.pod))
		assert.EqualValues(t, http.StatusTooManyRequests, response.Result.Code, about)
	}
	assert.True(t, guardThatCannotRead("ci-0").Handle(t.Context(), evictionOf("database-0")).Allowed)
}

func TestWhereItDoesNotServeTheGuardHoldsOnlyItsOwnJobs(t *testing.T) {
	guard := guardThatCannotRead("database-0")
	for pod, isAllowed := range map[string]bool{
		"ci-0": false, "ci-0-workflow": false, "ci-0-step-0a1b-x7k2p": false, "arc-0": true, "database-0": true,
	} {
		assert.Equal(t, isAllowed, guard.HandleUnserved(t.Context(), evictionOf(pod)).Allowed, pod)
	}
}
