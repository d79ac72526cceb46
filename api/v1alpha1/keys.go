package v1alpha1

const keyPrefix = "actions.summerwind.dev/"

// Keys that administrators and teams set.
const (
	// LabelOptIn on a namespace names the installation that serves it. Paddock
	// copies it to runner pods, so that each installation guards only its own.
	LabelOptIn = keyPrefix + "runners"
	// DefaultOptInValue is the value of LabelOptIn unless the installation has another.
	DefaultOptInValue = "enabled"
	// AnnotationAllowedScopes on a namespace lists what it may use the shared credential for.
	AnnotationAllowedScopes = keyPrefix + "allowed-scopes"
	// AnnotationAllowedGroups and AnnotationAllowedLabels on a namespace list the runner groups and the labels that
	// its runners may have. Absent, each allows all.
	AnnotationAllowedGroups = keyPrefix + "allowed-groups"
	AnnotationAllowedLabels = keyPrefix + "allowed-labels"
	// AnnotationAllowedSizes on a namespace lists the sizes that its runners may have. Each must then have one.
	AnnotationAllowedSizes = keyPrefix + "allowed-sizes"
	// AnnotationAdoptScaleSets on a namespace lists the scale sets that it may take over with a shared credential.
	AnnotationAdoptScaleSets = keyPrefix + "adopt-scale-sets"
	// AnnotationMaxRunners on a namespace caps its runners, over all its pools.
	AnnotationMaxRunners = keyPrefix + "max-runners"
	// AnnotationCredential on a namespace picks one of the operator's Secrets in place of the default one.
	// Admission copies it to each runner pod, whose runner must be removed with the credential that registered it.
	AnnotationCredential = keyPrefix + "credential"
	// AnnotationGivenGroup on a pod records the runner group that its namespace gave it, for want of its own.
	AnnotationGivenGroup = keyPrefix + "given-group"
	// AnnotationARCStoppedAt on a namespace is when actions-runner-controller stopped there, in RFC 3339, if that was
	// after Paddock's installation. Paddock trusts the names of its older pods, and unregisters the idle ones.
	AnnotationARCStoppedAt = keyPrefix + "arc-stopped-at"
	// LabelCredential with the value "true" lets namespaces pick a Secret in the operator's namespace.
	LabelCredential = keyPrefix + "credential"
	// AnnotationRestartedAt in a template, or on a Runner, replaces the runners when it changes.
	AnnotationRestartedAt = keyPrefix + "restarted-at"
	// LabelRunner with the value "true" asks for a pod to become a runner.
	LabelRunner = keyPrefix + "runner"
	// AnnotationConfig holds a pod's RunnerConfig as YAML or JSON.
	AnnotationConfig = keyPrefix + "runner-config"
	// AnnotationAllowDisruption with the value "true" turns the busy guard off for one pod, and
	// carries out a deletion or eviction that the guard has refused.
	AnnotationAllowDisruption = keyPrefix + "allow-disruption"
)

