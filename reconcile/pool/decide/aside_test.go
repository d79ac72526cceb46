package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

const volumeConflict = "0/2 nodes are available: 2 node(s) had volume node affinity conflict."

func unschedulable(pod *corev1.Pod, since time.Time, message string) {
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message, LastTransitionTime: metav1.NewTime(since),
	}}
}

// withCaches makes it a RunnerSet's pool that has a claim in each slot.
func (b *bench) withCaches() *bench {
	b.Owner.CanAddSlots, b.Owner.Claims = true, []string{"cache"}
	return b
}

func TestOneBadSlotStopsNoPool(t *testing.T) {
	for about, c := range map[string]struct {
		pod, says string
		trouble   func(*bench)
	}{
		"its volume is lost": {"U", "affinity conflict.*delete .*pvc/cache-ci-0 pod/ci-0$", func(b *bench) {
			unschedulable(b.at(0).Object, b.now, volumeConflict)
			b.after(patience)
		}},
		"its claim is going": {"U", "being deleted", func(b *bench) {
			unschedulable(b.at(0).Object, b.now, `persistentvolumeclaim "cache-ci-0" is being deleted`)
			b.after(patience)
		}},
		"its volume never mounts": {"S", "slow to start.*pvc/cache-ci-0", func(b *bench) {
			setRunner(b.at(0).Object, waiting("ContainerCreating"))
			b.after(deadline)
		}},
		"its node pulls no image":    {"P", "cannot start: as the kubelet says$", func(b *bench) { b.after(patience) }},
		"its node refuses every pod": {"S", "OutOfpods", func(b *bench) { b.refuse(0).refuse(0).refuse(0).step() }},
		"its cache crashes the agent": {"S", "code 1.*pvc/cache-ci-0", func(b *bench) {
			for range 3 {
				b.end(0, 1)
			}
			b.step().after(defaults().Pool.Backoff.Base)
		}},
		"its last pod never goes": {"I", "slow to go", func(b *bench) {
			b.at(0).Object.DeletionTimestamp = new(metav1.NewTime(b.now))
			b.after(2 * patience)
		}},
		"its pod can have no config": {"G", "lost its annotation", func(b *bench) {
			b.ungate, b.refusal = decide.NotIssued, condition.New(v1alpha1.ReasonPodRefused, "lost its annotation")
			b.step().ungate, b.refusal = decide.Ungated, condition.State{}
			b.after(patience)
		}},
	} {
		b := newBench(1, c.pod+"G").withCaches()
		c.trouble(b)
		assert.Equal(t, ".+", b.actions(), about)
		assert.Equal(t, 2, b.Size, about)

		*b.at(1) = b.newPod(1, 'B')
		b.step().after(time.Minute)
		assert.Equal(t, v1alpha1.ReasonSlotSetAside, b.State.Reason, "%s: %s", about, b.State.Message)
		assert.Regexp(t, c.says, b.State.Message, about)
	}
}

func TestALostVolumeIsPassedOverAndNamedUntilItsSlotWorks(t *testing.T) {
	b := newBench(1, "UG").withCaches()
	unschedulable(b.at(0).Object, b.now, volumeConflict)
	b.after(patience).Owner.Desired = 0
	assert.Equal(t, "xx", b.step().actions())
	*b.at(0), *b.at(1) = b.newPod(0, 'G'), b.newPod(1, 'G')
	assert.Contains(t, b.step().State.Message, "pvc/cache-ci-0")
	b.Owner.Desired = 1
	assert.Equal(t, ".+", b.step().actions(), "the next job does not wait for it")

	*b.at(1) = b.newPod(1, 'G')
	assert.Equal(t, "+.", b.after(deadline).actions(), "it is tried again")
	*b.at(0) = b.newPod(0, 'B')
	assert.Equal(t, v1alpha1.ReasonRunnersOnline, b.step().State.Reason)
}

