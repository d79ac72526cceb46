package decide_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// flaw is something that stays wrong with a slot or a template, where the model's other faults pass.
type flaw string

const (
	lostVolume  flaw = "slot 0 has lost its volume"
	brokenCache flaw = "the cache of slot 0 crashes its runner"
	slowInit    flaw = "an init container outlasts the deadline"
	quitter     flaw = "every runner exits with 0 at once"
	crasher     flaw = "every runner exits with 1 at once"
	glutton     flaw = "every runner is killed at once"
)

// suffer takes a pod that is about to start where the flaw leads, and reports false if it leaves that pod alone.
func (w *world) suffer(m *machine) bool {
	switch {
	case w.flaw == lostVolume && m.slot == 0:
		if len(m.pod.Status.Conditions) == 0 {
			m.change(func(pod *corev1.Pod) { unschedulable(pod, w.now, volumeConflict) })
		}
	case w.flaw == slowInit:
		m.stage, m.next = pulling, w.now.Add(deadline+time.Minute)
		m.change(func(pod *corev1.Pod) {
			bind(pod, w.now)
			setRunner(pod, waiting("PodInitializing"))
			pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "fetch", State: running(w.now)}}
		})
	case w.flaw == brokenCache && m.slot == 0, w.flaw == quitter, w.flaw == crasher, w.flaw == glutton:
		m.stage = ended
		m.change(func(pod *corev1.Pod) {
			bind(pod, w.now)
			setRunner(pod, exited(map[flaw]int32{brokenCache: 1, crasher: 1, glutton: 137}[w.flaw]))
		})
	default:
		return false
	}
	return true
}

// afflict gives a pool that has been through the faults and is at zero a flaw, and then that many jobs.
func afflict(t *testing.T, seed uint64, f flaw, desired, jobs int) *model {
	m := newModel(seed, "")
	m.work(t, 300)
	m.desired, m.queued, m.quota, m.rivalJobs = 0, 0, 0, 0
	m.setCap(0)
	m.revision++
	m.rest()
	m.flaw, m.desired, m.queued, m.wakeAt = f, desired, jobs, m.now
	return m
}

func TestNoFlawOfOneSlotAndNoSlownessStopsAPool(t *testing.T) {
	for _, f := range []flaw{lostVolume, brokenCache, slowInit} {
		for seed := uint64(plainSeeds - 4); seed < allSeeds; seed++ {
			if newModel(seed, "").isInSet && f != slowInit {
				continue // It has no claims.
			}
			t.Run(fmt.Sprint(f, ", seed ", seed), func(t *testing.T) {
				t.Parallel()
				m := afflict(t, seed, f, 1+int(seed%3), 2)
				var stalled time.Duration
				for end := m.now.Add(3 * deadline); m.now.Before(end); m.second() {
					if m.outcome.State.Reason.NeedsAction() {
						stalled += time.Second
					}
				}
				require.Empty(t, m.harm)
				assert.Zero(t, m.queued)
				// Only another slot's runner can tell a broken cache from a broken template.
				assert.LessOrEqual(t, stalled, map[flaw]time.Duration{brokenCache: time.Minute}[f])
				assert.LessOrEqual(t, m.replicas, m.desired+1)
			})
		}
	}
}

func TestAPoolWhoseRunnersCannotWorkIsNeverCalledHealthy(t *testing.T) {
	for _, f := range []flaw{quitter, crasher, glutton} {
		for seed := uint64(plainSeeds - 4); seed < allSeeds; seed++ {
			t.Run(fmt.Sprint(f, ", seed ", seed), func(t *testing.T) {
				t.Parallel()
				m := afflict(t, seed, f, 1+int(seed%3), 2)
				began, made := m.now, m.made
				for ; m.now.Sub(began) < 3*deadline; m.second() {
					if m.now.Sub(began) > time.Minute {
						require.Equal(t, v1alpha1.ReasonCrashLoop, m.outcome.State.Reason, m.now.Sub(began))
					}
				}
				assert.LessOrEqual(t, m.made-made, 25)
			})
		}
	}
}
