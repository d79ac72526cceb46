// Package placement gives each job the one pool that it counts for, and the reason.
// It has no client, clock or lock, so the autoscaler and a command can share it.
package placement

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/job"
)

// Pool is an autoscaled pool at one moment.
type Pool struct {
	Runners
	// Host is the GitHub at which they register.
	Host string
	// Name is the autoscaler's.
	Name          types.NamespacedName
	Priority, Max int32
	Standing      Standing
	// Available and Busy are the counts in the target's status.
	Available, Busy int32
	// A pool that does not follow events counts only the jobs of the Polled repositories, which are sorted.
	FollowsEvents bool
	Polled        []string
}

// Runners is what a pool's runners are, as far as its spec says.
type Runners struct {
	Scope v1alpha1.Scope
	// MovedTo is the new name of a repository scope, if it has one that the pool may follow.
	MovedTo string
	// Group is empty for the default one.
	Group string
	// Labels are sorted, in lower case, and include those that the runner adds itself.
	Labels   []string
	hardware hardware
}

// Describe reads a pool's config and its pod. The common labels are those that the operator gives every runner.
func Describe(config *v1alpha1.RunnerConfig, pod *corev1.PodSpec, common []string) Runners {
	r := Runners{Scope: config.Scope()}
	if r.Scope.Kind != v1alpha1.ScopeRepository && !strings.EqualFold(config.Group, "default") {
		r.Group = strings.ToLower(config.Group)
	}
	r.Labels = lowered(slices.Concat(config.RunnerLabels(), common))
	system, architecture := platformOf(pod, r.Labels)
	r.hardware = hardwareOf(config, pod)
	r.hardware.isUnusual = system != "linux" || architecture != "x64"
	if r.Labels = append(r.Labels, "self-hosted", system, architecture); !config.UsesToken() {
		r.Labels = lowered(LabelsAtGitHub(config, pod, common))
	}
	if config.InScaleSet() {
		r.Labels = lowered(LabelsOfSet(config, common))
	}
	slices.Sort(r.Labels)
	r.Labels = slices.Compact(r.Labels)
	return r
}

// CouldRun reports whether the runners have the job's scope and labels.
func (r *Runners) CouldRun(j *job.Job) bool {
	// A job without labels names a group, and its event does not say which.
	return r.Serves(j) && (len(j.Labels) > 0 || r.Group != "") && r.hasAll(j.Labels)
}

// Serves reports whether the job's repository is in the runners' scope.
func (r *Runners) Serves(j *job.Job) bool {
	switch owner, _, _ := strings.Cut(j.Repository, "/"); r.Scope.Kind {
	case v1alpha1.ScopeRepository:
		return r.Scope.Name == j.Repository || r.MovedTo == j.Repository
	case v1alpha1.ScopeOrganization:
		return !j.Personal && r.Scope.Name == owner
	default:
		return !j.Personal && r.Scope.Name == j.Enterprise
	}
}

func (r *Runners) hasAll(labels []string) bool {
	return !slices.ContainsFunc(labels, func(label string) bool { return !has(r.Labels, strings.ToLower(label)) })
}

func has(sorted []string, item string) bool {
	_, found := slices.BinarySearch(sorted, item)
	return found
}

// RunnerGroup is one of GitHub's groups of runners.
type RunnerGroup struct {
	ID      int64
	Name    string
	Default bool
	// Owner is the organization or, for an inherited group, the enterprise.
	Owner v1alpha1.ScopeKind
}

// IsIn reports whether the runners' group is among those that a repository may use.
func (r *Runners) IsIn(visible []RunnerGroup) bool {
	return slices.ContainsFunc(visible, func(group RunnerGroup) bool {
		return group.Owner == r.Scope.Kind && (r.Group == "" && group.Default || strings.EqualFold(group.Name, r.Group))
	})
}

// Shadows reports whether every job for the other pool's runner group would count for this pool first,
// although this one is in another group.
func (p *Pool) Shadows(other *Pool) bool {
	return p.Host == other.Host && p.Scope == other.Scope && p.Group != other.Group && p.Max > 0 &&
		compare(p, other) < 0 && p.hasAll(other.Labels)
}

// compare orders pools by priority, then the plainest hardware, then specificity: the narrowest
// scope, the default group before others, and the fewest labels. The name settles what is left.
func compare(a, b *Pool) int {
	scopes := []v1alpha1.ScopeKind{v1alpha1.ScopeRepository, v1alpha1.ScopeOrganization, v1alpha1.ScopeEnterprise}
	return cmp.Or(
		cmp.Compare(b.Priority, a.Priority),
		a.hardware.compare(b.hardware),
		cmp.Compare(slices.Index(scopes, a.Scope.Kind), slices.Index(scopes, b.Scope.Kind)),
		falseFirst(a.Group != "", b.Group != ""),
		cmp.Compare(len(a.Labels), len(b.Labels)),
		cmp.Compare(a.Name.Namespace, b.Name.Namespace),
		cmp.Compare(a.Name.Name, b.Name.Name),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}

// Standing says whether a pool can start runners now.
type Standing int

const (
	// Healthy pools get jobs first.
	Healthy Standing = iota
	// Stalled pools get the jobs for which no healthy pool has room.
	Stalled
	// Barred pools have not shown that they may register in their scope, or break their
	// namespace's policy. They get no queued job.
	Barred
)

// StandingOf judges a pool by its latest status, even if it has been scaled since.
// Trouble that usually passes, such as the wait for a new node, counts once the pool has not been ready for that long.
func StandingOf(status *v1alpha1.PoolStatus, wait time.Duration, now time.Time) Standing {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return Healthy
	}
	switch reason := v1alpha1.Reason(ready.Reason); {
	case reason.Is(v1alpha1.Harmless):
		return Healthy
	case reason.Is(v1alpha1.Blocked), reason.NeedsAction(), now.Sub(ready.LastTransitionTime.Time) >= wait:
		return Stalled
	default:
		return Healthy
	}
}
