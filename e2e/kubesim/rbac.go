package kubesim

import (
	"fmt"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

func (c *Cluster) authorize(ask call, verb string) error {
	wanted := authorizationv1.ResourceAttributes{
		Namespace: ask.Namespace, Verb: verb, Group: ask.kind.Group, Resource: ask.plural,
		Subresource: ask.subresource, Name: ask.Name,
	}
	if ask.resource == namespaces {
		wanted.Namespace = ask.Name
	}
	if ask.user == Admin || c.allows(ask.user, wanted) {
		return nil
	}
	//nolint:staticcheck // These are Kubernetes' words, capital included.
	why := fmt.Errorf("User %q cannot %s it in the namespace %q", ask.user, verb, ask.Namespace)
	return apierrors.NewForbidden(ask.groupResource(), ask.Name, why)
}

func (c *Cluster) review(o *object) *object {
	spec := convert[authorizationv1.SubjectAccessReview](o).Spec
	o.set(c.allows(spec.User, *spec.ResourceAttributes), "status", "allowed")
	return o
}

func (c *Cluster) allows(user string, wanted authorizationv1.ResourceAttributes) bool {
	bindings := c.list(clusterRoleBindings, "")
	if wanted.Namespace != "" {
		bindings = append(bindings, c.list(roleBindings, wanted.Namespace)...)
	}
	return slices.ContainsFunc(bindings, func(o *object) bool {
		binding := as[rbacv1.RoleBinding](o) // Both kinds have the same fields.
		role := c.get(clusterRoles, types.NamespacedName{Name: binding.RoleRef.Name})
		if binding.RoleRef.Kind == roles.kind.Kind {
			role = c.get(roles, types.NamespacedName{Namespace: binding.Namespace, Name: binding.RoleRef.Name})
		}
		return role != nil && slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
			return user == subject.Name || user == "system:serviceaccount:"+subject.Namespace+":"+subject.Name
		}) && slices.ContainsFunc(as[rbacv1.Role](role).Rules, func(rule rbacv1.PolicyRule) bool {
			return covers(rule.Verbs, wanted.Verb) && covers(rule.APIGroups, wanted.Group) &&
				covers(rule.Resources, path.Join(wanted.Resource, wanted.Subresource)) &&
				(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, wanted.Name))
		})
	})
}

func covers[T ~string](list []T, wanted string) bool {
	return slices.ContainsFunc(list, func(item T) bool { return item == "*" || string(item) == wanted })
}
