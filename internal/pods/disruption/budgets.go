// Package disruption keeps Paddock within a team's PodDisruptionBudgets. The API server checks a
// budget only after admission, when an idle runner would already have been unregistered.
package disruption

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

// statusLag is how long a budget's status may take to show a pod that has been let go.
const statusLag = 3 * time.Second

// Budgets hands out the disruptions that budgets allow. A drain asks for all of a node's
// pods at once, which a dry run of each eviction would all find room for.
type Budgets struct {
	Live client.Reader

	mu sync.Mutex
	// taken holds when each disruption was given back as used. It is zero while its pod is being decided on.
	taken map[disruption]time.Time
}

type disruption struct{ budget, pod types.UID }

// Take reserves a disruption of the pod, or says why there is none. Otherwise the
// caller must call settle, with whether the pod goes.
func (b *Budgets) Take(ctx context.Context, pod *corev1.Pod) (settle func(goes bool), refusal string) {
	budgets := b.find(ctx, pod)
	if len(budgets) == 0 {
		return func(bool) {}, ""
	}
	budget := budgets[0]
	if len(budgets) > 1 {
		return nil, fmt.Sprintf("PodDisruptionBudgets %s and %s both select the pod, which forbids any eviction",
			budget.Name, budgets[1].Name)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.taken, func(_ disruption, at time.Time) bool {
		return !at.IsZero() && time.Since(at) > statusLag
	})
	own, left := disruption{budget.UID, pod.UID}, budget.Status.DisruptionsAllowed
	for other := range b.taken {
		if other.budget == own.budget && other != own {
			left--
		}
	}
	if left < 1 || budget.Status.ObservedGeneration < budget.Generation {
		return nil, fmt.Sprintf("PodDisruptionBudget %s allows no more disruptions now", budget.Name)
	}
	if b.taken == nil {
		b.taken = map[disruption]time.Time{}
	}
	b.taken[own] = time.Time{}
	return func(goes bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(b.taken, own); goes {
			b.taken[own] = time.Now()
		}
	}, ""
}

// find returns the budgets that count the pod as healthy. No job depends on them, so a failure finds none.
func (b *Budgets) find(ctx context.Context, pod *corev1.Pod) []policyv1.PodDisruptionBudget {
	if !runnerpod.IsReady(pod) {
		return nil
	}
	var list policyv1.PodDisruptionBudgetList
	if err := b.Live.List(ctx, &list, client.InNamespace(pod.Namespace)); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "The disruption budgets could not be read")
	}
	return slices.DeleteFunc(list.Items, func(budget policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
}
