package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/report/inventory"
)

// policy is the namespace's, as far as the installation's settings are known.
func (e *examination) policy() v1alpha1.Policy {
	settings := policy.Settings{
		DefaultAllowedScopes: e.installation.DefaultScopes(),
		CommonLabels:         strings.Split(e.installation.Setting(inventory.SettingCommonLabels), ","),
	}
	if catalog := e.installation.Sizes(); catalog != nil {
		settings.Sizes = catalog.Names()
	}
	return settings.Of(e.namespace).Policy
}

// checkPolicy has nothing to say of a namespace that has only its scopes.
func (e *examination) checkPolicy(ctx context.Context) (results []Result) {
	const check = "policy"
	for _, key := range slices.Sorted(maps.Keys(e.namespace.Annotations)) {
		switch {
		case key == v1alpha1.AnnotationARCStoppedAt:
			if (policy.Settings{}).Of(e.namespace).ARCStoppedAt.IsZero() {
				results = append(results, warn(check, "the annotation %s has no effect until it is a time in "+
					"RFC 3339, such as 2030-01-31T09:00:00Z", key))
			}
		case strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") && !slices.Contains(policy.Annotations(), key):
			results = append(results, warn(check, "the annotation %s has no effect; those that do are %s", key,
				strings.Join(policy.Annotations(), ", ")))
		}
	}
	rules := e.policy()
	if rules.Invalid != "" {
		return append(results, fail(check, rules.Invalid, "kubectl edit namespace %s", e.namespace.Name))
	}
	var limits []string
	list := func(name string, patterns v1alpha1.Patterns) {
		if patterns != nil {
			limits = append(limits, fmt.Sprintf("%s: %s", name, cmp.Or(strings.Join(patterns, ", "), "none")))
		}
	}
	list("groups", rules.AllowedGroups)
	list("labels", rules.AllowedLabels)
	list("sizes", rules.AllowedSizes)
	if rules.MaxRunners != nil {
		limits = append(limits, "at most "+plural.Count(*rules.MaxRunners, "runner"))
	}
	if len(limits) > 0 {
		results = append(results, ok(check, "%s", strings.Join(limits, "; ")))
	}
	if rules.MaxRunners != nil && !rules.IsRestricted() {
		results = append(results, warn(check, "a team that gets registration tokens can pass max-runners; "+
			"set %s, even to *, so that it must use JIT", v1alpha1.AnnotationAllowedLabels))
	}
	for _, pattern := range rules.AllowedSizes {
		if rules.Sizes != nil && !slices.ContainsFunc(rules.Sizes, v1alpha1.Patterns{pattern}.Allow) {
			results = append(results, warn(check,
				"%s has the entry %.60q, which matches no size; the known ones are: %s",
				v1alpha1.AnnotationAllowedSizes, pattern, strings.Join(rules.Sizes, ", ")))
		}
	}
	if rules.Credential != "" {
		results = append(results, e.checkPickedCredential(ctx, rules.Credential))
	}
	return results
}

func (e *examination) checkPickedCredential(ctx context.Context, name string) Result {
	const check = credentialCheck
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	key := client.ObjectKey{Namespace: e.installation.Namespace(), Name: name}
	label := fmt.Sprintf("kubectl -n %s label secret %s %s=true", key.Namespace, name, v1alpha1.LabelCredential)
	switch err := e.cluster.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return fail(check, fmt.Sprintf("the namespace picks Secret %s, which does not exist", key),
			"kubectl -n %s create secret generic %s --from-literal=github_token=TOKEN && %s",
			key.Namespace, name, label)
	case err != nil:
		return unreadable(check, err)
	case secret.Labels[v1alpha1.LabelCredential] != "true":
		return fail(check, fmt.Sprintf("the namespace picks Secret %s, which is not labelled as a credential", key),
			"%s", label)
	default:
		return ok(check, "the namespace picks Secret %s", key)
	}
}
