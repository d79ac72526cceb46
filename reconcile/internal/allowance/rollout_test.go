package allowance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// contested is a namespace with a cap of four, in which a rival with a high priority and no job wants all of it.
type contested struct {
	*testing.T
	caps Caps
	pods map[string][]corev1.Pod
}

func newContested(t *testing.T) *contested {
	return &contested{T: t, caps: Caps{Wake: func(runnerpod.Pool) {}}, pods: map[string][]corev1.Pod{}}
}

// runs sets how many runners a pool has.
func (c *contested) runs(name string, count int) {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", OwnerReferences: []metav1.OwnerReference{owner}}}
	c.pods[name] = slices.Repeat([]corev1.Pod{pod}, count)
}

func (c *contested) claim(name, family string, claim decide.Claim, priority int32) (start int) {
	portion, err := c.caps.Take(poolNamed("team/"+name), 4, Claim{
		Claim: claim, Family: poolNamed("team/" + family), Demand: func() Demand { return Demand{Priority: priority} },
	}, func() (all []corev1.Pod, _ error) {
		for _, pods := range c.pods {
			all = append(all, pods...)
		}
		return all, nil
	})
	require.NoError(c, err)
	return portion.Start
}

func (c *contested) rivalGets() int { return c.claim("rival", "rival", decide.Claim{Target: 4}, 9) }

func TestARolloutKeepsItsRoomUntilItIsOver(t *testing.T) {
	c := newContested(t)
	c.runs("ci", 4)
	c.claim("ci", "ci", decide.Claim{Target: 8, IsRolling: true}, 0)
	c.runs("ci", 2)
	assert.Zero(t, c.rivalGets(), "two runners have gone before the pool's next claim")
	assert.Equal(t, 2, c.claim("ci", "ci", decide.Claim{Target: 8, IsRolling: true}, 0))

	c.runs("ci", 4)
	c.claim("ci", "ci", decide.Claim{Target: 8, IsRolling: true}, 0)
	c.runs("ci", 3)
	assert.Zero(t, c.rivalGets(), "a successor was lost")
	c.claim("ci", "ci", decide.Claim{Target: 8}, 0)
	assert.Zero(t, c.rivalGets(), "the last outdated runner has no successor yet")

	c.runs("ci", 4)
	c.claim("ci", "ci", decide.Claim{Target: 8}, 0)
	c.runs("ci", 3)
	assert.Equal(t, 1, c.rivalGets(), "the rollout is over")
}

func TestARolloutKeepsNoRoomThatItCannotUse(t *testing.T) {
	c := newContested(t)
	c.runs("ci", 4)
	c.claim("ci", "ci", decide.Claim{Target: 4, IsRolling: true}, 0)
	c.runs("ci", 1)
	c.claim("ci", "ci", decide.Claim{Target: 2, IsRolling: true}, 0)
	assert.Equal(t, 2, c.rivalGets())
}

func TestTheRoomOfADeploymentsOldSetGoesToItsNewOne(t *testing.T) {
	c := newContested(t)
	c.runs("old", 4)
	c.claim("old", "ci", decide.Claim{Target: 4}, 0)
	c.claim("new", "ci", decide.Claim{Target: 8}, 0)
	c.claim("old", "old", decide.Claim{}, 0)
	c.runs("old", 0)
	assert.Zero(t, c.rivalGets(), "the old set was deleted before its pods had gone")
	c.caps.Forget(poolNamed("team/old"))
	assert.Zero(t, c.rivalGets(), "and is forgotten before the new one has claimed")
	assert.Equal(t, 4, c.claim("new", "ci", decide.Claim{Target: 8}, 0))
}