func TestWhatIsWrongWithEverySlotCostsFewPods(t *testing.T) {
	for about, c := range map[string]struct {
		pod     rune
		message string
		reason  v1alpha1.Reason
		pods    int
	}{
		"no node has room":        {'U', "0/2 nodes are available: 2 Insufficient cpu.", v1alpha1.ReasonUnschedulable, 2},
		"no volume can be made":   {'U', "pod has unbound immediate PersistentVolumeClaims", v1alpha1.ReasonUnschedulable, 2},
		"the image is missing":    {'P', "", v1alpha1.ReasonImagePullFailed, 3},
		"a shared volume is lost": {'U', volumeConflict, v1alpha1.ReasonUnschedulable, 18},
	} {
		b := newBench(2, "").withCaches()
		for range 30 {
			for slot := len(b.step().Snapshot.Pods); slot < b.Size; slot++ {
				if b.Snapshot.Pods = append(b.Snapshot.Pods, b.newPod(slot, c.pod)); c.message != "" {
					unschedulable(b.at(slot).Object, b.now, c.message)
				}
			}
			b.after(patience)
		}
		assert.Equal(t, []any{c.reason, c.pods}, []any{b.State.Reason, b.Size}, about)
	}
}

func TestAPlainStatefulSetIsOnlyToldOfItsLostVolume(t *testing.T) {
	b := newBench(1, "U").withCaches()
	b.Owner.CanAddSlots = false
	unschedulable(b.at(0).Object, b.now, volumeConflict)
	assert.Equal(t, []any{v1alpha1.ReasonUnschedulable, 1}, []any{b.after(patience).State.Reason, b.Size})
	assert.Contains(t, b.State.Message, "pvc/cache-ci-0")
}

func TestOnePodsTroubleIsNoEvidenceAgainstAPoolThatWorks(t *testing.T) {
	for pods, want := range map[string]v1alpha1.Reason{
		"IP": v1alpha1.ReasonSlotSetAside, "IPP": v1alpha1.ReasonImagePullFailed, "BPP": v1alpha1.ReasonSlotSetAside,
		"P": v1alpha1.ReasonImagePullFailed,
	} {
		b := newBench(len(pods), pods)
		b.Owner.CanAddSlots, b.Owner.WasReady = true, true
		assert.Equal(t, want, b.step().State.Reason, pods)
	}
	b := newBench(2, "SB").step()
	assert.Equal(t, "-.", b.after(deadline).actions())
	assert.False(t, b.IsBackingOff, "one runner has hung")
}

func TestASlotThatIsSetAsideGivesItsPlaceUnderTheCapToTheNext(t *testing.T) {
	b := newBench(1, "UG").withCaches().limit(&limits{turns: 1})
	unschedulable(b.at(0).Object, b.now, volumeConflict)
	assert.Equal(t, "x.", b.after(patience).actions())
	*b.at(0), b.limits.start = b.newPod(0, 'G'), 1
	assert.Equal(t, ".+", b.step().actions())
}

func TestAPoolWithoutNodesIsOwedNoRoomUntilItsNextTry(t *testing.T) {
	l := &limits{}
	b := newBench(1, "U").limit(l)
	unschedulable(b.at(0).Object, b.now, "Insufficient cpu")
	bidAfter := func(wait time.Duration) []any { b.after(wait); return []any{l.bid.Stuck, l.bid.CannotStart} }
	assert.Equal(t, []any{0, false}, bidAfter(2*time.Minute-1), "a node may be on its way")
	assert.Equal(t, []any{1, true}, bidAfter(1))
	*b.at(0) = b.newPod(0, 'G')
	assert.Equal(t, []any{0, true}, bidAfter(deadline-1))
	assert.Equal(t, []any{0, false}, bidAfter(1))
}

func TestAQuotaOnSecretsStallsOnlyAPoolThatHoldsNone(t *testing.T) {
	for pods, want := range map[string]v1alpha1.Reason{"GU": v1alpha1.ReasonQuotaExceeded, "GI": v1alpha1.ReasonSecretRefused} {
		b := newBench(2, pods)
		b.ungate, b.refusal = decide.NotIssued, condition.New(v1alpha1.ReasonQuotaExceeded, "secrets")
		assert.Equal(t, want, b.step().State.Reason, pods)
	}
}
