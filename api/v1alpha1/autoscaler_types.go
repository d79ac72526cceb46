package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The metric types.
const (
	MetricPercentageBusy = "PercentageRunnersBusy"
	MetricQueuedJobs     = "TotalNumberOfQueuedAndInProgressWorkflowRuns"
)

// HorizontalRunnerAutoscalerSpec says how many runners a pool needs.
type HorizontalRunnerAutoscalerSpec struct {
	// ScaleTargetRef is the pool to scale, in the same namespace.
	ScaleTargetRef ScaleTargetRef `json:"scaleTargetRef,omitempty"`
	// MinReplicas is the least number of runners. With a workflowJob trigger they are spare, on top of the jobs.
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// MaxReplicas is the greatest number of runners.
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// Priority orders the pools that could run the same job. A higher one fills first, and overflows to the next.
	Priority int32 `json:"priority,omitempty"`
	// ScaleDownDelaySecondsAfterScaleOut is how long the count holds after it rose. Defaults to the operator's setting,
	// and to none if the target has a scale set.
	ScaleDownDelaySecondsAfterScaleOut *int32 `json:"scaleDownDelaySecondsAfterScaleOut,omitempty"`
	// Metrics holds one metric, or PercentageRunnersBusy followed by the queue metric as its fallback.
	Metrics []MetricSpec `json:"metrics,omitempty"`
	// ScaleUpTriggers makes the pool follow workflow_job events.
	// +kubebuilder:validation:MaxItems=100
	ScaleUpTriggers []ScaleUpTrigger `json:"scaleUpTriggers,omitempty"`
	// CapacityReservations add runners until they expire. Paddock never writes them.
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	// ScheduledOverrides replace the bounds at set times. The first active one wins.
	ScheduledOverrides []ScheduledOverride `json:"scheduledOverrides,omitempty"`
	// GitHubAPICredentialsFrom names the credential to read with. It is not inherited from the target.
	GitHubAPICredentialsFrom *CredentialsFrom `json:"githubAPICredentialsFrom,omitempty"`
}

// ScaleTargetRef names a pool.
type ScaleTargetRef struct {
	// Kind defaults to RunnerDeployment.
	// +kubebuilder:validation:Enum=RunnerDeployment;RunnerSet
	Kind string `json:"kind,omitempty"`
	// Name is the pool's name.
	Name string `json:"name,omitempty"`
}

// MetricSpec is a metric that Paddock polls.
type MetricSpec struct {
	// Type is PercentageRunnersBusy or TotalNumberOfQueuedAndInProgressWorkflowRuns.
	Type string `json:"type,omitempty"`
	// RepositoryNames are the repositories, without their owner, in which to count an organization's jobs.
	RepositoryNames []string `json:"repositoryNames,omitempty"`
	// ScaleUpThreshold is the busy share at which the pool grows. Defaults to "0.8".
	ScaleUpThreshold string `json:"scaleUpThreshold,omitempty"`
	// ScaleDownThreshold is the busy share under which the pool shrinks. Defaults to "0.3".
	ScaleDownThreshold string `json:"scaleDownThreshold,omitempty"`
	// ScaleUpFactor multiplies the count to grow. Defaults to "1.3".
	ScaleUpFactor string `json:"scaleUpFactor,omitempty"`
	// ScaleDownFactor multiplies the count to shrink. Defaults to "0.7".
	ScaleDownFactor string `json:"scaleDownFactor,omitempty"`
	// ScaleUpAdjustment is a number of runners to add, instead of the factor.
	ScaleUpAdjustment int32 `json:"scaleUpAdjustment,omitempty"`
	// ScaleDownAdjustment is a number of runners to remove, instead of the factor.
	ScaleDownAdjustment int32 `json:"scaleDownAdjustment,omitempty"`
}

// ScaleUpTrigger is an event that a pool follows.
type ScaleUpTrigger struct {
	// GitHubEvent selects the event.
	GitHubEvent *GitHubEventTrigger `json:"githubEvent,omitempty"`
	// Amount is accepted and ignored: a job needs one runner.
	Amount int32 `json:"amount,omitempty"`
	// Duration is how long a quiet job counts when GitHub cannot be asked about it. Defaults to 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:XValidation:rule="self.matches('^[-+]?(0|(([0-9]{1,9}([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s)|([0-9]{1,5}([.][0-9]*)?|[.][0-9]+)[mh]){1,4})$')",message="write a duration with its unit, such as 30m or 1h30m"
	// +kubebuilder:validation:MaxLength=32
	Duration *metav1.Duration `json:"duration,omitempty"`
}

