package uninstall

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// Finisher runs on the leader, and writes into the request what the other controllers have yet to do.
type Finisher struct {
	Client client.Client
	Switch *Switch
	Policy namespaces.Reader
	// Wake has the controllers look at a namespace again. No event does that for one that has no label.
	Wake func(namespace string)
	// HoldsHelmRelease is nil unless AutoscalingRunnerSets are served. It is true while a chart's finalizers are on.
	HoldsHelmRelease func(client.Object) bool

	woken map[string]bool
}

// Setup registers the controller.
func (f *Finisher) Setup(manager ctrl.Manager) error {
	f.woken = map[string]bool{}
	return controller.New(manager, "uninstall").For(&corev1.ConfigMap{}, f.Switch.onlyTheRequest()).Complete(f)
}

// Reconcile answers the request.
func (f *Finisher) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	again := reconcile.Result{RequeueAfter: time.Second}
	request, err := controller.Get[corev1.ConfigMap](ctx, f.Client, f.Switch.key())
	if request == nil {
		clear(f.woken)
		return reconcile.Result{}, err
	}
	if !f.Switch.IsOn() {
		return again, nil
	}
	left, err := f.survey(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if told, isAnswered := Left(request); isAnswered && told == left.String() {
		return again, nil
	}
	request.Data = map[string]string{keyLeft: left.String()}
	return again, controller.IgnoreStale(state.Save(ctx, f.Client, request))
}

// leftovers holds the names of objects by what they are.
type leftovers map[string][]string

func (l leftovers) String() string {
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(l)) {
		parts = append(parts, fmt.Sprintf("%s: %d, such as %s", what, len(l[what]), slices.Min(l[what])))
	}
	return strings.Join(parts, "; ")
}

// survey also deletes the gated pods, which no drain touches, since nobody would be left to lift their finalizers.
func (f *Finisher) survey(ctx context.Context) (leftovers, error) {
	lists := []client.ObjectList{&corev1.PodList{}, &corev1.SecretList{}, &v1alpha1.HorizontalRunnerAutoscalerList{}}
	for _, kind := range kinds.Custom() {
		if !kind.IsOptional || f.HoldsHelmRelease != nil {
			lists = append(lists, kind.NewList())
		}
	}
	var objects []client.Object
	for _, list := range lists {
		if err := f.Client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		objects = append(objects, kinds.Items(list)...)
	}
	left := leftovers{}
	var gated []*corev1.Pod
	for _, object := range objects {
		namespace, err := f.Policy.Read(ctx, f.Client, object.GetNamespace())
		if err != nil {
			return nil, err
		}
		what := f.describe(object, namespace)
		if what == "" {
			continue
		}
		left[what] = append(left[what], client.ObjectKeyFromObject(object).String())
		if !f.woken[object.GetNamespace()] {
			f.woken[object.GetNamespace()] = true
			f.Wake(object.GetNamespace())
		}
		if pod, _ := object.(*corev1.Pod); pod != nil && runnerpod.PhaseOf(pod) == runnerpod.Gated {
			gated = append(gated, pod)
		}
	}
	return left, controller.DeleteGated(ctx, f.Client, gated...)
}

// describe says what an object is if the installation still has work to do on it, and is empty otherwise.
func (f *Finisher) describe(object client.Object, namespace policy.Namespace) string {
	const held = "pools that have a finalizer"
	stale := func(conditions []metav1.Condition) string {
		ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
		if !namespace.Uninstalling || object.GetDeletionTimestamp() != nil || v1alpha1.UnreadableOf(object) != nil ||
			ready == nil || ready.Reason == string(v1alpha1.ReasonNotOptedIn) {
			return ""
		}
		return "statuses that are out of date"
	}
	switch object := object.(type) {
	case *corev1.Pod:
		if f.Switch.Installation.Injected(object) {
			return "runner pods, which go when their jobs end and GitHub lets them be unregistered (if an idle one " +
				"stays, mend the credential that its pool's events name, or delete the pod with --force)"
		}
	case *corev1.Secret: // The cache has those with the installation's label.
		if strings.HasPrefix(string(object.Type), v1alpha1.GroupVersion.Group+"/") {
			return "Secrets"
		}
	case *v1alpha1.HorizontalRunnerAutoscaler:
		return stale(object.Status.Conditions)
	default:
		if p := kinds.Of(object); p.Kind.HasNoPass {
			return stale(p.Conditions)
		} else if namespace.Uninstalling && f.HoldsHelmRelease != nil && f.HoldsHelmRelease(object) {
			return held
		}
	}
	if slices.Contains(object.GetFinalizers(), v1alpha1.FinalizerDrain) &&
		strings.HasPrefix(object.GetAnnotations()[v1alpha1.AnnotationServedBy], f.Switch.Installation.Mark) {
		return held
	}
	return ""
}
