// Package why answers "why is my job queued?" and "why did my job die?" from what a user may read of a cluster.
package why

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/jobs"
)

// View is all that has been read.
type View struct {
	Pools       []inventory.Pool
	Autoscalers []v1alpha1.HorizontalRunnerAutoscaler
	// Unbound are the runner pods that have no node.
	Unbound []corev1.Pod
	Queues  []history.Queue
	Logs    []history.Log
	// HeardAt is when a receiver last had a delivery, or zero.
	HeardAt time.Time
	// Missing says what could not be read. The view is whole if it is empty.
	Missing []string
}

// operatorNamespace is where Paddock usually runs, which a user who cannot list namespaces may still be able to read.
const operatorNamespace = "paddock-system"

// Read reads every namespace that the user may. own is the one to try if namespaces cannot be listed.
// Of the history it reads only what may be about that run or job, and none if both are zero.
func Read(ctx context.Context, cluster client.Reader, own string, ids ...int64) (*View, error) {
	whole, err := readIn(ctx, cluster, "", ids)
	if !apierrors.IsForbidden(err) {
		return whole, err
	}
	view := &View{}
	names, err := Namespaces(ctx, cluster)
	if apierrors.IsForbidden(err) {
		names = []string{own}
		view.Missing = []string{"you may not list namespaces, so only " + own + " was tried; name another with -n"}
	} else if err != nil {
		return nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, own, operatorNamespace))))
	parts, errs := make([]*View, len(names)), make([]error, len(names))
	var reading errgroup.Group
	reading.SetLimit(16)
	for i, name := range names {
		reading.Go(func() error {
			if parts[i], errs[i] = readIn(ctx, cluster, name, ids); !apierrors.IsForbidden(errs[i]) {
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
			view.add(part)
		} else {
			forbidden = append(forbidden, names[i])
		}
	}
	if len(forbidden) > 0 {
		view.Missing = append(view.Missing, "you may not read the namespaces "+some(forbidden))
	}
	return view, nil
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

func (v *View) add(part *View) {
	v.Pools, v.Autoscalers = append(v.Pools, part.Pools...), append(v.Autoscalers, part.Autoscalers...)
	v.Unbound, v.Queues = append(v.Unbound, part.Unbound...), append(v.Queues, part.Queues...)
	if v.Logs = append(v.Logs, part.Logs...); part.HeardAt.After(v.HeardAt) {
		v.HeardAt = part.HeardAt
	}
}

// readIn reads one namespace, or all if that is empty.
func readIn(ctx context.Context, cluster client.Reader, namespace string, ids []int64) (*View, error) {
	var (
		view        View
		autoscalers v1alpha1.HorizontalRunnerAutoscalerList
		unbound     corev1.PodList
		reading     errgroup.Group
	)
	in := client.InNamespace(namespace)
	reading.Go(func() (err error) {
		view.Pools, err = inventory.Reader{Cluster: cluster, WithoutRunners: true}.Read(ctx, namespace)
		return err
	})
	reading.Go(func() error { return cluster.List(ctx, &autoscalers, in) })
	reading.Go(func() error {
		return cluster.List(ctx, &unbound, in, client.MatchingLabels{v1alpha1.LabelRunner: "true"},
			client.MatchingFields{"spec.nodeName": ""})
	})
	reading.Go(func() error {
		wanted := []string{history.QueueLabelValue, jobs.PulseLabelValue}
		if len(ids) > 0 {
			wanted = append(wanted, history.LabelValue)
		}
		stored, err := listState(ctx, cluster, namespace, wanted...)
		view.HeardAt = jobs.LastHeard(stored)
		view.Queues, view.Logs = decode(stored, func(log *corev1.ConfigMap) bool {
			return slices.ContainsFunc(ids, func(id int64) bool { return id != 0 && history.Mentions(log, id) })
		})
		return err
	})
	err := reading.Wait()
	view.Autoscalers, view.Unbound = autoscalers.Items, unbound.Items
	return &view, err
}

// listState lists the ConfigMaps that hold these parts of Paddock's state.
func listState(
	ctx context.Context, cluster client.Reader, namespace string, parts ...string,
) ([]corev1.ConfigMap, error) {
	selector, err := labels.Parse(fmt.Sprintf("%s in (%s)", v1alpha1.LabelState, strings.Join(parts, ",")))
	if err != nil {
		return nil, err
	}
	var list corev1.ConfigMapList
	err = cluster.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
	return list.Items, err
}

func decode(stored []corev1.ConfigMap, isWanted func(log *corev1.ConfigMap) bool) ([]history.Queue, []history.Log) {
	queues, logs := make([]history.Queue, len(stored)), make([]history.Log, len(stored))
	var decoding sync.WaitGroup
	for i := range stored {
		decoding.Go(func() {
			if queues[i] = history.ReadQueue(&stored[i]); isWanted(&stored[i]) {
				logs[i] = history.ReadLog(&stored[i])
			}
		})
	}
	decoding.Wait()
	return slices.DeleteFunc(queues, func(queue history.Queue) bool { return queue.Pool.Kind == "" }),
		slices.DeleteFunc(logs, func(log history.Log) bool { return log.Pool.Kind == "" })
}

// some joins the first few names, and counts the rest.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
