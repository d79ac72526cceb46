package direct

import (
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	epoch   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	hasAPod = map[int]bool{9: true}
)

func countedNames() func() string {
	count := 0
	return func() string {
		count++
		return "ci-" + strconv.Itoa(count)
	}
}

func TestPodsOnTheirWayCountWhateverSlotsAreWanted(t *testing.T) {
	var m maker
	present := map[int]bool{1: true}
	slots := m.choose([]int{0, 1, 2}, present, epoch)
	require.Equal(t, []int{0, 2}, slots)
	m.create(slots, epoch, countedNames(), func(int, string) error { return nil })

	assert.Equal(t, []int{3}, m.choose([]int{1, 3, 4, 5}, present, epoch), "two are on their way, though in other slots")
	assert.Equal(t, []int{0, 2}, m.choose([]int{0, 1, 2}, present, epoch.Add(2*cacheLag)), "one that never shows is tried again")
}

func TestOnlyARefusedPodIsStillMissing(t *testing.T) {
	var m maker
	answers := []error{
		nil, apierrors.NewAlreadyExists(corev1.Resource("pods"), "ci-1"),
		apierrors.NewForbidden(corev1.Resource("pods"), "ci-2", errors.New("exceeded quota: pods")),
	}
	m.create([]int{0, 1, 2}, epoch, countedNames(), func(slot int, _ string) error { return answers[slot] })
	assert.Equal(t, []int{2}, m.choose([]int{0, 1, 2}, hasAPod, epoch))
}

func TestAnEmptyPoolsFirstPodIsMadeAlone(t *testing.T) {
	var m maker
	wanted := []int{0, 1, 2}
	slots := m.choose(wanted, nil, epoch)
	require.Equal(t, []int{0}, slots)
	m.create(slots, epoch, countedNames(), func(int, string) error { return nil })
	assert.Empty(t, m.choose(wanted, nil, epoch), "a message has brought a pass before the cache shows it")

	m.see([]corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "ci-1"}}})
	assert.Equal(t, []int{1, 2}, m.choose(wanted, map[int]bool{0: true}, epoch))
}

func TestASlotKeepsItsPodsNameUntilTheCacheShowsThatPod(t *testing.T) {
	var (
		m       maker
		mu      sync.Mutex
		newName = countedNames()
	)
	pass := func(at time.Duration, reply error) map[int]string {
		tried := map[int]string{}
		m.create(m.choose([]int{0, 1}, hasAPod, epoch.Add(at)), epoch.Add(at), newName, func(slot int, name string) error {
			mu.Lock()
			defer mu.Unlock()
			tried[slot] = name
			return reply
		})
		return tried
	}
	first := map[int]string{0: "ci-1", 1: "ci-2"}
	assert.Equal(t, first, pass(0, errors.New("the reply was lost")))
	assert.Equal(t, first, pass(0, nil))
	assert.Equal(t, first, pass(time.Hour, nil), "however late the cache is")

	m.see([]corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "ci-1"}}})
	assert.Equal(t, map[int]string{0: "ci-3", 1: "ci-2"}, pass(2*time.Hour, nil))
}
