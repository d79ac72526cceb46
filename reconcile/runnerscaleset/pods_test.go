package runnerscaleset

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock/paddock/api/v1alpha1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAPodThatTheCacheLacksIsNotMadeTwice(t *testing.T) {
	var m maker
	slots, _ := m.choose([]int{0, 1, 2}, map[int]bool{1: true}, epoch)
	require.Equal(t, []int{0, 2}, slots)
	m.learn(slots, make([]error, 2), 1, time.Minute, epoch)

	slots, _ = m.choose([]int{1, 3, 4, 5}, map[int]bool{1: true}, epoch)
	assert.Equal(t, []int{3}, slots, "two are on their way, though in other slots")
	slots, _ = m.choose([]int{0, 1, 2}, map[int]bool{1: true}, epoch.Add(2*cacheLag))
	assert.Equal(t, []int{0, 2}, slots, "one that never shows is made again")
}

func TestRefusedPodsAreTriedOneAtATimeUntilAPodGoes(t *testing.T) {
	var m maker
	wanted, present := []int{0, 1, 2, 3}, map[int]bool{0: true}
	full := apierrors.NewForbidden(corev1.Resource("pods"), "ci", errors.New("exceeded quota: pods"))
	now := epoch
	for range 20 {
		m.learn([]int{1}, []error{full}, 1, time.Minute, now)
		slots, wait := m.choose(wanted, present, now)
		require.Empty(t, slots)
		now = now.Add(wait)
		slots, _ = m.choose(wanted, present, now)
		require.Equal(t, []int{1}, slots)
	}
	assert.Equal(t, []any{time.Minute, v1alpha1.ReasonQuotaExceeded}, []any{m.pause, m.refusal.Reason})

	m.learn([]int{1}, []error{full}, 1, time.Minute, now)
	slots, _ := m.choose(wanted, nil, now)
	assert.Equal(t, []int{0}, slots)
}
