package account

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// Kubernetes lets an account grant only what it holds itself.
// +kubebuilder:rbac:groups="",resources=pods;secrets,verbs=get;list;create;delete,roleName=hooks
// +kubebuilder:rbac:groups="",resources=pods/exec,verbs=get;create,roleName=hooks
// +kubebuilder:rbac:groups="",resources=pods/log,verbs=get;list;watch,roleName=hooks
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;create;delete,roleName=hooks

// Provider keeps the shared account in each namespace for as long as anything there uses it.
// It follows templates and not only pods, because a pod that names a missing account is refused.
type Provider struct {
	Client       client.Client
	Policy       policy.Settings
	Installation runnerpod.Installation
}

// Setup registers the controller, whose requests name a namespace.
func (p *Provider) Setup(manager ctrl.Manager) error {
	toNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{controller.Request("", object.GetNamespace())}
	})
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	lastUserMayBeGone := predicate.NewPredicateFuncs(func(object client.Object) bool {
		pod, ok := object.(*corev1.Pod)
		return ok && pod.Spec.ServiceAccountName == v1alpha1.ProvidedServiceAccount
	})
	lastUserMayBeGone.UpdateFunc = func(event.UpdateEvent) bool { return false }

	definition := controller.New(manager, "account").
		For(&corev1.Namespace{}).
		Watches(&appsv1.StatefulSet{}, toNamespace, specChanged).
		Watches(&v1alpha1.Runner{}, toNamespace, specChanged).
		Watches(&corev1.Pod{}, toNamespace, builder.WithPredicates(lastUserMayBeGone))
	for _, kind := range grantKinds() {
		definition.Watches(kind, toNamespace)
	}
	return definition.Complete(p)
}

// Reconcile provides or removes one namespace's account.
func (p *Provider) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace, err := p.Policy.Read(ctx, p.Client, request.Name)
	if err != nil || namespace.Terminating || namespace.Unwatched {
		return reconcile.Result{}, err
	}
	grant := Grant{
		Meta: metav1.ObjectMeta{
			Namespace: request.Name, Name: v1alpha1.ProvidedServiceAccount,
			Labels: map[string]string{v1alpha1.LabelInstallation: p.Installation.Mark},
		},
		Rules: HookRules(), Account: v1alpha1.ProvidedServiceAccount,
	}
	switch used, err := p.isUsed(ctx, namespace); {
	case err != nil:
		return reconcile.Result{}, err
	case !used:
		return reconcile.Result{}, grant.remove(ctx, p.Client)
	case namespace.OptedIn:
		return reconcile.Result{}, grant.Ensure(ctx, p.Client)
	default: // The last jobs keep what they have.
		return reconcile.Result{}, nil
	}
}

func (p *Provider) isUsed(ctx context.Context, namespace policy.Namespace) (bool, error) {
	var (
		sets    appsv1.StatefulSetList
		runners v1alpha1.RunnerList
		pods    corev1.PodList
	)
	for _, list := range []client.ObjectList{&sets, &runners, &pods} {
		if err := p.Client.List(ctx, list, client.InNamespace(namespace.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return false, err
		}
	}
	needsOurs := func(config *v1alpha1.RunnerConfig, spec *corev1.PodSpec) bool {
		return namespace.OptedIn && config != nil && config.Mode() == v1alpha1.ModeKubernetes &&
			NeedOf("", spec, config).Name == v1alpha1.ProvidedServiceAccount
	}
	return slices.ContainsFunc(sets.Items, func(set appsv1.StatefulSet) bool {
		template := &set.Spec.Template
		return v1alpha1.AsksToBeRunner(template.Labels) && needsOurs(runnerpod.Config(template.Annotations), &template.Spec)
	}) || slices.ContainsFunc(runners.Items, func(runner v1alpha1.Runner) bool {
		return needsOurs(&runner.Spec.RunnerConfig, &corev1.PodSpec{})
	}) || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Spec.ServiceAccountName == v1alpha1.ProvidedServiceAccount && !runnerpod.IsGated(&pod.Spec)
	}), nil
}
