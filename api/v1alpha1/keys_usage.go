package v1alpha1

// Keys that Paddock sets to keep account of jobs.
const (
	// LabelHasJob is on a runner's pod beside AnnotationBusy, and on a job's own pods. Their use is measured.
	LabelHasJob = keyPrefix + "has-job"
	// LabelRepository and LabelWorkflow say what a busy runner's pod runs, as far as a label's value can.
	LabelRepository = keyPrefix + "repository"
	LabelWorkflow   = keyPrefix + "workflow"
	// AnnotationHandover on the leader's Lease is what its successor needs to know.
	AnnotationHandover = keyPrefix + "handover"
)
