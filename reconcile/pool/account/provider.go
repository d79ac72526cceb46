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
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/hooks"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/runnerpod"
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
	Live         client.Reader
	Policy       namespaces.Reader
	Installation runnerpod.Installation
}

// Setup registers the controller, whose requests name a namespace.
func (p *Provider) Setup(manager ctrl.Manager) error {
	toNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context,
		object client.Object) []reconcile.Request {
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
	binding := Binding{
		Meta: metav1.ObjectMeta{
			Namespace: request.Name, Name: v1alpha1.ProvidedServiceAccount,
			Labels: map[string]string{v1alpha1.LabelInstallation: p.Installation.Mark},
		},
		Account: v1alpha1.ProvidedServiceAccount, live: p.Live,
	}
	switch users, err := p.users(ctx, namespace); {
	case err != nil:
		return reconcile.Result{}, err
	case len(users) == 0:
		return reconcile.Result{}, binding.remove(ctx, p.Client)
	case namespace.OptedIn:
		// An image's tag can mislead about its hooks, but those that make Jobs cannot work without a claim.
		binding.Rules = hooks.Rules(slices.ContainsFunc(users, func(c *v1alpha1.RunnerConfig) bool {
			return c == nil || c.WorkVolumeClaimTemplate != nil
		}))
		return reconcile.Result{}, binding.Ensure(ctx, p.Client)
	default: // The last jobs keep what they have.
		return reconcile.Result{}, nil
	}
}

// users returns the configs of what uses the account. That of a pod may be nil.
func (p *Provider) users(ctx context.Context, namespace policy.Namespace) (users []*v1alpha1.RunnerConfig, err error) {
	var (
		sets    appsv1.StatefulSetList
		runners v1alpha1.RunnerList
		pods    corev1.PodList
	)
	for _, list := range []client.ObjectList{&sets, &runners, &pods} {
		if err := p.Client.List(ctx, list, client.InNamespace(namespace.Namespace),
			client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	addIfOurs := func(config *v1alpha1.RunnerConfig, spec *corev1.PodSpec) {
		if namespace.OptedIn && config != nil && config.Mode() == v1alpha1.ModeKubernetes &&
			hooks.NeedOf("", spec, config).Name == v1alpha1.ProvidedServiceAccount {
			users = append(users, config)
		}
	}
	for i := range sets.Items {
		if template := &sets.Items[i].Spec.Template; v1alpha1.AsksToBeRunner(template.Labels) {
			addIfOurs(runnerpod.Config(template.Annotations), &template.Spec)
		}
	}
	for i := range runners.Items {
		addIfOurs(&runners.Items[i].Spec.RunnerConfig, &corev1.PodSpec{})
	}
	parsed := map[string]bool{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		text := pod.Annotations[v1alpha1.AnnotationConfig]
		if pod.Spec.ServiceAccountName == v1alpha1.ProvidedServiceAccount && !runnerpod.IsGated(&pod.Spec) &&
			!parsed[text] {
			users, parsed[text] = append(users, runnerpod.Config(pod.Annotations)), true
		}
	}
	return users, nil
}
