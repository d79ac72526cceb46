package direct

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/reconcile/controller"
)

const (
	// perPass bounds the pods that one pass of a small pool makes,
	// so that the first are ungated while the rest are made.
	perPass = 32
	// cacheLag is how long a pod that has been made is waited for in the cache.
	cacheLag = 5 * time.Second
)

// maker chooses the pods to make. It has no client or clock.
type maker struct {
	// next holds each slot's pod until the cache shows it. Every try uses that one's name,
	// so neither a late cache nor a lost reply can cause a second pod.
	next map[int]nextPod
	// hasInherited is true once next has the pods that an earlier leader has made, too.
	hasInherited bool
}

type nextPod struct {
	name string
	// madeAt is when the pod was last known to exist, or zero.
	madeAt time.Time
}

func (p nextPod) isOnItsWay(now time.Time) bool { return now.Sub(p.madeAt) <= cacheLag }

// see must get the pods of every pass, so that no name is tried again once its runner may have started.
func (m *maker) see(pods []corev1.Pod) {
	if len(m.next) == 0 {
		return
	}
	isCached := make(map[string]bool, len(pods))
	for i := range pods {
		isCached[pods[i].Name] = true
	}
	maps.DeleteFunc(m.next, func(_ int, pod nextPod) bool { return isCached[pod.name] })
}

func (m *maker) expect(slot int, pod nextPod) {
	if m.next == nil {
		m.next = map[int]nextPod{}
	}
	m.next[slot] = pod
}

func (m *maker) onTheirWay(now time.Time) (count int) {
	for _, pod := range m.next {
		if pod.isOnItsWay(now) {
			count++
		}
	}
	return count
}

// choose gives the slots to fill now.
func (m *maker) choose(wanted []int, present map[int]bool, now time.Time) []int {
	slots := slices.DeleteFunc(slices.Clone(wanted), func(slot int) bool { return present[slot] })
	// The planner does not know of the pods on their way, and may have chosen other slots since.
	missing := max(len(slots)-m.onTheirWay(now), 0)
	slots = slices.DeleteFunc(slots, func(slot int) bool { return m.next[slot].isOnItsWay(now) })
	most := perPass + len(present)/8 // Each new pod brings another pass.
	switch {
	case len(present) > 0:
	case len(m.next) == 0: // A burst's first pod is ungated before the others are made, as a single job's would be.
		most = 1
	case m.onTheirWay(now) > 0:
		most = 0
	}
	return slots[:min(missing, most)]
}

// create has each slot's pod made, and remembers those that exist now.
func (m *maker) create(slots []int, now time.Time, newName func() string, create func(slot int, name string) error) {
	names := make(map[int]string, len(slots))
	for _, slot := range slots {
		if m.next[slot].name == "" {
			m.expect(slot, nextPod{name: newName()})
		}
		names[slot] = m.next[slot].name
	}
	var mu sync.Mutex
	// The group's line keeps a refusal. If a name is taken, the cache is behind.
	_ = controller.Each(slots, func(slot int) error {
		err := client.IgnoreAlreadyExists(create(slot, names[slot]))
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			m.expect(slot, nextPod{names[slot], now})
		}
		return err
	})
}
