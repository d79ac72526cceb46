package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PoolStatus is the status of every kind that keeps a number of runners.
type PoolStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// DesiredReplicas is the number of runners asked for.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`
	// Replicas counts released pods whose runner has not ended. Parked pods are left out.
	// +optional
	Replicas int32 `json:"replicas"`
	// UpdatedReplicas counts the replicas that have the current spec hash.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// OutdatedReplicas counts the replicas that wait to be replaced.
	// +optional
	OutdatedReplicas int32 `json:"outdatedReplicas"`
	// ReadyReplicas counts the updated replicas whose pod is ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// AvailableReplicas counts the ready replicas that are online at GitHub.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// BusyReplicas counts the replicas that run a job.
	// +optional
	BusyReplicas int32 `json:"busyReplicas"`
	// Selector finds the pods, for the scale subresource.
	Selector string `json:"selector,omitempty"`
	// Conditions are Ready, and while they hold, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The condition types, with the meaning that kstatus gives them.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)

// Reason is the reason of a condition or an event.
type Reason string

// Reasons for which all is well, or will be without anyone's help.
const (
	ReasonRunnersOnline       Reason = "RunnersOnline"
	ReasonStarting            Reason = "Starting"
	ReasonRollingOut          Reason = "RollingOut"
	ReasonScalingDown         Reason = "ScalingDown"
	ReasonDraining            Reason = "Draining"
	ReasonRecreating          Reason = "Recreating"
	ReasonWaitingForToken     Reason = "WaitingForToken"
	ReasonRegistrationLimited Reason = "RegistrationLimited"
	ReasonGitHubUnavailable   Reason = "GitHubUnavailable"
	ReasonRateLimited         Reason = "RateLimited"
	ReasonUnschedulable       Reason = "Unschedulable"
	ReasonQuotaExceeded       Reason = "QuotaExceeded"
	ReasonPodTerminating      Reason = "PodTerminating"
	ReasonNotInjected         Reason = "NotInjected"
	ReasonScaled              Reason = "Scaled"
	ReasonWaitLimitReached    Reason = "WaitLimitReached"
	ReasonNodeLost            Reason = "NodeLost"
	ReasonCleanupAbandoned    Reason = "CleanupAbandoned"
	ReasonRunnerLost          Reason = "RunnerLost"
	ReasonRunnerReplaced      Reason = "RunnerReplaced"
	ReasonDisruptionBudget    Reason = "DisruptionBudget"
	ReasonLogUnreadable       Reason = "LogUnreadable"
	ReasonGitHubHostChanged   Reason = "GitHubHostChanged"
	ReasonSuspended           Reason = "Suspended"
	ReasonCapped              Reason = "Capped"
	ReasonPaced               Reason = "Paced"
	ReasonHeldByGate          Reason = "HeldByGate"
	ReasonSessionConflict     Reason = "SessionConflict"
	ReasonScaleSetLost        Reason = "ScaleSetLost"
	ReasonStatisticsStuck     Reason = "StatisticsStuck"
	ReasonJobKilled           Reason = "JobKilled"
	ReasonRunnerExpiring      Reason = "RunnerExpiring"
)

// Reasons that someone must act on.
const (
	ReasonNotOptedIn               Reason = "NotOptedIn"
	ReasonScopeNotAllowed          Reason = "ScopeNotAllowed"
	ReasonInvalidSpec              Reason = "InvalidSpec"
	ReasonNameConflict             Reason = "NameConflict"
	ReasonCredentialInvalid        Reason = "CredentialInvalid"
	ReasonGitHubRefused            Reason = "GitHubRefused"
	ReasonServiceAccountIncomplete Reason = "ServiceAccountIncomplete"
	ReasonPodRefused               Reason = "PodRefused"
	ReasonImagePullFailed          Reason = "ImagePullFailed"
	ReasonContainerConfigInvalid   Reason = "ContainerConfigInvalid"
	ReasonCrashLoop                Reason = "CrashLoop"
	ReasonRunnerOutdated           Reason = "RunnerOutdated"
	ReasonNeverOnline              Reason = "NeverOnline"
	ReasonTargetNotFound           Reason = "TargetNotFound"
	ReasonTargetTaken              Reason = "TargetTaken"
	ReasonNeverScalesUp            Reason = "NeverScalesUp"
	ReasonRepositoryMoved          Reason = "RepositoryMoved"
	ReasonUnreadable               Reason = "Unreadable"
	ReasonTooManyReplicas          Reason = "TooManyReplicas"
	ReasonGroupNotAllowed          Reason = "GroupNotAllowed"
	ReasonLabelNotAllowed          Reason = "LabelNotAllowed"
	ReasonTokenNotAllowed          Reason = "TokenNotAllowed"
	ReasonInvalidPolicy            Reason = "InvalidPolicy"
	ReasonScaleSetTaken            Reason = "ScaleSetTaken"
	ReasonServedByARC              Reason = "ServedByARC"
)

// NeedsAction reports whether the reason lasts until a person does something, which makes a condition Stalled.
func (r Reason) NeedsAction() bool {
	switch r {
	case ReasonNotOptedIn, ReasonScopeNotAllowed, ReasonInvalidSpec, ReasonNameConflict, ReasonCredentialInvalid,
		ReasonGitHubRefused, ReasonServiceAccountIncomplete, ReasonPodRefused, ReasonImagePullFailed,
		ReasonContainerConfigInvalid, ReasonCrashLoop, ReasonRunnerOutdated, ReasonNeverOnline, ReasonTargetNotFound,
		ReasonTargetTaken, ReasonNeverScalesUp, ReasonRepositoryMoved, ReasonUnreadable, ReasonTooManyReplicas,
		ReasonGroupNotAllowed, ReasonLabelNotAllowed, ReasonTokenNotAllowed, ReasonInvalidPolicy, ReasonScaleSetTaken,
		ReasonServedByARC:
		return true
	default:
		return false
	}
}
