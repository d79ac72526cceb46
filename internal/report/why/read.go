// Package why answers "why is my job queued?" and "why did my job die?" from what a user may read of a cluster.
package why

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/receiver"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/internal/report/inventory"
)

// Cluster is all that has been read of one.
type Cluster struct {
	Pools       []inventory.Pool
	Autoscalers []*kinds.Autoscaler
	// unplaced has the scheduler's reason for each pool with a pod that no node takes.
	unplaced map[poolkey.Pool]string
	backlogs map[poolkey.Pool]backlog
	// jobs are those of the run or the job that was asked about.
	jobs []*Job
	// HeardAt is when a receiver last had a delivery, or zero.
	HeardAt time.Time
	// Missing says what could not be read. Seen then has the namespaces that could.
	Missing, Seen []string
}

// operatorNamespace is where Paddock usually runs, which a user who cannot list namespaces may still be able to read.
const operatorNamespace = "paddock-system"

// Read reads every namespace that the user may. own is the one to try if namespaces cannot be listed.
// Of the jobs it keeps only those of that run or job.
func Read(ctx context.Context, cluster client.Reader, own string, ids ...int64) (*Cluster, error) {
	return readAllowed(ctx, withoutRunners(cluster), own, ids)
}

// ReadWithRunners is Read with each pool's runners and their jobs, which no answer needs.
func ReadWithRunners(ctx context.Context, cluster client.Reader, own string) (*Cluster, error) {
	return readAllowed(ctx, inventory.Reader{Cluster: cluster, IsLive: true, WithJobs: true}, own, nil)
}

func withoutRunners(cluster client.Reader) inventory.Reader {
	return inventory.Reader{Cluster: cluster, IsLive: true, WithoutRunners: true}
}

func readAllowed(ctx context.Context, pools inventory.Reader, own string, ids []int64) (*Cluster, error) {
	whole, err := readIn(ctx, pools, "", ids)
	if !apierrors.IsForbidden(err) {
		return whole, err
	}
	read := newCluster()
	names, err := Namespaces(ctx, pools.Cluster)
	if apierrors.IsForbidden(err) {
		names = []string{own}
		read.Missing = []string{"you may not list namespaces, so only " + own + " was tried; name another with -n"}
	} else if err != nil {
		return nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, own, operatorNamespace))))
	parts, errs := make([]*Cluster, len(names)), make([]error, len(names))
	var reading errgroup.Group
	reading.SetLimit(16)
	for i, name := range names {
		reading.Go(func() error {
			if parts[i], errs[i] = readIn(ctx, pools, name, ids); !apierrors.IsForbidden(errs[i]) {
				return errs[i]
			}
			return nil
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	var forbidden []string
	for i, part := range parts {
		if errs[i] == nil {
			read.add(part)
			read.Seen = append(read.Seen, names[i])
		} else {
			forbidden = append(forbidden, names[i])
		}
	}
	if len(forbidden) > 0 {
		read.Missing = append(read.Missing, "you may not read the namespaces "+some(forbidden))
	}
	return read, nil
}

// Namespaces lists those that have opted in.
func Namespaces(ctx context.Context, cluster client.Reader) (names []string, _ error) {
	var list corev1.NamespaceList
	err := cluster.List(ctx, &list, client.HasLabels{v1alpha1.LabelOptIn})
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names, err
}

func newCluster() *Cluster {
	return &Cluster{unplaced: map[poolkey.Pool]string{}, backlogs: map[poolkey.Pool]backlog{}}
}

func (c *Cluster) add(part *Cluster) {
	c.Pools, c.Autoscalers = append(c.Pools, part.Pools...), append(c.Autoscalers, part.Autoscalers...)
	maps.Copy(c.unplaced, part.unplaced)
	maps.Copy(c.backlogs, part.backlogs)
	if c.jobs = append(c.jobs, part.jobs...); part.HeardAt.After(c.HeardAt) {
		c.HeardAt = part.HeardAt
	}
}

// readIn reads one namespace, or all if that is empty.
func readIn(ctx context.Context, pools inventory.Reader, namespace string, ids []int64) (*Cluster, error) {
	var reading errgroup.Group
	read, cluster, in := newCluster(), pools.Cluster, client.InNamespace(namespace)
	reading.Go(func() (err error) {
		read.Pools, err = pools.Read(ctx, namespace)
		return err
	})
	reading.Go(func() error {
		var autoscalers v1alpha1.HorizontalRunnerAutoscalerList
		err := cluster.List(ctx, &autoscalers, in)
		read.Autoscalers = kinds.AutoscalersIn(&autoscalers)
		return err
	})
	reading.Go(func() error {
		return inventory.Each(ctx, cluster, &corev1.PodList{}, read.noteUnbound, in,
			client.MatchingLabels{v1alpha1.LabelRunner: "true"}, client.MatchingFields{"spec.nodeName": ""})
	})
	reading.Go(func() error {
		pulses, err := receiver.PulseKind.List(ctx, cluster, in)
		read.HeardAt = receiver.LastHeard(pulses)
		return err
	})
	reading.Go(func() error { return read.readJobs(ctx, cluster, in, ids) })
	return read, reading.Wait()
}

func (c *Cluster) noteUnbound(pod *corev1.Pod) {
	if scheduled := runnerpod.Condition(pod, corev1.PodScheduled); scheduled != nil &&
		scheduled.Reason == corev1.PodReasonUnschedulable {
		c.unplaced[poolkey.PoolOf(pod)] = fmt.Sprintf("pod %s waits for a node: %s", pod.Name, scheduled.Message)
	}
}

// readJobs keeps the counts of each queue, and the jobs that have one of the ids, or whose run has.
func (c *Cluster) readJobs(ctx context.Context, cluster client.Reader, in client.InNamespace, ids []int64) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == 0 })
	isAsked := func(j history.Job) bool { return slices.Contains(ids, j.ID) || slices.Contains(ids, j.Run) }
	merger, ahead, namespaces := view.NewMerger(), map[history.Job]int{}, sets.New[string]()
	err := eachQueue(ctx, cluster, in, func(queue history.Queue) {
		c.backlogs[queue.Pool] = backlogOf(queue)
		for i, entry := range queue.Jobs {
			if isAsked(entry.Job) {
				merger.AddQueued(view.Listed{Entry: entry, Pool: queue.Pool})
				ahead[entry.Job] = i
				namespaces.Insert(queue.Pool.Namespace)
			}
		}
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	now := time.Now()
	// The history of a killed job may have only its runner, whom a queue ties to the id.
	mayHaveOne := func(stored *corev1.ConfigMap) bool {
		return namespaces.Has(stored.Namespace) ||
			slices.ContainsFunc(ids, func(id int64) bool { return history.Mentions(stored, id) })
	}
	return eachJob(ctx, cluster, in, merger, mayHaveOne, now, func(listed view.Listed) {
		if isAsked(listed.Job) {
			j := newJob(listed, now)
			j.origin = &origin{Listed: listed, ahead: ahead[listed.Job]}
			c.jobs = append(c.jobs, j)
		}
	})
}

// some joins the first few names, and counts the rest.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
