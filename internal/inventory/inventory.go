// Package inventory reads a cluster's pools as a user sees them, with nothing but the user's own access.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/pool"
)

// Pool is an object that a user wrote to get runners. The JSON form is the output of "paddock status -o json".
type Pool struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Scope     string `json:"scope"`
	Desired   int32  `json:"desired"`
	condition.State
	Created time.Time `json:"created"`
	Runners []Runner  `json:"runners"`
	// Warning tells of trouble that is yet to come.
	Warning string `json:"warning,omitempty"`

	Object client.Object `json:"-"`
	// Pod is the first that the object yields, and Config that pod's. The latter is nil if it cannot be read.
	Pod    *corev1.Pod            `json:"-"`
	Config *v1alpha1.RunnerConfig `json:"-"`
	Record pool.Record            `json:"-"`
}

// Runner is one of a pool's pods.
type Runner struct {
	Pod     string           `json:"pod"`
	State   pool.RunnerState `json:"state"`
	Node    string           `json:"node,omitempty"`
	Job     string           `json:"job,omitempty"`
	Created time.Time        `json:"created"`
}

// Reference is the pool's name as kubectl takes it.
func (p Pool) Reference() string { return strings.ToLower(p.Kind) + "/" + p.Name }

// Identity names the pool as its history does.
func (p Pool) Identity() history.Pool {
	if p.Kind == v1alpha1.KindPod {
		return history.Pool{Namespace: p.Namespace, Kind: p.Kind}
	}
	return history.Pool{Namespace: p.Namespace, Kind: p.Kind, Name: p.Name}
}

// Describe says what jobs the pool's runners can take. The pool must have a Config.
func (p Pool) Describe() placement.Runners {
	return placement.Describe(p.Config, &p.Pod.Spec, p.Record.CommonLabels)
}

// Count is the number of runners in a state.
func (p Pool) Count(state pool.RunnerState) (n int) {
	for _, runner := range p.Runners {
		if runner.State == state {
			n++
		}
	}
	return n
}

// Read lists the pools of a namespace, or of all if it is empty.
func Read(ctx context.Context, cluster client.Reader, namespace string) ([]Pool, error) {
	return Reader{Cluster: cluster}.Read(ctx, namespace)
}

// Reader is Read with choices.
type Reader struct {
	Cluster client.Reader
	// WithoutRunners leaves out the pods and Runners of sets, which may be thousands. Pool.Runners then means nothing.
	WithoutRunners bool
	// WithoutScaleSets leaves the AutoscalingRunnerSets alone.
	WithoutScaleSets bool
}

// selector leaves out the members of sets, if they are not wanted.
func (r Reader) selector(required labels.Set) client.ListOption {
	selector := labels.SelectorFromSet(required)
	for _, key := range []string{v1alpha1.LabelRunnerSet, v1alpha1.LabelReplicaSet, githubv1alpha1.LabelSetName} {
		if absent, err := labels.NewRequirement(key, selection.DoesNotExist, nil); r.WithoutRunners && err == nil {
			selector = selector.Add(*absent)
		}
	}
	return client.MatchingLabelsSelector{Selector: selector}
}

// Read lists the pools of a namespace, or of all if it is empty.
func (r Reader) Read(ctx context.Context, namespace string) ([]Pool, error) {
	var (
		pods   corev1.PodList
		stored corev1.ConfigMapList
	)
	in := client.InNamespace(namespace)
	if err := r.Cluster.List(ctx, &pods, in, r.selector(labels.Set{v1alpha1.LabelRunner: "true"})); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	if err := r.Cluster.List(ctx, &stored, in,
		client.MatchingLabels{v1alpha1.LabelState: pool.RecordLabelValue}); err != nil {
		return nil, fmt.Errorf("list the pools' records: %w", err)
	}
	records := map[types.NamespacedName]pool.Record{}
	for i := range stored.Items {
		records[client.ObjectKeyFromObject(&stored.Items[i])] = pool.ReadRecord(&stored.Items[i])
	}
	recordOf := func(key runnerpod.Pool) pool.Record {
		return records[types.NamespacedName{Namespace: key.Namespace, Name: pool.RecordName(key)}]
	}
	objects, err := r.listOwners(ctx, in)
	if err != nil {
		return nil, err
	}
	runners := map[types.UID][]Runner{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		objects[pod.UID] = pod
		record, top := recordOf(runnerpod.PoolOf(pod)), topOwner(objects, pod).GetUID()
		runners[top] = append(runners[top], Runner{
			Pod: pod.Name, State: record.StateOf(pod), Node: pod.Spec.NodeName, Job: record.Jobs[pod.UID],
			Created: pod.CreationTimestamp.Time,
		})
	}
	pools := []Pool{}
	for uid, object := range objects {
		if pod := FirstPod(object, podtemplate.Defaults{}); pod != nil && topOwner(objects, object) == object {
			pools = append(pools, describe(object, pod, recordOf(currentPool(object, pod)), runners[uid]))
		}
	}
	slices.SortFunc(pools, func(a, b Pool) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name),
			strings.Compare(a.Kind, b.Kind))
	})
	return pools, nil
}

