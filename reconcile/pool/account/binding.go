package account

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;update;delete,roleName=accounts
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;update;delete,roleName=accounts

// Binding is a Role, and its binding to one service account.
type Binding struct {
	// Meta is that of every object. Its labels must put them in the cache.
	Meta  metav1.ObjectMeta
	Rules []rbacv1.PolicyRule
	// Account gets the Role. It is created if it has the Binding's own name.
	Account string

	// live, if set, finds the objects that another installation made, so that they can be taken over.
	live client.Reader
}

// Ensure creates or repairs the objects. It stops at one that exists and is
// not Paddock's, since binding to someone else's account would hand them the Role.
func (b Binding) Ensure(ctx context.Context, c client.Client) error {
	key := client.ObjectKey{Namespace: b.Meta.Namespace, Name: b.Meta.Name}
	if b.Account == key.Name {
		if err := ensure(ctx, c, b.live, &corev1.ServiceAccount{ObjectMeta: *b.Meta.DeepCopy()},
			func(*corev1.ServiceAccount) {}); err != nil {
			return err
		}
	}
	if err := ensure(ctx, c, b.live, &rbacv1.Role{ObjectMeta: *b.Meta.DeepCopy()},
		func(role *rbacv1.Role) { role.Rules = b.Rules }); err != nil {
		return err
	}
	fresh := &rbacv1.RoleBinding{ObjectMeta: *b.Meta.DeepCopy()}
	return ensure(ctx, c, b.live, fresh, func(binding *rbacv1.RoleBinding) {
		binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: key.Name}
		binding.Subjects = []rbacv1.Subject{
			{Kind: rbacv1.ServiceAccountKind, Namespace: key.Namespace, Name: b.Account},
		}
	})
}

func ensure[T any, P controller.Object[T]](
	ctx context.Context, c client.Client, live client.Reader, fresh P, shape func(P),
) error {
	current, err := controller.Get[T, P](ctx, c, client.ObjectKeyFromObject(fresh))
	if err == nil && current == nil && live != nil {
		current, err = controller.Get[T, P](ctx, live, client.ObjectKeyFromObject(fresh))
	}
	if err != nil {
		return err
	}
	if current == nil || current.GetLabels()[v1alpha1.LabelInstallation] == "" {
		shape(fresh)
		if err := c.Create(ctx, fresh); err != nil {
			return fmt.Errorf("provide access: %w", err)
		}
		return nil
	}
	before := current.DeepCopyObject()
	maps.Copy(current.GetLabels(), fresh.GetLabels())
	if shape(current); equality.Semantic.DeepEqual(before, current) {
		return nil
	}
	return c.Update(ctx, current)
}

// remove deletes those of the objects that are in the cache, unless another installation has just taken them over.
func (b Binding) remove(ctx context.Context, c client.Client) (err error) {
	for _, object := range grantKinds() {
		if getErr := c.Get(ctx, client.ObjectKey{Namespace: b.Meta.Namespace, Name: b.Meta.Name},
			object); getErr != nil {
			err = errors.Join(err, client.IgnoreNotFound(getErr))
			continue
		}
		err = errors.Join(err, controller.IgnoreStale(controller.DeleteAsSeen(ctx, c, object)))
	}
	return err
}

func grantKinds() []client.Object {
	return []client.Object{&rbacv1.RoleBinding{}, &rbacv1.Role{}, &corev1.ServiceAccount{}}
}
