package decide

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// Settings are the limits on a runner's life.
type Settings struct {
	// StartDeadline is how long a bound pod may go without being online.
	StartDeadline time.Duration
	// BusyWaitLimit is how long a drain waits for a job.
	BusyWaitLimit time.Duration
	// RemovalGrace is the longest grace period for a pod that has no job.
	RemovalGrace time.Duration
	// Patience is how long a passing state, such as an unscheduled pod, goes unreported.
	Patience time.Duration
	// StablePeriod is how long a runner must stay online to end a back-off without a job.
	StablePeriod time.Duration
	Backoff      plan.BackoffPolicy
}

// Snapshot is everything that a step knows of the world. Any of it may be out of date.
type Snapshot struct {
	Settings  Settings
	Pool      runnerpod.Pool
	Namespace policy.Namespace
	Owner     Owner
	// Template is the pod that the owner would create. Its Object is nil if the owner creates none.
	Template Pod
	Pods     []Pod
	// Ended are the pods whose end has not been judged yet. They may be gone from Pods.
	Ended []Pod
	// Configs holds each config that those pods have, once.
	Configs []*Config
	// QueuedSince is since when the oldest job that is known to wait for this pool has done so, or zero.
	QueuedSince time.Time
	// Limits are those that the pool shares with others. Nil means that there are none.
	Limits Limits
	// Secrets are removed from whatever a pod has said.
	Secrets []string
}

// Owner is what the object that holds the pool wants of it.
type Owner struct {
	Exists      bool
	DeletedAt   time.Time
	Desired     int
	IsSuspended bool
	// Hash is the spec hash that pods should have.
	Hash string
	// Problem is the owner's own, if it has one. It holds a rollout.
	Problem condition.State
	// WasReady carries readiness across a restart of the operator.
	WasReady bool
	// TakesAnySlot is the planner's.
	TakesAnySlot bool
}

// Config is one runner config, and whether runners can register with it.
type Config struct {
	*v1alpha1.RunnerConfig
	// Denial is set if the namespace's policy forbids it.
	Denial condition.State
	// IsStale is true if the namespace has picked another credential since its pod was admitted.
	IsStale bool
	// HasToken is true if a pod released now would find a good token, or could
	// be given a config. TokenProblem may be set all the same.
	HasToken     bool
	TokenProblem condition.State
	// PacedAs names the GitHub account at whose rate its JIT configs are made. It is empty if there is no such rate.
	PacedAs string
	// SetProblem is what is wrong with its scale set. It matters even while no runner is wanted.
	SetProblem condition.State
	// URLProblem is set if no runner can register at the config's GitHub address.
	URLProblem string
	// AccountProblem is set if a waiting pod's service account cannot serve its jobs.
	AccountProblem condition.State
	// ListProblem is why the last list of its runners failed, and ListFailures how many have in a row.
	ListProblem  condition.State
	ListFailures int
	// Room is how many more runners GitHub's limit on registrations allows now.
	Room int
}

// Pod is one pod, and what GitHub and its log say of it.
type Pod struct {
	// The owner supplies Slot, Outdated and Unwanted. A step works out the rest, in its own copy.
	plan.Pod
	Object     *corev1.Pod
	RunnerName string
	// Config is nil for a pod that this installation did not inject.
	Config   *Config
	Sighting Sighting
	Watch    Watch
	// HasJobByEvent is true if an event has just put a job on the runner, or for an ended one, ever has.
	HasJobByEvent bool
	// IsOnLeavingNode is true if its node is cordoned or marked for removal, and a successor would go elsewhere.
	IsOnLeavingNode bool
	// Words are the end of its log, which are not final while IsBeingRead.
	Words       podlog.Words
	IsBeingRead bool

	// Changes are the annotations to write, for a pod in Actions.Mark.
	Changes runnerpod.Changes
	// IsDisruption says that the runner is retired only for its node's sake, which a disruption budget can forbid.
	IsDisruption                       bool
	isNeglectful, hasLapsed, hasWorked bool

	// Result is filled in by whoever acts on the pod, and so is Refusal if something stood in the way.
	Result  Result
	Refusal condition.State

	*podMemory
}

// Sighting is what GitHub last said of a runner. At is zero if it has never answered.
type Sighting struct {
	Listed, Online, Busy bool
	At                   time.Time
	// Host is the GitHub that answered.
	Host string
}

// Watch is what has come of following a runner by name. Both fields are false if nobody is, or if GitHub failed.
type Watch struct {
	// IsActive says that every look-up so far was answered, and that none found the runner online.
	IsActive  bool
	SawOnline bool
}

// Withdrawal is why the pool may have no runners at all, if that is so. All its pods then drain.
func (s *Snapshot) Withdrawal() condition.State {
	switch {
	case !s.Owner.Exists || !s.Owner.DeletedAt.IsZero() || s.Namespace.Terminating || s.Namespace.Foreign:
		return condition.New(v1alpha1.ReasonDraining, "waiting for running jobs to end before the runners are removed")
	case !s.Namespace.OptedIn:
		return condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: s.Namespace.OptInHint}
	case s.Owner.IsSuspended:
		return condition.New(v1alpha1.ReasonSuspended, "the pool is suspended; to resume it, remove spec.suspend")
	case s.Template.Config != nil:
		return s.Template.Config.Denial
	default:
		return condition.State{}
	}
}

// isLeavingForGood reports whether the drain is one that somebody waits for, and that must therefore end.
// A pool that is suspended, or that policy has stopped, can let a job take its time.
func (s *Snapshot) isLeavingForGood() bool {
	reason := s.Withdrawal().Reason
	return reason == v1alpha1.ReasonDraining || reason == v1alpha1.ReasonNotOptedIn
}

// Waiting gives, for each config, one pod that may be wanted and has not been released.
func (s *Snapshot) Waiting() map[*Config]*corev1.Pod {
	waiting := map[*Config]*corev1.Pod{}
	// A pod that names a missing account is never created, so its absence counts as waiting.
	if len(s.Pods) < s.Owner.Desired {
		waiting[s.Template.Config] = s.Template.Object
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		if !pod.Outdated && !pod.Unwanted && s.Owner.Desired > 0 && runnerpod.PhaseOf(pod.Object) == runnerpod.Gated {
			waiting[pod.Config] = pod.Object
		}
	}
	delete(waiting, nil)
	return waiting
}
