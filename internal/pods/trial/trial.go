// Package trial asks the API server whether it would admit a pod, and tells its refusals apart.
package trial

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Verdict is what the API server has said of a pod.
type Verdict int

// The verdicts.
const (
	Admitted Verdict = iota
	NameTaken
	// Insecure says that Pod Security forbids the pod. That is enforced before quota, and hides it.
	Insecure
	QuotaFull
	// QuotaUncounted says that a quota is too new to have a status.
	QuotaUncounted
	// QuotaUnmet says that the pod lacks something that a quota demands, such as a limit.
	QuotaUnmet
	AccountMissing
	// NoAccess says that whoever asked may create no pod at all.
	NoAccess
	// Failed is any other error.
	Failed
)

// Create tries the pod as a dry run. The error is the API server's, unless the pod is admitted.
func Create(ctx context.Context, cluster client.Writer, pod *corev1.Pod) (Verdict, error) {
	err := cluster.Create(ctx, pod, client.DryRunAll)
	return VerdictOf(err), err
}

// Malformed tries the pod as a dry run, and returns only the API server's own objections to its fields.
func Malformed(ctx context.Context, cluster client.Writer, pod *corev1.Pod) error {
	// A webhook's or a policy's refusal starts otherwise.
	if _, err := Create(ctx, cluster, pod); apierrors.IsInvalid(err) && strings.HasPrefix(err.Error(), `Pod "`) {
		return err
	}
	return nil
}

// VerdictOf reads the result of creating a pod. The API server gives most refusals no code of their own.
func VerdictOf(err error) Verdict {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case err == nil:
		return Admitted
	case apierrors.IsAlreadyExists(err):
		return NameTaken
	case says("violates PodSecurity"):
		return Insecure
	case says("exceeded quota"):
		return QuotaFull
	case says("status unknown for quota"):
		return QuotaUncounted
	case says("error looking up service account"):
		return AccountMissing
	case says(" quota"):
		return QuotaUnmet
	case apierrors.IsForbidden(err) && says("cannot create resource"):
		return NoAccess
	default:
		return Failed
	}
}

// IsRefusal reports whether the API server has judged the object. Its silence says nothing of that.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		err != nil && strings.Contains(err.Error(), "denied the request") // A webhook chooses its own status.
}

// SecretRefusal is the reason for a Secret that the cluster will not take. It is empty if that may pass by itself.
func SecretRefusal(err error) v1alpha1.Reason {
	switch verdict := VerdictOf(err); {
	case verdict == QuotaFull:
		return v1alpha1.ReasonQuotaExceeded
	case verdict == Failed && IsRefusal(err):
		return v1alpha1.ReasonSecretRefused
	default:
		return ""
	}
}

// MayPass is true of a refusal that says little about later pods: a quota gets room again, and an account can come
// just after its pool.
func (v Verdict) MayPass() bool { return v == QuotaFull || v == QuotaUncounted || v == AccountMissing }
