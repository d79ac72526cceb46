package guard

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// HandleAccount puts off the deletion of the service account of a scale set's Helm release while container hooks use
// it. The chart's finalizer is not enough: Kubernetes refuses an account's tokens a minute after its deletion begins.
// Nor would another account do, since clouds and role bindings know this one by its name.
func (g *Guard) HandleAccount(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	account := &corev1.ServiceAccount{}
	if err := json.Unmarshal(request.OldObject.Raw, account); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if ptr.Deref(request.DryRun, false) {
		return admission.Allowed("")
	}
	user, err := g.userOf(ctx, account)
	if err == nil && user != "" {
		patch := client.MergeFrom(account.DeepCopy())
		metav1.SetMetaDataAnnotation(&account.ObjectMeta, githubv1alpha1.AnnotationDeletionDeferred, "true")
		err = g.Client.Patch(ctx, account, patch)
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return tooBusy("running jobs may need service account %s, and Paddock could not find out (%v); try again",
			account.Name, err)
	case err != nil, user == "", !slices.Contains(account.Finalizers, githubv1alpha1.FinalizerOfChart):
		return admission.Allowed("") // Without the finalizer it has just been set free.
	}
	// Helm and the GitOps tools take "not found" for success, and would stop halfway at any other refusal.
	deferred := apierrors.NewNotFound(corev1.Resource("serviceaccounts"), account.Name)
	deferred.ErrStatus.Message = fmt.Sprintf("service account %s stays for the jobs of AutoscalingRunnerSet %s, "+
		"and Paddock deletes it once that no longer needs it", account.Name, user)
	return refuse(deferred)
}

// userOf names the AutoscalingRunnerSet whose runners need the account, and which will set it free, if there is one.
func (g *Guard) userOf(ctx context.Context, account *corev1.ServiceAccount) (string, error) {
	var (
		sets githubv1alpha1.AutoscalingRunnerSetList
		pods corev1.PodList
	)
	in := client.InNamespace(account.Namespace)
	if err := g.Live.List(ctx, &sets, in); err != nil {
		return "", err
	}
	if err := g.Client.List(ctx, &pods, in, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	for i := range sets.Items {
		set := &sets.Items[i]
		needsIt := func(pod corev1.Pod) bool {
			return metav1.IsControlledBy(&pod, set) && pod.Spec.ServiceAccountName == account.Name &&
				runnerpod.PhaseOf(&pod) != runnerpod.Over && runnerpod.HasHooks(&pod)
		}
		// The pods that ARC has left are not in the cache.
		mayHaveARCs := slices.Contains(set.Finalizers, githubv1alpha1.FinalizerARC) &&
			runnerpod.HasHooks(&corev1.Pod{Spec: set.Spec.Template.Spec})
		if set.HoldsAccount(account.Name) && (mayHaveARCs || slices.ContainsFunc(pods.Items, needsIt)) {
			return set.Name, nil
		}
	}
	return "", nil
}
