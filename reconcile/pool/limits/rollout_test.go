package limits

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// contested is a namespace with a cap of four, in which a rival with a high priority and no job wants all of it.
type contested struct {
	*testing.T
	caps Caps
	pods map[string][]corev1.Pod
}

func newContested(t *testing.T) *contested {
	return &contested{T: t, caps: Caps{Wake: func(poolkey.Group) {}}, pods: map[string][]corev1.Pod{}}
}

// runs sets how many runners a pool has.
func (c *contested) runs(name string, count int) {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", OwnerReferences: []metav1.OwnerReference{owner}}}
	c.pods[name] = slices.Repeat([]corev1.Pod{pod}, count)
}

func (c *contested) bid(group, pool string, bid decide.Bid, priority int32) (start int) {
	bidder := Bidder{Group: poolNamed("team/" + group), Pool: poolkey.Pool{Name: pool}, Demand: func() (int, int32) { return 0, priority }}
	portion, err := c.caps.Take(bidder, bid, 4, time.Now(), func() (all []corev1.Pod, _ error) {
		for _, pods := range c.pods {
			all = append(all, pods...)
		}
		return all, nil
	})
	require.NoError(c, err)
	return portion.Start
}

func (c *contested) rivalGets() int { return c.bid("rival", "rival", decide.Bid{Target: 4}, 9) }

func TestARolloutKeepsItsRoomUntilItIsOver(t *testing.T) {
	c := newContested(t)
	c.runs("ci", 4)
	c.bid("ci", "ci", decide.Bid{Target: 8, IsRolling: true}, 0)
	c.runs("ci", 2)
	assert.Zero(t, c.rivalGets(), "two runners have gone before the pool's next bid")
	assert.Equal(t, 2, c.bid("ci", "ci", decide.Bid{Target: 8, IsRolling: true}, 0))

	c.runs("ci", 4)
	c.bid("ci", "ci", decide.Bid{Target: 8, IsRolling: true}, 0)
	c.runs("ci", 3)
	assert.Zero(t, c.rivalGets(), "a successor was lost")
	c.bid("ci", "ci", decide.Bid{Target: 8}, 0)
	assert.Zero(t, c.rivalGets(), "the last outdated runner has no successor yet")

	c.runs("ci", 4)
	c.bid("ci", "ci", decide.Bid{Target: 8}, 0)
	c.runs("ci", 3)
	assert.Equal(t, 1, c.rivalGets(), "the rollout is over")
}

func TestARolloutKeepsNoRoomThatItCannotUse(t *testing.T) {
	c := newContested(t)
	c.runs("ci", 4)
	c.bid("ci", "ci", decide.Bid{Target: 4, IsRolling: true}, 0)
	c.runs("ci", 1)
	c.bid("ci", "ci", decide.Bid{Target: 2, IsRolling: true}, 0)
	assert.Equal(t, 2, c.rivalGets())
}

func TestTheRoomOfADeploymentsOldSetGoesToItsNewOne(t *testing.T) {
	c := newContested(t)
	c.runs("old", 4)
	c.bid("old", "ci", decide.Bid{Target: 4}, 0)
	c.bid("new", "ci", decide.Bid{Target: 8}, 0)
	c.bid("old", "old", decide.Bid{}, 0)
	c.runs("old", 0)
	assert.Zero(t, c.rivalGets(), "the old set was deleted before its pods had gone")
	c.caps.Forget(poolNamed("team/old"))
	assert.Zero(t, c.rivalGets(), "and is forgotten before the new one has bid")
	assert.Equal(t, 4, c.bid("new", "ci", decide.Bid{Target: 8}, 0))
}
