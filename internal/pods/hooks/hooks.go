// Package hooks says what the container hooks of kubernetes mode need of a service account, and what one lacks.
package hooks

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Rules are the permissions that the hooks check for, namespace-wide, on every call.
// Only hooks 0.7 need those for Jobs.
func Rules(withJobs bool) []rbacv1.PolicyRule {
	manage := []string{"get", "list", "create", "delete"}
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: manage},
		{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"get", "create"}},
		{APIGroups: []string{""}, Resources: []string{"pods/log"}, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: manage},
	}
	if !withJobs {
		return rules
	}
	return append(rules, rbacv1.PolicyRule{APIGroups: []string{"batch"}, Resources: []string{"jobs"}, Verbs: manage})
}

// Need is an account and what the hooks will ask of it.
type Need struct {
	Namespace, Name string
	// WithoutJobs is true for the hooks that run container steps as pods.
	WithoutJobs bool
}

// NeedOf is what a kubernetes-mode pod or template needs.
func NeedOf(namespace string, spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) Need {
	need := Need{Namespace: namespace, Name: config.NamedServiceAccount(spec)}
	if need.Name == "" && config.HasOwnTemplate() {
		need.Name = "default"
	} else if need.Name == "" {
		need.Name = v1alpha1.ProvidedServiceAccount
	}
	_, hooks := config.Hooks(spec, "")
	need.WithoutJobs = hooks == v1alpha1.HooksNoVolume || config.WorkVolumeClaimTemplate == nil
	return need
}

// MissingVerbs asks the API server what the account lacks, as items such as "pods/exec: get, create".
func MissingVerbs(ctx context.Context, writer client.Writer, need Need) ([]string, error) {
	var missing []string
	for _, rule := range Rules(!need.WithoutJobs) {
		var verbs []string
		resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
		for _, verb := range rule.Verbs {
			review := &authorizationv1.LocalSubjectAccessReview{
				ObjectMeta: metav1.ObjectMeta{Namespace: need.Namespace},
				Spec: authorizationv1.SubjectAccessReviewSpec{
					User: "system:serviceaccount:" + need.Namespace + ":" + need.Name,
					Groups: []string{
						"system:serviceaccounts", "system:serviceaccounts:" + need.Namespace, "system:authenticated",
					},
					ResourceAttributes: &authorizationv1.ResourceAttributes{
						Namespace: need.Namespace, Verb: verb, Group: rule.APIGroups[0], Resource: resource,
						Subresource: subresource,
					},
				},
			}
			if err := writer.Create(ctx, review); err != nil {
				return nil, fmt.Errorf("review the access of service account %s: %w", need.Name, err)
			}
			if !review.Status.Allowed {
				verbs = append(verbs, verb)
			}
		}
		if len(verbs) > 0 {
			missing = append(missing, rule.Resources[0]+": "+strings.Join(verbs, ", "))
		}
	}
	return missing, nil
}
