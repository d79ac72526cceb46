package scaleset

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// member stands for the pods whose runners have joined one set, and have not ended.
type member struct {
	address Address
	// host and setID are zero where a pod does not say. Earlier releases wrote no id.
	host  string
	setID int64
	// busyPods counts those whose job has lasted.
	busyPods int32
}

func memberOf(pod *corev1.Pod, config *v1alpha1.RunnerConfig) member {
	id, _ := strconv.ParseInt(pod.Annotations[v1alpha1.AnnotationScaleSetID], 10, 64)
	return member{address: AddressOf(config), host: runnerpod.Host(pod), setID: id}
}

func (m member) isIn(lock Lock) bool {
	isAt := func(address Address) bool {
		return m.setID == lock.ID && m.address.Scope == address.Scope || m.setID == 0 && m.address == address
	}
	return (m.host == "" || m.host == lock.Host) && (isAt(lock.Address) || slices.ContainsFunc(lock.Earlier, isAt))
}

// roll gathers the members among pods. It parses each config once.
type roll struct {
	configs map[string]*v1alpha1.RunnerConfig
	// busyPods has each member, without that count.
	busyPods map[member]int32
}

func (r roll) add(pod *corev1.Pod) {
	if runnerpod.IsGated(&pod.Spec) || runnerpod.HasEnded(pod) {
		return
	}
	text := pod.Annotations[v1alpha1.AnnotationConfig]
	if _, isParsed := r.configs[text]; !isParsed {
		r.configs[text] = runnerpod.Config(pod.Annotations)
	}
	if config := r.configs[text]; config != nil && config.InScaleSet() {
		var jobs int32
		if runnerpod.IsMarkedBusy(pod) {
			jobs = 1
		}
		r.busyPods[memberOf(pod, config)] += jobs
	}
}

// listMembers reads a namespace's runner pods, in pages of that size unless it is zero, as the cache needs it.
func listMembers(ctx context.Context, from client.Reader, namespace string, pageSize int64) ([]member, error) {
	r := roll{map[string]*v1alpha1.RunnerConfig{}, map[member]int32{}}
	for next, isLast := "", false; !isLast; {
		var pods corev1.PodList
		err := from.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelRunner: "true"},
			client.Limit(pageSize), client.Continue(next), client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		for i := range pods.Items {
			r.add(&pods.Items[i])
		}
		next, isLast = pods.Continue, pageSize == 0 || pods.Continue == ""
	}
	var members []member
	for m, jobs := range r.busyPods {
		m.busyPods = jobs
		members = append(members, m)
	}
	return members, nil
}
