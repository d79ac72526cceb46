package github

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
)

// Error is a failure to get an answer from GitHub. Its text holds no secret.
type Error struct {
	// Reason is one of CredentialInvalid, GitHubRefused, RateLimited, GitHubUnavailable and RepositoryMoved.
	Reason v1alpha1.Reason
	// Status is the HTTP status, or zero if there was no reply.
	Status  int
	Message string
	// Kind is the .NET type by which the scale-set service names an error.
	Kind string
	// RetryAt is the earliest time to ask again, if GitHub named one.
	RetryAt time.Time
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	text := fmt.Sprintf("GitHub answered %d: %s", e.Status, e.Message)
	switch {
	case e.Reason == v1alpha1.ReasonRateLimited:
		return text + "; Paddock waits as told and then goes on"
	case e.Kind != "":
		return text
	case e.Status == http.StatusUnauthorized:
		return text + "; replace the credential"
	case e.Status == http.StatusForbidden || e.Status == http.StatusNotFound:
		return text + "; check the name, and that the credential may manage self-hosted runners there"
	default:
		return text
	}
}

// isPause reports whether GitHub's refusal still holds for further requests. The error may be nil.
func isPause(refusal *Error, now time.Time) bool {
	return refusal != nil && now.Before(refusal.RetryAt)
}

// InvalidCredential is the error for a credential that cannot be used as it is.
func InvalidCredential(format string, args ...any) *Error {
	return &Error{Reason: v1alpha1.ReasonCredentialInvalid, Message: fmt.Sprintf(format, args...)}
}

func unavailable(message string) *Error {
	return &Error{Reason: v1alpha1.ReasonGitHubUnavailable, Message: message}
}

// ClusterTrouble keeps an error of the API server's, if there is one, from being reported as GitHub's.
func ClusterTrouble(consequence string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Reason: v1alpha1.ReasonWaitingForToken, Message: consequence + ": " + err.Error()}
}

// AsError finds the *Error in err. Anything else, such as a time-out, means that GitHub is unavailable.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if moved, ok := errors.AsType[*MovedError](err); ok {
		failure := &Error{Reason: v1alpha1.ReasonRepositoryMoved, Message: moved.Error()}
		if moved.Denial == "" {
			failure.Message += "; write the new name in the spec"
		}
		return failure
	}
	return unavailable("GitHub cannot be reached: " + err.Error())
}

// StateOf is what a status says of a failure to get an answer about a scope.
func StateOf(scope v1alpha1.Scope, err error) condition.State {
	failure := AsError(err)
	return condition.New(failure.Reason, "%s %s: %v", scope.Kind, scope.Name, failure)
}

// HasStatus reports whether err is a reply with that status.
func HasStatus(err error, status int) bool { return err != nil && AsError(err).Status == status }

// The kinds of error that the scale-set service gives. It does not keep to one status for each.
const (
	kindJobStillRunning = "JobStillRunningException"
	kindAgentExists     = "AgentExistsException"
	kindAgentNotFound   = "AgentNotFoundException"
	KindSessionConflict = "RunnerScaleSetSessionConflictException"
	KindSessionExpired  = "RunnerScaleSetSessionExpiredException"
	KindAdmin           = "RunnerAdminException"
	KindSetNotFound     = "RunnerScaleSetNotFoundException"
)

// HasKind reports whether err is an error of the scale-set service, of one of those kinds.
func HasKind(err error, kinds ...string) bool {
	return err != nil &&
		slices.ContainsFunc(kinds, func(kind string) bool { return strings.Contains(AsError(err).Kind, kind) })
}

// IsBusy reports whether a removal was refused because the runner has a job.
func IsBusy(err error) bool {
	return HasStatus(err, http.StatusUnprocessableEntity) || HasKind(err, kindJobStillRunning)
}

// IsNameTaken reports whether a JIT config was refused because a runner has its name.
func IsNameTaken(err error) bool {
	return HasStatus(err, http.StatusConflict) || HasKind(err, kindAgentExists)
}
