package autoscale

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// candidate is an autoscaled pool, as GitHub's routing sees it.
type candidate struct {
	autoscaler types.NamespacedName
	scope      v1alpha1.Scope
	// group is empty for the default one.
	group string
	// labels are in lower case, and include those that the runner adds itself.
	labels []string
}

func newCandidate(
	autoscaler types.NamespacedName, config *v1alpha1.RunnerConfig, nodeSelector map[string]string, common []string,
) candidate {
	c := candidate{autoscaler: autoscaler, scope: config.Scope()}
	if c.scope.Kind != v1alpha1.ScopeRepository && !strings.EqualFold(config.Group, "default") {
		c.group = config.Group
	}
	for _, label := range slices.Concat(config.Labels, common) {
		c.labels = append(c.labels, strings.ToLower(label))
	}
	// What the pod's node will be is known only from its node selector, or from a label that says so.
	named := func(options ...string) string {
		if i := slices.IndexFunc(options,
			func(option string) bool { return slices.Contains(c.labels, option) }); i >= 0 {
			return options[i]
		}
		return options[0]
	}
	system := cmp.Or(nodeSelector[corev1.LabelOSStable], named("linux", "windows"))
	architecture := cmp.Or(strings.Replace(nodeSelector[corev1.LabelArchStable], "amd64", "x64", 1),
		named("x64", "arm64", "arm"))
	c.labels = append(c.labels, "self-hosted", system, architecture)
	slices.Sort(c.labels)
	c.labels = slices.Compact(c.labels)
	return c
}

// couldRun reports whether the pool's runners have the job's scope and labels.
func (c candidate) couldRun(job *github.Job) bool {
	owner, _, _ := strings.Cut(job.Repository, "/")
	var inScope bool
	switch c.scope.Kind {
	case v1alpha1.ScopeRepository:
		inScope = c.scope.Name == job.Repository
	case v1alpha1.ScopeOrganization:
		inScope = !job.Personal && c.scope.Name == owner
	case v1alpha1.ScopeEnterprise:
		inScope = !job.Personal && c.scope.Name == job.Enterprise
	}
	// A job without labels names a group, and its event does not say which.
	return inScope && (len(job.Labels) > 0 || c.group != "") &&
		!slices.ContainsFunc(job.Labels, func(label string) bool {
			return !slices.Contains(c.labels, strings.ToLower(label))
		})
}

// isIn reports whether the pool's group is among those that a repository may use.
func (c candidate) isIn(visible []github.Group) bool {
	return slices.ContainsFunc(visible, func(group github.Group) bool {
		return group.Owner == c.scope.Kind && (c.group == "" && group.Default || strings.EqualFold(group.Name, c.group))
	})
}

// comparePreference orders pools so that the first that could run a job is the one that it counts for:
// the narrowest scope, the default group before others, the fewest labels, and last the name.
func comparePreference(a, b candidate) int {
	scopes := []v1alpha1.ScopeKind{v1alpha1.ScopeRepository, v1alpha1.ScopeOrganization, v1alpha1.ScopeEnterprise}
	return cmp.Or(
		cmp.Compare(slices.Index(scopes, a.scope.Kind), slices.Index(scopes, b.scope.Kind)),
		cmp.Compare(min(len(a.group), 1), min(len(b.group), 1)),
		cmp.Compare(len(a.labels), len(b.labels)),
		cmp.Compare(a.autoscaler.String(), b.autoscaler.String()),
	)
}
