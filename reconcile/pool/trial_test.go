package pool

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestOnlyTheClustersVerdictOnAPodStallsItsPool(t *testing.T) {
	forbidden := func(why string) error {
		return apierrors.NewForbidden(corev1.Resource("pods"), "ci-0", errors.New(why))
	}
	for want, errs := range map[v1alpha1.Reason][]error{
		v1alpha1.ReasonQuotaExceeded: {forbidden("exceeded quota: pods")},
		v1alpha1.ReasonPodRefused:    {forbidden("violates PodSecurity"), apierrors.NewBadRequest("no"), errors.New(`admission webhook "a" denied the request`)},
		v1alpha1.ReasonClusterUnavailable: {
			context.DeadlineExceeded, apierrors.NewTooManyRequests("later", 1), forbidden("status unknown for quota: pods"),
			apierrors.NewInternalError(errors.New("failed calling webhook")),
		},
	} {
		for _, err := range errs {
			assert.Equal(t, want, Refusal(err).Reason, err)
		}
	}
}