// GitHubEventTrigger selects a webhook event.
type GitHubEventTrigger struct {
	// WorkflowJob counts queued and running jobs.
	WorkflowJob *AnyEvent `json:"workflowJob,omitempty"`
	// CheckRun is accepted and ignored.
	CheckRun *CheckRunTrigger `json:"checkRun,omitempty"`
	// PullRequest is accepted and ignored.
	PullRequest *PullRequestTrigger `json:"pullRequest,omitempty"`
	// Push is accepted and ignored.
	Push *AnyEvent `json:"push,omitempty"`
}

// AnyEvent is a trigger without settings.
type AnyEvent struct{}

// CheckRunTrigger is a trigger that has no effect.
type CheckRunTrigger struct {
	Types        []string `json:"types,omitempty"`
	Status       string   `json:"status,omitempty"`
	Names        []string `json:"names,omitempty"`
	Repositories []string `json:"repositories,omitempty"`
}

// PullRequestTrigger is a trigger that has no effect.
type PullRequestTrigger struct {
	Types    []string `json:"types,omitempty"`
	Branches []string `json:"branches,omitempty"`
}

// CapacityReservation is a number of runners, for a time.
type CapacityReservation struct {
	// Name is accepted and ignored.
	Name string `json:"name,omitempty"`
	// Replicas is the number of runners to add.
	Replicas int32 `json:"replicas,omitempty"`
	// EffectiveTime is accepted and ignored.
	EffectiveTime *metav1.Time `json:"effectiveTime,omitempty"`
	// ExpirationTime is when the reservation ends.
	ExpirationTime *metav1.Time `json:"expirationTime,omitempty"`
}

// ScheduledOverride is a window with other bounds.
type ScheduledOverride struct {
	// StartTime is the start of the first window, inclusive.
	StartTime metav1.Time `json:"startTime"`
	// EndTime is the end of the first window, exclusive.
	EndTime metav1.Time `json:"endTime"`
	// MinReplicas is the minimum during the window. Left out, the spec's applies.
	// +nullable
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// MaxReplicas is the maximum during the window. Left out, the spec's applies.
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// RecurrenceRule repeats the window.
	RecurrenceRule *RecurrenceRule `json:"recurrenceRule,omitempty"`
	// TimeZone is the IANA zone, such as Europe/Berlin, in which the window keeps its time of day.
	// Without it, the window recurs in the offset that startTime is written in.
	TimeZone string `json:"timeZone,omitempty"`
}

// RecurrenceRule repeats a window.
type RecurrenceRule struct {
	// Frequency is how often the window starts.
	// +kubebuilder:validation:Enum=Daily;Weekly;Monthly;Yearly
	Frequency string `json:"frequency,omitempty"`
	// Weekdays are the days, such as Monday, on which the window starts each week. They need no frequency.
	Weekdays []string `json:"weekdays,omitempty"`
	// UntilTime is the last allowed start.
	UntilTime *metav1.Time `json:"untilTime,omitempty"`
}

// HorizontalRunnerAutoscalerStatus is the count that was chosen, and why.
type HorizontalRunnerAutoscalerStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// DesiredReplicas is the count that the target was given.
	DesiredReplicas *int32 `json:"desiredReplicas,omitempty"`
	// LastSuccessfulScaleOutTime is when the count last rose.
	// +nullable
	LastSuccessfulScaleOutTime *metav1.Time `json:"lastSuccessfulScaleOutTime,omitempty"`
	// ScheduledOverridesSummary names the next scheduled change.
	ScheduledOverridesSummary string `json:"scheduledOverridesSummary,omitempty"`
	// Conditions holds Ready, whose message explains the count.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// HorizontalRunnerAutoscaler sets the replicas of a RunnerDeployment or RunnerSet.
// +kubebuilder:resource:shortName=hra
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.spec.minReplicas`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxReplicas`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.status.scheduledOverridesSummary`
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type HorizontalRunnerAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HorizontalRunnerAutoscalerSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status HorizontalRunnerAutoscalerStatus `json:"status,omitempty"`

	// Unreadable is set if the stored spec could not be decoded.
	Unreadable *Unreadable `json:"-"`
}

// HorizontalRunnerAutoscalerList is a list of HorizontalRunnerAutoscalers.
// +kubebuilder:object:root=true
type HorizontalRunnerAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HorizontalRunnerAutoscaler `json:"items"`
}
