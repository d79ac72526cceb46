// Package inventory reads a cluster's pools as a user sees them, with nothing but the user's own access.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Pool is an object that a user wrote to get runners, or one of its sizes.
// The JSON form is the output of "paddock status -o json".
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
	// Sizes is set by Fold.
	Sizes []Size `json:"sizes,omitempty"`

	Object  client.Object `json:"-"`
	Adapter *kinds.Pool   `json:"-"`
	// Pod is the first that the object yields, and Config that pod's. The latter is nil if it cannot be read,
	// and if the object is to make no pod itself.
	Pod    *corev1.Pod            `json:"-"`
	Config *v1alpha1.RunnerConfig `json:"-"`
	Record record.Record          `json:"-"`
}

// Runner is one of a pool's pods.
type Runner struct {
	Pod     string             `json:"pod"`
	State   record.RunnerState `json:"state"`
	Node    string             `json:"node,omitempty"`
	Size    string             `json:"size,omitempty"`
	Job     string             `json:"job,omitempty"`
	JobName string             `json:"jobName,omitempty"`
	Created time.Time          `json:"created"`
}

// Reference is the pool's name as kubectl takes it.
func (p Pool) Reference() string { return strings.ToLower(p.Kind) + "/" + p.Name }

// EditCommand is how the pool's manifest is changed. A comment stands for a step that no command can take.
func (p Pool) EditCommand() string {
	if p.Adapter.Key().IsLoose() {
		return fmt.Sprintf("# correct the manifest of %s, and create it again", p.Reference())
	}
	return fmt.Sprintf("kubectl -n %s edit %s", p.Namespace, p.Manifest())
}

// Describe says what jobs the pool's runners can take. The pool must have a Config.
func (p Pool) Describe() placement.Runners {
	var size *sizes.Size
	if p.Config.Size != "" {
		recorded, _ := poddefaults.ParseSizes(p.Record.Size) // Without it, only the template tells.
		size = recorded.Of(p.Config)
	}
	pool := p.Adapter.Under(v1alpha1.Policy{OnlyGroup: p.Record.OnlyGroup})
	return pool.Describe(p.Record.CommonLabels, poddefaults.Defaults{NodeSelector: p.Record.NodeSelector}, size)
}

// Count is the number of runners in a state.
func (p Pool) Count(state record.RunnerState) (n int) {
	for _, runner := range p.Runners {
		if runner.State == state {
			n++
		}
	}
	return n
}

// Read lists the pools of a namespace, or of all if it is empty.
func Read(ctx context.Context, cluster client.Reader, namespace string) ([]Pool, error) {
	return Reader{Cluster: cluster, IsLive: true}.Read(ctx, namespace)
}

// Reader is Read with choices.
type Reader struct {
	Cluster client.Reader
	// IsLive says that it is an API server, which can be read in pages, and no cache.
	IsLive bool
	// WithoutRunners leaves out the pods and Runners of sets, which may be thousands. Pool.Runners then means nothing.
	WithoutRunners bool
	// WithoutScaleSets leaves the AutoscalingRunnerSets alone.
	WithoutScaleSets bool
	// WithJobs also reads the pools' queues, which are large, for each busy runner's job.
	WithJobs bool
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

// Read lists the pools of a namespace, or of all if it is empty. Of a pool's pods it keeps only a line each.
func (r Reader) Read(ctx context.Context, namespace string) ([]Pool, error) {
	in, records := client.InNamespace(namespace), map[types.NamespacedName]record.Record{}
	if err := each(ctx, r, &corev1.ConfigMapList{}, func(stored *corev1.ConfigMap) {
		records[client.ObjectKeyFromObject(stored)] = record.Read(stored)
	}, in, record.Format.Labels("")); err != nil {
		return nil, fmt.Errorf("list the pools' records: %w", err)
	}
	recordOf := func(key poolkey.Group) record.Record {
		return records[types.NamespacedName{Namespace: key.Namespace, Name: record.Name(key)}]
	}
	f := &forest{byUID: map[types.UID]*tree{}, byKey: map[poolkey.Pool]*tree{}}
	if err := r.readOwners(ctx, in, f); err != nil {
		return nil, fmt.Errorf("list pools: %w", err)
	}
	jobs, err := r.runningJobs(ctx, in)
	if err != nil {
		return nil, fmt.Errorf("list the pools' queues: %w", err)
	}
	if err := each(ctx, r, &corev1.PodList{}, func(pod *corev1.Pod) {
		top, record := f.treeOf(pod), recordOf(poolkey.GroupOf(pod))
		job := jobs[client.ObjectKey{Namespace: pod.Namespace, Name: pod.Annotations[v1alpha1.AnnotationRunnerName]}]
		top.runners = append(top.runners, Runner{
			Pod: pod.Name, State: runnerpod.StateOf(pod, record), Node: pod.Spec.NodeName,
			Job: cmp.Or(job.url, record.Jobs[pod.UID]), JobName: job.name, Created: pod.CreationTimestamp.Time,
		})
	}, in, r.selector(labels.Set{v1alpha1.LabelRunner: "true"})); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	pools := make([]Pool, len(f.trees))
	for i, top := range f.trees {
		pools[i] = describe(top.Pool, recordOf(top.Group()), top.runners)
	}
	markRemovedSizes(pools)
	slices.SortFunc(pools, func(a, b Pool) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name),
			strings.Compare(a.Kind, b.Kind))
	})
	return pools, nil
}

// readOwners relies on each kind coming after those that make it.
func (r Reader) readOwners(ctx context.Context, in client.InNamespace, f *forest) error {
	for _, kind := range kinds.Owners() {
		if kind.IsOptional && r.WithoutScaleSets {
			continue
		}
		options := []client.ListOption{in}
		if !kind.HasTemplate {
			options = append(options, r.selector(nil))
		}
		err := each(ctx, r, kind.NewList(), f.addOwner, options...)
		isAbsent := kind.IsOptional && (meta.IsNoMatchError(err) || apierrors.IsForbidden(err))
		if err != nil && !isAbsent {
			return err
		}
	}
	return nil
}

func describe(adapter *kinds.Pool, record record.Record, runners []Runner) Pool {
	object, pod := adapter.Object, adapter.FirstPod(podtemplate.Defaults{})
	p := Pool{
		Namespace: object.GetNamespace(), Kind: adapter.Kind.Name, Name: object.GetName(), Desired: adapter.Desired,
		State: record.State, Created: object.GetCreationTimestamp().Time, Runners: append([]Runner{}, runners...),
		Warning: record.Warning, Object: object, Adapter: adapter, Pod: pod, Config: runnerpod.Config(pod.Annotations),
		Record: record,
	}
	if p.Config != nil {
		p.Scope = p.Config.Scope().String()
	}
	if adapter.HasSizes {
		p.Config, p.Desired = nil, 0
	}
	// The record stands in where the status is not Paddock's, and where ARC's CRD drops the conditions.
	if ready := meta.FindStatusCondition(adapter.Conditions, v1alpha1.ConditionReady); ready != nil {
		p.State = condition.Get(adapter.Conditions, ready.ObservedGeneration)
	}
	// By length first, so that ordinal 10 follows 9.
	slices.SortFunc(p.Runners, func(a, b Runner) int {
		return cmp.Or(cmp.Compare(len(a.Pod), len(b.Pod)), strings.Compare(a.Pod, b.Pod))
	})
	return p
}
