package decide

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// Settings are the limits on a runner's life.
type Settings struct {
	// StartDeadline is how long a bound pod may go without being online.
	StartDeadline time.Duration
	// BusyWaitLimit is how long a drain waits for each job.
	BusyWaitLimit time.Duration
	// RemovalGrace is the longest grace period for a pod that has no job.
	RemovalGrace time.Duration
	// StablePeriod is how long a runner must stay online to end a back-off without a job.
	StablePeriod time.Duration
	Backoff      record.BackoffPolicy
	pause.Waits
}

// Snapshot is everything that a step knows of the world. Any of it may be out of date.
type Snapshot struct {
	Settings  Settings
	Group     poolkey.Group
	Namespace policy.Namespace
	Owner     Owner
	// Template is the pod that the owner would create. Its Object is nil if the owner creates none.
	Template Pod
	Agent    record.Agent
	Pods     []Pod
	// Ended are the pods whose end has not been judged yet. They may be gone from Pods.
	Ended []Pod
	// Configs holds each config that those pods have, once.
	Configs []*Config
	// Standby is set while another cluster serves the pool's scale set. It says so, or what is wrong meanwhile.
	Standby condition.State
	// QueuedSince is since when the oldest job that is known to wait for this pool has done so, or zero.
	QueuedSince time.Time
	// Jobs counts the pool's queued and running jobs. It is nil if they are not known, or no cap could hold them up.
	Jobs *int
	// Secrets are removed from whatever a pod has said.
	Secrets []string
}

// Owner is what the object that holds the group wants of it.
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
	// Slots and TakesAnySlot are the planner's.
	Slots        int
	TakesAnySlot bool
	// CanAddSlots says that the owner makes pods in whichever slots the report wants, also beyond its count.
	CanAddSlots bool
	// Claims names the templates of the claims that stay with a slot.
	Claims []string
}

// Config is one runner config, and whether runners can register with it.
type Config struct {
	*v1alpha1.RunnerConfig
	// Denial is set if the namespace's policy forbids it.
	Denial condition.State
	// IsStale is true if the namespace has picked another credential or runner group since its pod was admitted,
	// or its size has been defined only since then.
	IsStale bool
	Registrar
	// AccountProblem is set if a waiting pod's service account cannot serve its jobs.
	AccountProblem condition.State
	// ListProblem is why the last list of its runners failed, and ListFailures how many have in a row.
	ListProblem  condition.State
	ListFailures int
	// Room is how many more runners GitHub's limit on registrations allows now.
	Room int
}

// Registrar is all that a step knows of the way in which a config's runners register.
type Registrar struct {
	// CanRegister is true if a pod ungated now could. RegisterProblem may be set all the same.
	CanRegister     bool
	RegisterProblem condition.State
	// StandingProblem matters even while no runner is wanted.
	StandingProblem condition.State
	// URLProblem is set if no runner can register at the config's GitHub address.
	URLProblem string
	// DependsOnFlavor says that a runner cannot register if the flavor of its image has been guessed wrongly.
	DependsOnFlavor bool
	// PacedAs names the GitHub account at whose rate they register. It is empty if there is no such rate.
	PacedAs string
	// Issues names what is issued for one pod, and IssuedLife is how long that stays good.
	Issues     string
	IssuedLife time.Duration
	// HasNotices says that GitHub tells of each job's start and end, and that no list shows who is online.
	HasNotices bool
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
	// IssuedAt is when it got a credential of its own, or zero.
	IssuedAt time.Time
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
	// PresumesJob says that only a log that shows otherwise lets the runner be retired.
	PresumesJob bool
	// MayBeUngated says that an ungating has failed, of which only the reply may have been lost.
	MayBeUngated bool

	// Result is filled in by whoever acts on the pod, and so is Refusal if something stood in the way.
	Result  Result
	Refusal condition.State
	// JobStartedAt is filled in for a pod in Actions.Time, if it can be told.
	JobStartedAt time.Time

	*podMemory
}

// Sighting is what GitHub last said of a runner. At is zero if it has never answered.
type Sighting struct {
	Listed, Online, Busy bool
	// HasStatus says that a runner with notices which is not Online has been called offline.
	HasStatus       bool
	HasCustomLabels bool
	// WasRemoved says that it is not listed because Paddock has removed it.
	WasRemoved bool
	At         time.Time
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
	case !s.Owner.Exists || !s.Owner.DeletedAt.IsZero() || s.Namespace.Terminating ||
		s.Namespace.Foreign && !s.Namespace.Uninstalling:
		return condition.New(v1alpha1.ReasonDraining, "waiting for running jobs to end before the runners are removed")
	case !s.Namespace.OptedIn:
		return condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: s.Namespace.OptInHint}
	case s.Owner.IsSuspended:
		return condition.New(v1alpha1.ReasonSuspended, "the pool is suspended; to resume it, remove spec.suspend")
	case s.Template.Config != nil:
		return cmp.Or(s.Template.Config.Denial, s.Standby)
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

// Waiting gives, for each config, one pod that may be wanted and has not been ungated.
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
