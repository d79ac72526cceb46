package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
)

func (tm *team) relabel(value string) {
	tm.Helper()
	tm.patchNamespace(fmt.Sprintf(`{"labels":{%q:%q}}`, v1alpha1.LabelOptIn, value))
}

// finalizers counts Paddock's, on every kind.
func (tm *team) finalizers() int {
	count := 0
	for _, object := range tm.all(runnerSet, replicaSet, runnerKind, "Pod") {
		count += strings.Count(fmt.Sprint(object.GetFinalizers()), "actions.summerwind.dev/")
	}
	return count
}

func TestARelabelledNamespaceIsDrainedAndLetGo(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	pools := []*pool{tm.add(pool{name: "set", replicas: 1, config: oldHooks}), tm.add(pool{kind: deployment, name: "deploy", replicas: 1})}
	plain := tm.add(pool{kind: statefulSet, name: "plain", replicas: 1})
	tm.create(runnerManifest())
	tm.untilOnline("", 4)
	jobs := []int64{tm.holdJob("set-0", withEverything), tm.hold(pools[1].podNames()[0]), tm.hold("one")}
	held := tm.finalizers()

	tm.relabel("disabled")
	for _, p := range append(pools, plain) {
		assert.Contains(t, p.untilReason(v1alpha1.ReasonNotOptedIn), `"disabled"`)
	}
	tm.untilRunner("one", "Running true NotOptedIn")
	tm.restart()
	tm.afterPasses()
	assert.Equal(t, held, tm.finalizers(), "they stay while the jobs run")

	tm.finish(jobs...)
	untilEqual(tm, "finalizers", 0, tm.finalizers)
	untilEqual(tm, "job pods and accounts", "serviceaccount/default\n", func() string {
		return tm.kubectl("get", "serviceaccounts,roles,rolebindings,jobs", "-o=name") + tm.kubectl("get", "pods", "-l", v1alpha1.LabelRunnerPod, "-o=name")
	})
	for _, p := range pools {
		untilEqual(tm, p.name+"'s runners", 0, func() int32 { return p.status().Replicas })
	}
	tm.kubectl("delete", "namespace", tm.namespace, "--wait=false")
	tm.untilTrue("the namespace is gone", func() bool {
		return apierrors.IsNotFound(tm.Client.Get(tm.ctx, client.ObjectKey{Name: tm.namespace}, &corev1.Namespace{}))
	})
}

func TestAMovedNamespaceIsLeftToItsNewInstallation(t *testing.T) {
	onCluster(t)
	first, second := start(t, values(provideAccount)), start(t, values(provideAccount, trustEachOther))
	p := first.up(pool{replicas: 2, config: kubernetesMode})
	account, job := get[corev1.ServiceAccount](first, v1alpha1.ProvidedServiceAccount), first.hold("ci-0")

	first.relabel(second.OptIn)
	second.untilOnline("", 1)
	first.finish(job)
	second.untilOnline("", 2)
	p.untilReason(v1alpha1.ReasonRunnersOnline)
	first.untilTrue("the account has changed hands", func() bool {
		return get[corev1.ServiceAccount](first, account.Name).Labels[v1alpha1.LabelInstallation] != account.Labels[v1alpha1.LabelInstallation]
	})
	assert.Equal(t, account.UID, get[corev1.ServiceAccount](first, account.Name).UID, "the tokens of running pods stay good")

	untilEqual(first, "available runners", 2, func() int32 { return p.status().AvailableReplicas })
	before := get[v1alpha1.RunnerSet](first, "ci")
	first.restart()
	second.afterPasses()
	assert.Equal(t, before.ResourceVersion, get[v1alpha1.RunnerSet](first, "ci").ResourceVersion)
	assert.Contains(t, before.Finalizers, v1alpha1.FinalizerDrain)
}

func TestObjectsWithoutAMarkAreLetGoToo(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		// The first release wrote no mark. Of one pool its record tells, and of the other nothing does.
		told, untold := tm.up(pool{kind: replicaSet, name: "told", replicas: 1}), tm.up(pool{name: "untold", replicas: 1})
		record := func(kind, name string) string {
			return get[corev1.ConfigMap](tm, record.Name(poolkey.Group{Kind: kind, Name: name})).Name
		}
		record(replicaSet, "told")
		lost, job := record(statefulSet, "untold"), tm.hold("untold-0")
		tm.Replicas[0].Kill()
		for _, object := range tm.all(runnerSet, replicaSet, runnerKind) {
			tm.annotate(object.GetKind(), object.GetName(), v1alpha1.AnnotationServedBy, "")
		}
		tm.remove("ConfigMap", lost)
		tm.relabel("disabled")
		untold.delete()

		tm.startReplica()
		told.untilReason(v1alpha1.ReasonNotOptedIn)
		untilEqual(tm, "finalizers", 1, tm.finalizers)
		tm.afterPasses()
		tm.finish(job)
		untilEqual(tm, "finalizers", 0, tm.finalizers)
	})
}
