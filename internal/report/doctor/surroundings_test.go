package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
)

func TestAnInstallationThatNoReplicaLeadsIsNotCalledSound(t *testing.T) {
	const named, elected = "--leader-election-id=lead", "--leader-election-id=lead, --enable-leader-election=true"
	renewed := func(ago time.Duration) string {
		return fmt.Sprintf("apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: home, name: lead}, spec: {renewTime: %q}",
			time.Now().Add(-ago).UTC().Format(metav1.RFC3339Micro))
	}
	for about, c := range map[string]struct {
		objects []string
		says    string
	}{
		"a leader":         {[]string{operatorWith(elected), renewed(20 * time.Second)}, `^$`},
		"no election":      {[]string{operatorWith(named), renewed(time.Hour)}, `^$`},
		"a lapsed lease":   {[]string{operatorWith(elected), renewed(20 * time.Minute)}, `^FAIL .*home/lead for 20m.* kubectl -n home get pods`},
		"no lease, as yet": {[]string{operatorWith(elected)}, `^FAIL no replica has taken Lease home/lead`},
	} {
		cluster := clusterOf(t, append(c.objects, webhooks(current), teamWith("team", "acme"))...)
		for _, results := range [][]Result{Examine(t.Context(), cluster, "team"), ExamineAll(t.Context(), cluster)} {
			var said string
			for _, r := range results {
				if r.Check == "leader" {
					said += fmt.Sprintln(r.Verdict, r.Detail, r.Fix)
				}
			}
			assert.Regexp(t, c.says, said, about)
		}
	}
}

func TestVolumesThatWereMadeByHandNeedNoStorageClass(t *testing.T) {
	volumeOf := func(class string) string {
		return "apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: '" + class + "'}"
	}
	for _, c := range []struct {
		class   *string
		volumes string
		want    Verdict
	}{
		{new("manual"), "manual", OK}, {new("manual"), "other", Fail}, {nil, "", OK}, {nil, "other", Fail},
	} {
		pool := poolIn(t, kinds.Named("RunnerSet"), condition.New(v1alpha1.ReasonRunnersOnline, "they are"))
		pool.Adapter.Claims = []corev1.PersistentVolumeClaim{{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: c.class}}}
		p := poolExamination{examination: examinationOf(t, nil, volumeOf(c.volumes)), Pool: pool, pod: pool.Pod}
		p.volumes = &volumeClasses{}
		assert.Equal(t, c.want, p.checkStorage(t.Context()).Verdict, c)
	}
}
