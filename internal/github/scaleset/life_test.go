package scaleset

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// alone is a calm model of one pool that remembers its set's id, at a GitHub that ignores new labels.
// The set is named "a", and has a job that goes on, in a pod of a release that wrote no set's id.
func alone(t *testing.T) (m *model, p *simPool, pod *simPod) {
	t.Helper()
	m = newModel(uint64(atCreationOnly), nil)
	p = m.pools[2]
	m.pools = []*simPool{p}
	clear(m.pods)
	clear(m.locks)
	for _, id := range m.setIDs()[1:] {
		delete(m.sets, id)
	}
	m.edit(p, "a")
	require.NoError(t, m.unsettled())
	pod = &simPod{member: member{address: p.status.Address}, setID: p.status.ID, hasJob: true, isHeld: true}
	m.pods[p.wish.Owner] = []*simPod{pod}
	return m, p, pod
}

// edit gives a pool that name and those labels, and lets every pause pass.
func (m *model) edit(p *simPool, name string, labels ...string) {
	m.ask(p, name)
	p.wish.Config.Labels = labels
	m.wait()
}

func (m *model) wait() { m.run(5*time.Minute, func() bool { return false }) }

func TestAPoolThatIsMadeAgainOverItsPodsKeepsItsSet(t *testing.T) {
	m, p, pod := alone(t)
	p.wish.Config = nil
	m.wait()
	assert.Empty(t, p.left, "its idle runners would be dismissed")
	m.edit(p, "a")
	assert.Equal(t, pod.setID, p.status.ID)
	assert.NoError(t, m.unsettled())
}

func TestASetThatIsRenamedAndBackStaysForAPodThatKnowsOnlyItsFirstName(t *testing.T) {
	m, p, pod := alone(t)
	m.edit(p, "b")
	m.edit(p, "a")
	m.restart()
	m.wait()
	require.NoError(t, m.fault)

	pod.isHeld = false
	m.settle()
	assert.NoError(t, m.fault)
}

func TestAPoolKeepsASetThatGitHubRefusesToChangeAndSaysWhy(t *testing.T) {
	m, p, pod := alone(t)
	m.refusal = &github.Error{Reason: v1alpha1.ReasonGitHubRefused, Status: 403, Message: "not by you"}
	m.edit(p, "a", "gpu")
	require.Equal(t, pod.setID, p.status.ID)
	assert.True(t, p.life.isListening)
	assert.Empty(t, p.status.Reason)
	assert.Contains(t, p.status.Warning, "not by you")

	m.refusal = nil
	m.wait()
	assert.NoError(t, m.lackOf(p), "the change is asked for again")
	assert.NoError(t, m.fault)
}

func TestANewNameGetsANewSetWhereGitHubRefusesToChangeTheOld(t *testing.T) {
	m, p, _ := alone(t)
	m.refusal = &github.Error{Reason: v1alpha1.ReasonGitHubRefused, Status: 400}
	m.edit(p, "b", "gpu")
	assert.NoError(t, m.lackOf(p))
	assert.NoError(t, m.fault)
}
