package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

func inTeam(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}
}

func runnerSet(name string) *v1alpha1.RunnerSet {
	return &v1alpha1.RunnerSet{ObjectMeta: inTeam(name), Spec: v1alpha1.RunnerSetSpec{RunnerConfig: v1alpha1.RunnerConfig{Organization: "acme"}}}
}

func recordFor(object client.Object, stored record.Record) *corev1.ConfigMap {
	return record.Format.New(client.ObjectKey{Namespace: "team", Name: record.Name(kinds.Of(object).Group())}, "mark", stored)
}

func poolsAmong(t *testing.T, objects ...client.Object) []Pool {
	t.Helper()
	known, builder := runtime.NewScheme(), runtime.NewSchemeBuilder(scheme.AddToScheme, v1alpha1.AddToScheme, githubv1alpha1.AddToScheme)
	require.NoError(t, builder.AddToScheme(known))
	pools, err := Read(t.Context(), fake.NewClientBuilder().WithScheme(known).WithObjects(objects...).Build(), "team")
	require.NoError(t, err)
	return pools
}

func TestAPoolHasTheLabelsThatTheOperatorGivesItsRunners(t *testing.T) {
	set := runnerSet("ci")
	pools := poolsAmong(t, set, recordFor(set, record.Record{
		CommonLabels: []string{"common"}, NodeSelector: map[string]string{corev1.LabelArchStable: "arm64"},
	}))
	assert.Equal(t, []string{"arm64", "common", "linux", "self-hosted"}, pools[0].Describe().Labels)
}

func TestOnlyWhatAUserWroteIsAPool(t *testing.T) {
	set := runnerSet("ci")
	condition.Set(&set.Status.Conditions, 0, condition.New(v1alpha1.ReasonRunnersOnline, "by its status"))
	child := podtemplate.StatefulSet(set, podtemplate.Defaults{})
	child.UID = "child"
	second, eleventh, bare := podtemplate.StatefulSetPod(child, 2), podtemplate.StatefulSetPod(child, 10), podtemplate.StatefulSetPod(child, 0)
	second.UID, eleventh.UID = "second", "eleventh"
	bare.Name, bare.UID, bare.OwnerReferences = "bare", "bare", nil
	arcs := &githubv1alpha1.AutoscalingRunnerSet{ObjectMeta: inTeam("arcs")}
	arcs.Finalizers = []string{githubv1alpha1.FinalizerARC}

	pools := poolsAmong(t, set, child, second, eleventh, bare, arcs,
		recordFor(set, record.Record{State: condition.New(v1alpha1.ReasonStarting, "older"), Runners: map[types.UID]record.RunnerState{"second": record.StateBusy}}),
		recordFor(bare, record.Record{State: condition.New(v1alpha1.ReasonStarting, "by its record")}))
	require.Len(t, pools, 2)
	assert.Equal(t, []string{"pod/bare", "by its record"}, []string{pools[0].Reference(), pools[0].Message})
	assert.Equal(t, []string{"runnerset/ci", "by its status"}, []string{pools[1].Reference(), pools[1].Message})
	require.Len(t, pools[1].Runners, 2)
	assert.Equal(t, []string{"ci-2", "ci-10"}, []string{pools[1].Runners[0].Pod, pools[1].Runners[1].Pod})
	assert.Equal(t, []int{1, 1}, []int{pools[1].Count(record.StateBusy), pools[1].Count(record.StateParked)})
}
