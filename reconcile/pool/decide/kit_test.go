package decide_test

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	// defaults are those of the operator's flags.
	defaults = sync.OnceValue(func() (options operator.Options) {
		options.AddFlags(pflag.NewFlagSet("", pflag.PanicOnError))
		return options
	})
)

func newConfig() *decide.Config {
	return &decide.Config{
		RunnerConfig: &v1alpha1.RunnerConfig{Organization: "acme"}, Registrar: decide.Registrar{CanRegister: true, DependsOnFlavor: true}, Room: 1500,
	}
}

// newSnapshot is a pool without pods, for which nothing is wrong.
func newSnapshot(desired int, config *decide.Config) decide.Snapshot {
	return decide.Snapshot{
		Settings:  defaults().Pool,
		Group:     poolkey.Group{Namespace: "team", Kind: v1alpha1.KindStatefulSet, Name: "ci"},
		Namespace: policy.Namespace{OptedIn: true},
		Owner:     decide.Owner{Exists: true, Desired: desired, Hash: "first"},
		Template:  decide.Pod{Object: &corev1.Pod{}, Config: config},
		Configs:   []*decide.Config{config},
	}
}

// The functions below take a pod through its life, as the cluster does.

func gatedPod(slot int, uid types.UID) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("ci-", slot), UID: uid, ResourceVersion: "1",
			Labels: map[string]string{v1alpha1.LabelInstallation: "mark"},
		},
		Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}},
	}
}

func ungate(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil }

func bind(pod *corev1.Pod, now time.Time) {
	pod.Spec.SchedulingGates, pod.Spec.NodeName = nil, "node"
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)},
		{Type: corev1.PodReady, Status: corev1.ConditionTrue},
	}
}

func setRunner(pod *corev1.Pod, state corev1.ContainerState) {
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: v1alpha1.ContainerRunner, Image: "summerwind/actions-runner", State: state},
	}
}

func waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "as the kubelet says"}}
}

func running(since time.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(since)}}
}

// mark writes a pod's annotations, as the API server would.
func mark(pod *corev1.Pod, changes runnerpod.Changes) {
	for key, value := range changes {
		if delete(pod.Annotations, key); value != "" {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
	pod.ResourceVersion += "+"
}

func exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error"}}
}

func annotate(pod *corev1.Pod, key string) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "true")
}

// bench is one pool, which a test steps by hand.
type bench struct {
	decide.Snapshot
	config *decide.Config
	memory *decide.Memory
	now    time.Time
	made   int

	// These are what the world answers. Every other action succeeds.
	retirement, answer, ungate decide.Result
	refusal                    condition.State
	trial                      decide.Trial
	jobStartedAt               time.Time
	limits                     *limits

	decide.Actions
	decide.Outcome
}

// newBench takes one letter for each slot; see pod.
func newBench(desired int, letters string) *bench {
	config := newConfig()
	b := &bench{
		Snapshot: newSnapshot(desired, config), config: config, memory: decide.NewMemory(epoch), now: epoch,
		retirement: decide.Retired, ungate: decide.Ungated,
	}
	for slot, letter := range letters {
		b.Snapshot.Pods = append(b.Snapshot.Pods, b.newPod(slot, letter))
	}
	return b
}

// newPod is Gated, Unbound, unable to Pull, Starting, Offline, Idle or Busy. Lower case is outdated.
func (b *bench) newPod(slot int, letter rune) decide.Pod {
	b.made++
	pod := decide.Pod{
		Pod: plan.Pod{Slot: slot, Outdated: letter >= 'a'}, Object: gatedPod(slot, types.UID(fmt.Sprint(b.made))),
		Config: b.config, Sighting: decide.Sighting{At: b.now},
	}
	letter &^= 'a' - 'A'
	switch letter {
	case 'G':
	case 'U':
		ungate(pod.Object)
	case 'P':
		bind(pod.Object, b.now)
		setRunner(pod.Object, waiting("ImagePullBackOff"))
	default:
		bind(pod.Object, b.now)
		setRunner(pod.Object, running(b.now))
		runnerpod.Marks{}.SetOn(pod.Object)
		pod.Sighting.Listed, pod.Sighting.Online, pod.Sighting.Busy = letter != 'S', letter == 'I' ||
			letter == 'B', letter == 'B'
	}
	return pod
}

// at is the snapshot's pod in a slot.
func (b *bench) at(slot int) *decide.Pod { return &b.Snapshot.Pods[slot] }

// end has a slot's runner exit, and puts a gated pod in its place. It returns the ended pod.
func (b *bench) end(slot int, code int32) *decide.Pod {
	pod := *b.at(slot)
	pod.Object = pod.Object.DeepCopy()
	bind(pod.Object, b.now)
	setRunner(pod.Object, exited(code))
	pod.Sighting = decide.Sighting{At: b.now}
	*b.at(slot), b.Ended = b.newPod(slot, 'G'), append(b.Ended, pod)
	return &b.Ended[len(b.Ended)-1]
}

// after lets time pass, with a fresh list at its end, and then steps.
func (b *bench) after(wait time.Duration) *bench {
	b.now = b.now.Add(wait)
	for _, pods := range [][]decide.Pod{b.Snapshot.Pods, b.Ended} {
		for i := range pods {
			if b.config.ListFailures == 0 && !pods[i].Sighting.At.IsZero() {
				pods[i].Sighting.At = b.now
			}
		}
	}
	return b.step()
}

func (b *bench) step() *bench {
	decision := decide.Step(b.memory, &b.Snapshot, b.now)
	decision.Choose(b.limits.allowance(decision.Bid))
	for _, action := range []struct {
		pods   []*decide.Pod
		result decide.Result
	}{
		{decision.Ungate, b.ungate}, {decision.Discard, decide.Discarded},
		{decision.Mute, decide.Muted}, {decision.Abandon, decide.Abandoned}, {decision.Retire, b.retirement},
	} {
		for _, pod := range action.pods {
			if pod.Result != decide.Abandoned || action.result == decide.Retired {
				pod.Result, pod.Refusal = action.result, b.refusal
			}
		}
	}
	for _, pod := range decision.Mark {
		mark(pod.Object, pod.Changes)
	}
	for _, pod := range decision.Mute {
		annotate(pod.Object, v1alpha1.AnnotationMuted)
		b.at(pod.Slot).Sighting.HasCustomLabels = false
	}
	for _, pod := range decision.Time {
		pod.JobStartedAt = b.jobStartedAt
	}
	for _, pod := range decision.Question {
		pod.Result = b.answer
	}
	b.Actions, b.Outcome = decision.Actions, decision.Conclude(b.trial)
	b.Ended = slices.DeleteFunc(b.Ended, func(pod decide.Pod) bool { return !slices.Contains(b.Unjudged, pod.Object) })
	return b
}

// actions writes the last step as one character for each slot: + ungate, x discard, m mute, - retire, ! abandon.
func (b *bench) actions() string {
	text := slices.Repeat([]byte("."), len(b.Snapshot.Pods))
	for i, pods := range [][]*decide.Pod{b.Ungate, b.Discard, b.Mute, b.Retire, b.Abandon} {
		for _, pod := range pods {
			text[pod.Slot] = "+xm-!"[i]
		}
	}
	return string(text)
}
