package scenarios

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// caches are the fields of a RunnerSet with these claim templates.
func caches(whenScaled, whenDeleted string, names ...string) string {
	var templates []string
	for _, name := range names {
		templates = append(templates, "{metadata: {name: "+name+"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	}
	return fmt.Sprintf("volumeClaimTemplates: [%s], persistentVolumeClaimRetentionPolicy: {whenScaled: %s, whenDeleted: %s}",
		strings.Join(templates, ", "), whenScaled, whenDeleted)
}

// claims are those that are not being deleted.
func (tm *team) claims() map[string]types.UID {
	var list corev1.PersistentVolumeClaimList
	tm.list(&list)
	claims := map[string]types.UID{}
	for _, claim := range list.Items {
		if claim.DeletionTimestamp == nil {
			claims[claim.Name] = claim.UID
		}
	}
	return claims
}

// recreate applies fields for which the StatefulSet must be made anew, and waits until it has been.
func (p *pool) recreate(spec string) {
	p.tm.Helper()
	old := get[appsv1.StatefulSet](p.tm, p.name).UID
	p.spec = spec
	p.apply()
	p.tm.untilTrue("there is a new StatefulSet", func() bool { return get[appsv1.StatefulSet](p.tm, p.name).UID != old })
	p.untilSettled()
}

func TestCachesOutliveEditsAndGoWithTheirRunnerSet(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 3, spec: caches("Retain", "Delete", "modules")})
	before := tm.claims()
	require.Len(t, before, 3)
	p.scale(2) // The third claim has no pod from here on.
	untilEqual(tm, "pods", 2, func() int { return len(tm.pods()) })

	p.recreate(caches("Delete", "Delete", "modules", "tools"))
	require.Subset(t, tm.claims(), before)
	require.Len(t, tm.claims(), 5)

	before = tm.claims()
	// This time the operator dies between the old StatefulSet and the new one.
	tm.kubectl("patch", "statefulset", "ci", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	p.spec += ", serviceName: other"
	p.apply()
	tm.untilTrue("the old one is deleted", func() bool {
		set := get[appsv1.StatefulSet](tm, "ci")
		return set.DeletionTimestamp != nil && len(set.Finalizers) == 1
	})
	tm.Replicas[0].Kill()
	tm.kubectl("patch", "statefulset", "ci", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	tm.startReplica()
	p.untilSettled()
	require.Equal(t, before, tm.claims(), "the drain is no scale-down")

	p.scale(1)
	maps.DeleteFunc(before, func(name string, _ types.UID) bool { return strings.HasSuffix(name, "-1") })
	untilEqual(tm, "claims after scaling", before, tm.claims)
	p.delete()
	tm.untilEmpty()
}

func TestWhenDeletedAppliesInTheMiddleOfAnEdit(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	// Each is deleted while it drains for an edit that also turns its policy round.
	kept := tm.add(pool{name: "kept", replicas: 2, spec: caches("Retain", "Delete", "cache")})
	gone := tm.add(pool{name: "gone", replicas: 2, spec: caches("Retain", "Retain", "cache")})
	var jobs []int64
	for p, whenDeleted := range map[*pool]string{kept: "Retain", gone: "Delete"} {
		p.untilSettled()
		p.scale(1)
		p.untilSettled()
		jobs = append(jobs, tm.hold(p.name+"-0"))
		p.spec = caches("Retain", whenDeleted, "cache") + ", serviceName: other"
		p.apply()
		p.untilReason(v1alpha1.ReasonRecreating)
	}
	want := tm.claims()
	maps.DeleteFunc(want, func(name string, _ types.UID) bool { return strings.Contains(name, "gone") })
	require.Len(t, want, 2)

	tm.kubectl("patch", "statefulset", "gone", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	tm.Replicas[0].Kill()
	kept.delete()
	gone.delete()
	tm.startReplica()
	tm.finish(jobs...)
	tm.untilTrue("only the test holds its StatefulSet", func() bool {
		set := get[appsv1.StatefulSet](tm, "gone")
		return set.DeletionTimestamp != nil && len(set.Finalizers) == 1
	})
	assert.Contains(t, tm.claims(), "cache-gone-0", "a claim that went before its StatefulSet could be made again")
	tm.kubectl("get", "runnerset", "gone")
	tm.kubectl("patch", "statefulset", "gone", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	untilEqual(tm, "what is left", "", func() string { return tm.kubectl("get", "runnersets,statefulsets,pods", "-o=name") })
	untilEqual(tm, "claims", want, tm.claims)
	for name := range want {
		assert.Empty(t, get[corev1.PersistentVolumeClaim](tm, name).OwnerReferences, "nothing is left for the garbage collector")
	}
}
