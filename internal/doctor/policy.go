package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/policy"
)

// tokenLife is how long a registration token stays good, whatever becomes of its Secret.
const tokenLife = time.Hour

// policy is the namespace's, as far as the installation's settings are known.
func (e *examination) policy() v1alpha1.Policy {
	return policy.Settings{
		DefaultAllowedScopes: v1alpha1.ParseAllowedScopes(e.installation.Setting(inventory.SettingDefaultScopes)),
		CommonLabels:         strings.Split(e.installation.Setting(inventory.SettingCommonLabels), ","),
	}.Of(e.namespace).Policy
}

// checkPolicy has nothing to say of a namespace that has only its scopes.
func (e *examination) checkPolicy(ctx context.Context) (results []Result) {
	const check = "policy"
	for _, key := range slices.Sorted(maps.Keys(e.namespace.Annotations)) {
		if strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") && !slices.Contains(policy.Annotations(), key) {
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
	if rules.MaxRunners != nil {
		limits = append(limits, fmt.Sprintf("at most %d runners", *rules.MaxRunners))
	}
	if len(limits) > 0 {
		results = append(results, ok(check, "%s", strings.Join(limits, "; ")))
	}
	if rules.MaxRunners != nil && !rules.IsRestricted() {
		results = append(results, warn(check, "a team that gets registration tokens can pass max-runners; "+
			"set %s, even to *, so that it must use JIT", v1alpha1.AnnotationAllowedLabels))
	}
	if rules.Credential != "" {
		results = append(results, e.checkPickedCredential(ctx, rules.Credential))
	}
	return results
}

func (e *examination) checkPickedCredential(ctx context.Context, name string) Result {
	const check = "credential"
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

// checkIsolation names the other namespaces whose runners could get the jobs that are meant for this one's.
func (e *examination) checkIsolation(teams []*examination, now time.Time) (results []Result) {
	const check = "isolation"
	own := e.policy()
	if !own.IsRestricted() || own.Invalid != "" {
		return nil
	}
	var open, sharing, recent []string
	for _, team := range teams {
		other := team.policy()
		if other.Invalid != "" || !own.AllowedScopes.Overlaps(other.AllowedScopes) {
			continue
		}
		switch {
		case team == e:
		case own.AllowedLabels != nil && other.AllowedLabels == nil,
			own.AllowedGroups != nil && other.AllowedGroups == nil:
			open = append(open, other.Namespace)
			continue
		// A job that asks for a label can run in any group, and on a repository's runner, which has none.
		case own.AllowedLabels != nil && own.AllowedLabels.Overlap(other.AllowedLabels),
			own.AllowedGroups != nil && own.AllowedGroups.Overlap(other.AllowedGroups):
			sharing = append(sharing, other.Namespace)
		}
		if at := restrictedAt(team.namespace); now.Sub(at) < tokenLife {
			recent = append(recent, other.Namespace+" until "+at.Add(tokenLife).UTC().Format(time.RFC3339))
		}
	}
	if len(open) > 0 {
		results = append(results, fail(check,
			"these namespaces share a scope with it, and can take its labels or groups: "+strings.Join(open, ", "),
			"kubectl annotate namespace %s %s=LABELS %s=GROUPS", open[0], v1alpha1.AnnotationAllowedLabels,
			v1alpha1.AnnotationAllowedGroups))
	}
	if len(sharing) > 0 {
		results = append(results, warn(check, "these namespaces share a scope with it, and are allowed some of "+
			"its labels or groups: %s", strings.Join(sharing, ", ")))
	}
	if len(recent) > 0 {
		results = append(results, warn(check, "a registration token from before its namespace was restricted "+
			"may still be good: %s", strings.Join(recent, ", ")))
	}
	if len(results) == 0 {
		return []Result{ok(check, "every namespace that shares a scope with it is restricted")}
	}
	return results
}

// restrictedAt is no earlier than the last time at which the namespace could have got a token. The API server records
// when each writer last changed its fields.
func restrictedAt(namespace *corev1.Namespace) (at time.Time) {
	for _, entry := range namespace.ManagedFields {
		if entry.FieldsV1 == nil || entry.Time == nil {
			continue
		}
		fields := entry.FieldsV1.String()
		isRestriction := strings.Contains(fields, v1alpha1.AnnotationAllowedLabels) ||
			strings.Contains(fields, v1alpha1.AnnotationAllowedGroups)
		if isRestriction && (at.IsZero() || entry.Time.Time.Before(at)) {
			at = entry.Time.Time
		}
	}
	return at
}