// Keys that Paddock sets.
const (
	// LabelInstallation holds the mark of the installation that made an object.
	LabelInstallation = keyPrefix + "installation"
	// LabelTemplateHash holds the hash of what shaped a pod.
	LabelTemplateHash = "runner-template-hash"
	// LabelRunnerSet is what a RunnerSet's StatefulSet selects on.
	LabelRunnerSet = keyPrefix + "runnerset"
	// LabelSize names the size that admission has given a runner pod.
	LabelSize = keyPrefix + "size"
	// LabelReplicaSet names the RunnerReplicaSet of a Runner and its pod.
	LabelReplicaSet = keyPrefix + "replica-set"
	// LabelDeployment tells the RunnerReplicaSets that Paddock made from those that actions-runner-controller left.
	LabelDeployment = keyPrefix + "deployment"
	// LabelState says which part of Paddock keeps its state in a ConfigMap.
	LabelState = keyPrefix + "state"

	// AnnotationMuted records that the runner's custom labels may be gone at GitHub, so that the pod must be replaced.
	AnnotationMuted = keyPrefix + "muted"
	// AnnotationJobStartedAt is the start of the latest job of a persistent runner, from which the wait limit counts.
	AnnotationJobStartedAt = keyPrefix + "job-started-at"
	// AnnotationRunnerName is the runner's name at GitHub, written when the pod is ungated.
	AnnotationRunnerName = keyPrefix + "runner-name"
	// AnnotationSlot is the slot of an AutoscalingRunnerSet's pod, whose name does not tell.
	AnnotationSlot = keyPrefix + "slot"
	// AnnotationUnregistered records that a pod's runner can take no more jobs.
	AnnotationUnregistered = keyPrefix + "unregistered"
	// AnnotationRemovalRequested is the time at which the busy guard first refused to let a pod go.
	AnnotationRemovalRequested = keyPrefix + "removal-requested-at"
	// AnnotationGitHubHost is the GitHub at which a pod's runner registers.
	AnnotationGitHubHost = keyPrefix + "github-host"
	// AnnotationJITSecret names the Secret from which a pod reads its JIT config. It is new for each pod.
	AnnotationJITSecret = keyPrefix + "jit-secret"
	// AnnotationJITIssuedAt is the time at which that config was made, written when the pod is ungated.
	AnnotationJITIssuedAt = keyPrefix + "jit-issued-at"
	// AnnotationScaleSetID is the id of the scale set that the runner has joined, written when the pod is ungated.
	AnnotationScaleSetID = keyPrefix + "scale-set-id"
	// AnnotationUngatedAt is the time at which Paddock lifted a pod's gate.
	AnnotationUngatedAt = keyPrefix + "released-at"
	// AnnotationCABundle holds the administrator's CA bundle, which reaches the containers as a file.
	AnnotationCABundle = keyPrefix + "ca-bundle"
	// AnnotationCacheRedirect and AnnotationDockerWrapper hold the two scripts that lead a job to the cluster's cache.
	AnnotationCacheRedirect = keyPrefix + "cache-redirect"
	AnnotationDockerWrapper = keyPrefix + "docker-wrapper"
	// AnnotationCache, if "false" on an AutoscalingRunnerSet or its template, stands for the config field cache.
	AnnotationCache = keyPrefix + "cache"
	// AnnotationDockerUsers is the /etc/passwd of a rootless Docker sidecar. Only a pod with one has it.
	AnnotationDockerUsers = keyPrefix + "docker-users"
	// AnnotationBusy is on a pod whose job has lasted some seconds.
	AnnotationBusy = keyPrefix + "busy"
	// AnnotationNodeHints lists the annotations for node autoscalers that Paddock has set, to tell them from a user's.
	AnnotationNodeHints = keyPrefix + "node-hints"
	// AnnotationJobPodTemplate holds the container hooks' template file.
	AnnotationJobPodTemplate = keyPrefix + "job-pod-template"
	// AnnotationMetadataHash on a Runner covers the labels and annotations of its set's template.
	AnnotationMetadataHash = keyPrefix + "metadata-hash"

	// SchedulingGate holds every runner pod until the reconciler ungates it.
	SchedulingGate = keyPrefix + "release"
	// AnnotationServedBy on an owner of runners says which installation answers for its FinalizerDrain.
	AnnotationServedBy = keyPrefix + "served-by"
	// AnnotationChartObjects lists those of an AutoscalingRunnerSet's Helm release that Paddock has yet to set free.
	AnnotationChartObjects = keyPrefix + "chart-objects"
	// FinalizerDrain holds an owner of runners until their jobs have ended.
	FinalizerDrain = keyPrefix + "drain"
	// FinalizerChartObjects holds an AutoscalingRunnerSet until the other objects of its Helm release are free to go.
	FinalizerChartObjects = keyPrefix + "chart-objects"
	// FinalizerJobObjects holds a pod with container hooks until its job's objects are gone.
	FinalizerJobObjects = keyPrefix + "job-objects"
)

// Labels that actions-runner-controller puts on pods, and that users select on.
const (
	LabelActionsRunner        = "actions-runner"
	LabelInjectToken          = "actions-runner-controller/inject-registration-token"
	LabelRunnerSetName        = "runnerset-name"
	LabelRunnerDeploymentName = "runner-deployment-name"
	LabelPodTemplateHash      = "pod-template-hash"
)

// LabelRunnerPod is what the container hooks put on a job's pods, Jobs and Secrets.
const LabelRunnerPod = "runner-pod"

// Names with a meaning inside a runner pod.
const (
	ContainerRunner    = "runner"
	ContainerDocker    = "docker"
	ContainerExternals = "paddock-externals"
	// ContainerRegister registers a runner of the Official flavor, and ContainerPrepare one of Summerwind's.
	ContainerRegister = "paddock-register"
	ContainerPrepare  = "paddock-prepare"
	// ContainerReserve does nothing but request the room that the runner's job pod will need on the same node.
	ContainerReserve = "paddock-reserve"

	VolumeWork      = "work"
	VolumeRunner    = "runner"
	VolumeVarRun    = "var-run"
	VolumeExternals = "dind-externals"
	// VolumeDockerUsers holds AnnotationDockerUsers.
	VolumeDockerUsers = "paddock-docker-users"

	// ProvidedServiceAccount is the account, shared by a namespace, that Paddock makes for the container hooks.
	ProvidedServiceAccount = "paddock-runner"
)

// Limits on what users write.
const (
	MaxConfigBytes = 32 * 1024
	MaxLabels      = 100
	MaxLabelLength = 256
	MaxReplicas    = 10000
	// MaxSetNameLength leaves room for the revision hash in a StatefulSet's pod label.
	MaxSetNameLength = 52
	// MaxKubernetesModePodName is where the container hooks cut a pod's name to name its job pod.
	MaxKubernetesModePodName = 54
	// MaxKubernetesModeSetName leaves room for a dash and a four-digit ordinal.
	MaxKubernetesModeSetName = MaxKubernetesModePodName - 5
)
