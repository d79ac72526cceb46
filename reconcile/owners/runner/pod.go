package runner

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/account"
)

func (o *runnerOwner) needsPod() bool {
	return o.runner != nil && o.pod == nil && o.runner.DeletionTimestamp == nil && o.Namespace.OptedIn &&
		!o.Namespace.Terminating && !o.runner.Spec.Suspend
}

// isInLine reports whether the Runner waits because the cluster refuses its pool's pods.
func (o *runnerOwner) isInLine() bool {
	return o.refusal.IsSet() && o.refusal.Reason != v1alpha1.ReasonStarting
}

// ensurePod creates a missing pod, and returns why it could not.
func (o *runnerOwner) ensurePod(ctx context.Context) condition.State {
	nameIsTaken := condition.New(v1alpha1.ReasonStarting, "waiting for the previous pod of this name to go")
	switch {
	case !o.needsPod():
		return condition.State{}
	case o.runner.Unreadable != nil:
		return condition.FromFindings(o.runner.Unreadable.Findings())
	case o.nameIsTaken:
		return nameIsTaken
	}
	switch err := o.Refusals.Try(cmp.Or(o.Parent, o.Group), o.Group, func() error { return o.createPod(ctx) }); {
	case err == nil:
		return condition.State{}
	case apierrors.IsAlreadyExists(err):
		return nameIsTaken
	default:
		return pool.Refusal(err)
	}
}

func (o *runnerOwner) createPod(ctx context.Context) error {
	pod := podtemplate.RunnerPod(o.runner, o.Defaults)
	if o.Defaults.StatusUpdateHook {
		if err := o.statusBinding(pod).Ensure(ctx, o.Client); err != nil {
			ctrl.LoggerFrom(ctx).Info("The status hook may lack access", "error", err.Error())
		}
	}
	return o.Client.Create(ctx, pod)
}

// statusBinding lets the image's hook patch this Runner's status, and no other's.
func (o *runnerOwner) statusBinding(pod *corev1.Pod) account.Binding {
	return account.Binding{
		Meta: metav1.ObjectMeta{
			Namespace: o.runner.Namespace, Name: o.runner.Name, OwnerReferences: pod.OwnerReferences,
			Labels: map[string]string{v1alpha1.LabelInstallation: o.Installation.Mark},
		},
		Account: pod.Spec.ServiceAccountName,
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"runners/status"},
			ResourceNames: []string{o.runner.Name}, Verbs: []string{"get", "update", "patch"},
		}},
	}
}
