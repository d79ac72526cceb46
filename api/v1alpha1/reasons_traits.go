package v1alpha1

// Trait is a way in which Paddock treats some reasons alike.
type Trait uint16

// The traits.
const (
	// Ready makes the Ready condition true.
	Ready Trait = 1 << iota
	// Serving says that the pool's runners take jobs.
	Serving
	// Routine is part of a pool's ordinary life, and worth no event.
	Routine
	// Harmless never makes another pool the better one for a job, however long it lasts.
	Harmless
	// Intended gives an event that is no warning.
	Intended
	// Withheld says that a setting keeps runners from starting, and nothing is broken.
	Withheld
	// Blocked says that no runner can start now, though that passes by itself.
	Blocked
	// NoRoom says that the cluster has no place for another pod.
	NoRoom
	// Dormant is the word of an autoscaler that has not looked at its pool's size.
	Dormant
	// Unlisted says that GitHub does not show the pool's runners.
	Unlisted
	// Denied is a verdict of the namespace's policy.
	Denied
	// BadSpec says that the manifest cannot be used as it is. The pool may go on with its last good template.
	BadSpec
	// stalled lasts until a person does something.
	stalled
)

// traits is the one place that classifies reasons. One without a row passes by itself, and is worth a warning.
var traits = map[Reason]Trait{
	ReasonRunnersOnline:       Routine | Harmless | Serving | Ready,
	ReasonRollingOut:          Routine | Harmless | Serving,
	ReasonScalingDown:         Routine | Harmless | Serving,
	ReasonStarting:            Routine | Harmless,
	ReasonWaitingForToken:     Routine,
	ReasonScaled:              Ready,
	ReasonDraining:            Intended,
	ReasonRecreating:          Intended,
	ReasonPaced:               Intended | Withheld,
	ReasonCapped:              Blocked | Withheld,
	ReasonQuotaExceeded:       Blocked | NoRoom,
	ReasonUnschedulable:       NoRoom,
	ReasonRegistrationLimited: Blocked,
	ReasonRateLimited:         Blocked | Unlisted,
	ReasonGitHubUnavailable:   Blocked | Unlisted,
	// It is as its spec asks, so GitOps tools must not wait for more. That spec says whether it still is suspended.
	ReasonSuspended: Intended | Withheld | Harmless | Ready | Dormant,
	ReasonStandby:   Intended | Withheld | Harmless | Ready,
	// These pools lack nothing for a job.
	ReasonSparesCapped: Intended | Withheld | Harmless | Serving | Ready,
	ReasonSlotSetAside: Harmless | Serving | Ready,

	ReasonCredentialInvalid:        stalled | Unlisted,
	ReasonGitHubRefused:            stalled | Unlisted,
	ReasonScopeNotAllowed:          stalled | Denied,
	ReasonScopeShared:              stalled | Denied,
	ReasonTokenNotAllowed:          stalled | Denied,
	ReasonGroupNotAllowed:          stalled | Denied,
	ReasonLabelNotAllowed:          stalled | Denied,
	ReasonSizeNotAllowed:           stalled | Denied,
	ReasonUnknownSize:              stalled | Denied,
	ReasonInvalidPolicy:            stalled | Denied,
	ReasonNotOptedIn:               stalled | Dormant,
	ReasonInvalidSpec:              stalled | BadSpec,
	ReasonNameConflict:             stalled,
	ReasonServiceAccountIncomplete: stalled,
	ReasonPodRefused:               stalled,
	ReasonImagePullFailed:          stalled,
	ReasonContainerConfigInvalid:   stalled,
	ReasonCrashLoop:                stalled,
	ReasonRunnerOutdated:           stalled,
	ReasonNeverOnline:              stalled,
	ReasonTargetNotFound:           stalled | Dormant,
	ReasonTargetTaken:              stalled,
	ReasonNeverScalesUp:            stalled,
	ReasonRepositoryMoved:          stalled,
	ReasonUnreadable:               stalled | BadSpec,
	ReasonTooManyReplicas:          stalled | BadSpec,
	ReasonScaleSetTaken:            stalled,
	ReasonServedByARC:              stalled,
	ReasonDockerUnavailable:        stalled,
	ReasonSecretRefused:            stalled,
}

// Is reports whether the reason has the trait.
func (r Reason) Is(trait Trait) bool { return traits[r]&trait != 0 }

// NeedsAction reports whether the reason lasts until a person does something, which makes a condition Stalled.
func (r Reason) NeedsAction() bool { return r.Is(stalled) }