func (r Reader) listOwners(ctx context.Context, in client.InNamespace) (map[types.UID]client.Object, error) {
	objects := map[types.UID]client.Object{}
	for _, list := range []client.ObjectList{
		&v1alpha1.RunnerSetList{}, &appsv1.StatefulSetList{}, &v1alpha1.RunnerDeploymentList{},
		&v1alpha1.RunnerReplicaSetList{}, &v1alpha1.RunnerList{},
	} {
		options := []client.ListOption{in}
		if _, isOfRunners := list.(*v1alpha1.RunnerList); isOfRunners {
			options = append(options, r.selector(nil))
		}
		if err := r.Cluster.List(ctx, list, options...); err != nil {
			return nil, fmt.Errorf("list pools: %w", err)
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok {
				objects[object.GetUID()] = object
			}
			return nil
		})
	}
	if r.WithoutScaleSets {
		return objects, nil
	}
	// The kind is optional, so its CRD may be absent, and so may the user's right to read it.
	var sets githubv1alpha1.AutoscalingRunnerSetList
	if err := r.Cluster.List(ctx, &sets, in); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list pools: %w", err)
	}
	for i := range sets.Items {
		if set := &sets.Items[i]; !set.IsARCs() {
			objects[set.UID] = set
		}
	}
	return objects, nil
}

// currentPool is the pool that an object's new pods join. The first pod of some kinds lacks the owner that would tell.
func currentPool(object client.Object, first *corev1.Pod) runnerpod.Pool {
	key := runnerpod.Pool{Namespace: object.GetNamespace(), Name: object.GetName()}
	switch object := object.(type) {
	case *v1alpha1.RunnerSet:
		key.Kind = v1alpha1.KindStatefulSet
	case *v1alpha1.RunnerDeployment:
		key.Kind, key.Name = v1alpha1.KindRunnerReplicaSet, podtemplate.DeploymentReplicaSet(object).Name
	case *v1alpha1.RunnerReplicaSet:
		key.Kind = v1alpha1.KindRunnerReplicaSet
	default:
		return runnerpod.PoolOf(first)
	}
	return key
}

func topOwner(objects map[types.UID]client.Object, object client.Object) client.Object {
	const deepest = 3 // From a pod to its RunnerDeployment.
	for range deepest {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && objects[owner.UID] != nil {
			object = objects[owner.UID]
		}
	}
	return object
}

func describe(object client.Object, pod *corev1.Pod, record pool.Record, runners []Runner) Pool {
	p := Pool{
		Namespace: object.GetNamespace(), Name: object.GetName(), Created: object.GetCreationTimestamp().Time,
		Desired: 1, State: record.State, Runners: append([]Runner{}, runners...), Object: object,
		Warning: record.Warning, Pod: pod, Config: runnerpod.Config(pod.Annotations), Record: record,
	}
	if p.Config != nil {
		p.Scope = p.Config.Scope().String()
	}
	withStatus := func(kind string, replicas *int32, conditions []metav1.Condition) {
		p.Kind, p.Desired, p.State = kind, ptr.Deref(replicas, 1), condition.State{}
		if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
			p.State = condition.Get(conditions, ready.ObservedGeneration)
		}
	}
	switch object := object.(type) {
	case *v1alpha1.RunnerSet:
		withStatus(v1alpha1.KindRunnerSet, object.Spec.Replicas, object.Status.Conditions)
	case *v1alpha1.RunnerDeployment:
		withStatus(v1alpha1.KindRunnerDeployment, object.Spec.Replicas, object.Status.Conditions)
	case *v1alpha1.RunnerReplicaSet:
		withStatus(v1alpha1.KindRunnerReplicaSet, object.Spec.Replicas, object.Status.Conditions)
	case *v1alpha1.Runner:
		withStatus(v1alpha1.KindRunner, nil, object.Status.Conditions)
	case *githubv1alpha1.AutoscalingRunnerSet:
		withStatus(v1alpha1.KindAutoscalingRunnerSet, &object.Status.DesiredReplicas, object.Status.Conditions)
		p.State = cmp.Or(p.State, record.State) // ARC's CRD drops the conditions.
	case *appsv1.StatefulSet:
		p.Kind, p.Desired = v1alpha1.KindStatefulSet, ptr.Deref(object.Spec.Replicas, 1)
	default:
		p.Kind = v1alpha1.KindPod
	}
	// By length first, so that ordinal 10 follows 9.
	slices.SortFunc(p.Runners, func(a, b Runner) int {
		return cmp.Or(cmp.Compare(len(a.Pod), len(b.Pod)), strings.Compare(a.Pod, b.Pod))
	})
	return p
}
