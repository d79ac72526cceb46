package runnerscaleset

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups="",resources=secrets;serviceaccounts,verbs=get;patch,roleName=scale-sets
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;patch,roleName=scale-sets

// finalizerOfChart is on the other objects of a Helm release. Only the controller removes it.
const finalizerOfChart = v1alpha1.ScaleSetGroup + "/cleanup-protection"

var (
	roleKind    = rbacv1.SchemeGroupVersion.WithKind("Role")
	bindingKind = rbacv1.SchemeGroupVersion.WithKind("RoleBinding")
	accountKind = corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	secretKind  = corev1.SchemeGroupVersion.WithKind("Secret")
)

// chartObjects are those that the chart has named in the object's annotations.
func chartObjects(set *githubv1alpha1.AutoscalingRunnerSet) (objects []*metav1.PartialObjectMetadata) {
	for _, named := range []struct {
		annotation string
		kind       schema.GroupVersionKind
	}{
		{"kubernetes-mode-role-binding-name", bindingKind},
		{"kubernetes-mode-role-name", roleKind},
		{"kubernetes-mode-service-account-name", accountKind},
		{"no-permission-service-account-name", accountKind},
		{"github-secret-name", secretKind},
		{"manager-role-binding", bindingKind},
		{"manager-role-name", roleKind},
	} {
		name := set.Annotations[v1alpha1.ScaleSetGroup+"/cleanup-"+named.annotation]
		if name != "" && len(content.IsPathSegmentName(name)) == 0 {
			object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: name}}
			object.SetGroupVersionKind(named.kind)
			objects = append(objects, object)
		}
	}
	return objects
}

// keepMetadata holds the object for its release, ends a takeover, and records the set as ARC would.
// The release is held where the namespace has not opted in too, or removing it would leave its objects for good.
func (o *setOwner) keepMetadata(ctx context.Context) error {
	if o.set == nil || o.set.DeletionTimestamp != nil || o.namespace.Foreign {
		return nil
	}
	return controller.IgnoreStale(controller.PatchMetadata(ctx, o.Client, o.set, func() (changed bool) {
		if len(chartObjects(o.set)) > 0 {
			changed = controllerutil.AddFinalizer(o.set, v1alpha1.FinalizerChartObjects)
		}
		if o.arc.isOver() && !o.set.IsARCs() {
			changed = controllerutil.RemoveFinalizer(o.set, githubv1alpha1.FinalizerARC) || changed
		}
		return o.recordSet() || changed
	}))
}

func (o *setOwner) recordSet() (changed bool) {
	set, config := o.Sets.Status(o.claimant()), o.set.Config()
	if !set.IsCounted || set.Address != scaleset.AddressOf(config) {
		return false
	}
	for key, value := range map[string]string{
		githubv1alpha1.AnnotationSetID:     strconv.FormatInt(set.ID, 10),
		githubv1alpha1.AnnotationSetName:   config.ScaleSetName,
		githubv1alpha1.AnnotationGroupName: cmp.Or(config.Group, "Default"),
	} {
		if !strings.EqualFold(o.set.Annotations[key], value) {
			metav1.SetMetaDataAnnotation(&o.set.ObjectMeta, key, value)
			changed = true
		}
	}
	return changed
}

// finish lets a deleted object's release go, and then the object, once its runners and its set have gone.
func (o *setOwner) finish(ctx context.Context) error {
	if o.set == nil || o.set.DeletionTimestamp == nil {
		return nil
	}
	has := func(finalizer string) bool { return controllerutil.ContainsFinalizer(o.set, finalizer) }
	switch isHeldByARC := has(githubv1alpha1.FinalizerARC); {
	case has(v1alpha1.FinalizerDrain), isHeldByARC && (!o.arc.isOver() || !o.isDrained && !pool.IsBeingOrphaned(o.set)):
		return nil
	case !isHeldByARC && !has(v1alpha1.FinalizerChartObjects):
		return nil
	}
	for _, object := range chartObjects(o.set) {
		// A team chooses the names, so no other finalizer is ever removed.
		err := o.Live.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			err = controller.PatchMetadata(ctx, o.Client, object, func() bool {
				return controllerutil.RemoveFinalizer(object, finalizerOfChart)
			})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("release %s of the chart: %w", object.Name, err)
		}
	}
	return controller.RemoveFinalizers(ctx, o.Client, o.set, v1alpha1.FinalizerChartObjects,
		githubv1alpha1.FinalizerARC)
}
