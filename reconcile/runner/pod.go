package runner

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/pool"
)

func (o *runnerOwner) needsPod() bool {
	return o.runner != nil && o.pod == nil && o.runner.DeletionTimestamp == nil && o.namespace.OptedIn &&
		!o.namespace.Terminating && !o.runner.Spec.Suspend
}

// isInLine reports whether the Runner waits because the cluster refuses its pool's pods.
func (o *runnerOwner) isInLine() bool {
	return o.refusal.IsSet() && o.refusal.Reason != v1alpha1.ReasonStarting
}

// ensurePod creates a missing pod, and returns why it could not.
func (o *runnerOwner) ensurePod(ctx context.Context) condition.State {
	nameIsTaken := condition.New(v1alpha1.ReasonStarting, "waiting for the previous pod of this name to go")
	name, inPool := client.ObjectKeyFromObject(o.runner), poolOf(o.key, o.runner)
	if !o.needsPod() {
		return condition.State{}
	}
	if o.runner.Unreadable != nil {
		return condition.FromFindings(o.runner.Unreadable.Findings())
	}
	if o.nameIsTaken {
		return nameIsTaken
	}
	if refusal := o.refusals.await(inPool, name); refusal.IsSet() {
		return refusal
	}
	switch err := o.createPod(ctx); {
	case err == nil:
		o.refusals.created(inPool)
		return condition.State{}
	case apierrors.IsAlreadyExists(err):
		return nameIsTaken
	default:
		o.refusals.refused(inPool, name, pool.Refusal(err))
		return pool.Refusal(err)
	}
}

func (o *runnerOwner) createPod(ctx context.Context) error {
	pod := podtemplate.RunnerPod(o.runner, o.Defaults)
	if o.Defaults.StatusUpdateHook {
		if err := o.statusGrant(o.runner, pod).Ensure(ctx, o.Client); err != nil {
			ctrl.LoggerFrom(ctx).Info("The status hook may lack access", "error", err.Error())
		}
	}
	return o.Client.Create(ctx, pod)
}

// statusGrant lets the image's hook patch this Runner's status, and no other's.
func (r Reconciler) statusGrant(runner *v1alpha1.Runner, pod *corev1.Pod) account.Grant {
	return account.Grant{
		Meta: metav1.ObjectMeta{
			Namespace: runner.Namespace, Name: runner.Name, OwnerReferences: pod.OwnerReferences,
			Labels: map[string]string{v1alpha1.LabelInstallation: r.Installation.Mark},
		},
		Account: pod.Spec.ServiceAccountName,
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"runners/status"},
			ResourceNames: []string{runner.Name}, Verbs: []string{"get", "update", "patch"},
		}},
	}
}
