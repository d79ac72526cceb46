package direct

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups="",resources=secrets;serviceaccounts,verbs=get;patch,roleName=scale-sets
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=delete,roleName=scale-sets
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;patch,roleName=scale-sets

// chartObject is one of the other objects of a Helm release, written as Kind/name.
type chartObject string

// stub is nil for anything that the chart does not make, since a team can write the annotations.
func (c chartObject) stub(namespace string) *metav1.PartialObjectMetadata {
	kind, name, _ := strings.Cut(string(c), "/")
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	switch {
	case name == "" || len(content.IsPathSegmentName(name)) > 0 || strings.Contains(name, ","):
		return nil
	case kind == "Role", kind == "RoleBinding":
		object.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
	case kind == "ServiceAccount", kind == "Secret":
		object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	default:
		return nil
	}
	return object
}

// namedObjects are those that the chart names now.
func namedObjects(set *githubv1alpha1.AutoscalingRunnerSet) (objects []chartObject) {
	for _, named := range []struct{ annotation, kind string }{
		{"kubernetes-mode-role-binding-name", "RoleBinding"},
		{"kubernetes-mode-role-name", "Role"},
		{"kubernetes-mode-service-account-name", "ServiceAccount"},
		{"no-permission-service-account-name", "ServiceAccount"},
		{"github-secret-name", "Secret"},
		{"manager-role-binding", "RoleBinding"},
		{"manager-role-name", "Role"},
	} {
		object := chartObject(named.kind + "/" + set.Annotations[v1alpha1.ScaleSetGroup+"/cleanup-"+named.annotation])
		if object.stub(set.Namespace) != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// heldObjects adds those that it has named before, which an upgrade of the Helm release has dropped.
func heldObjects(set *githubv1alpha1.AutoscalingRunnerSet) []chartObject {
	objects := namedObjects(set)
	for text := range strings.SplitSeq(set.Annotations[v1alpha1.AnnotationChartObjects], ",") {
		if object := chartObject(text); object.stub(set.Namespace) != nil && !slices.Contains(objects, object) {
			objects = append(objects, object)
		}
	}
	return objects
}

func recordHeld(set *githubv1alpha1.AutoscalingRunnerSet, held []chartObject) (changed bool) {
	texts := make([]string, len(held))
	for i, object := range held {
		texts[i] = string(object)
	}
	text := strings.Join(texts, ",")
	if changed = set.Annotations[v1alpha1.AnnotationChartObjects] != text; changed {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.AnnotationChartObjects, text)
	}
	return changed
}

// freeDropped lets the dropped objects go once no older runner can need them, and returns those that are left.
func (o *setOwner) freeDropped(ctx context.Context) ([]chartObject, error) {
	named, held := namedObjects(o.set), heldObjects(o.set)
	if len(held) == len(named) || !o.isValid() || !o.arc.IsOver() {
		return held, nil
	}
	pods, err := o.Pods(ctx, o.subject.Group)
	hash := podtemplate.Hash(o.template())
	for i := range pods {
		if pods[i].Labels[v1alpha1.LabelTemplateHash] != hash {
			return held, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return named, o.free(ctx, held[len(named):])
}

// free removes no other finalizer than the chart's, since a team chooses the names.
// It then carries out a deletion that the busy guard has put off.
func (o *setOwner) free(ctx context.Context, objects []chartObject) error {
	return o.eachOf(ctx, objects, "free", func(object *metav1.PartialObjectMetadata) error {
		kind := object.GroupVersionKind()
		err := controller.PatchMetadata(ctx, o.Client, object, func() bool {
			return controllerutil.RemoveFinalizer(object, githubv1alpha1.FinalizerOfChart)
		})
		if err != nil || kind.Kind != rbacv1.ServiceAccountKind ||
			object.Annotations[githubv1alpha1.AnnotationDeletionDeferred] == "" {
			return err
		}
		object.SetGroupVersionKind(kind)
		return controller.Delete(ctx, o.Client, object)
	})
}

// protect undoes free.
func (o *setOwner) protect(ctx context.Context, objects []chartObject) error {
	return o.eachOf(ctx, objects, "protect", func(object *metav1.PartialObjectMetadata) error {
		return controller.AddFinalizer(ctx, o.Client, object, githubv1alpha1.FinalizerOfChart)
	})
}

func (o *setOwner) eachOf(
	ctx context.Context, objects []chartObject, verb string, do func(*metav1.PartialObjectMetadata) error,
) error {
	for _, named := range objects {
		object := named.stub(o.name.Namespace)
		err := o.Live.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			err = do(object)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s %s of the chart: %w", verb, named, err)
		}
	}
	return nil
}
