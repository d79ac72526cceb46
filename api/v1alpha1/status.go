package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PoolStatus is the status of every kind that keeps a number of runners.
type PoolStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// DesiredReplicas is the number of runners asked for.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`
	// Replicas counts ungated pods whose runner has not ended. Parked pods are left out.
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
