package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

var (
	denial   = condition.New(v1alpha1.ReasonScopeNotAllowed, "not for this namespace")
	noToken  = condition.New(v1alpha1.ReasonWaitingForToken, "asking")
	refused  = condition.New(v1alpha1.ReasonGitHubRefused, "403")
	badSpec  = condition.New(v1alpha1.ReasonInvalidSpec, "spec.labels")
	noAccess = condition.New(v1alpha1.ReasonServiceAccountIncomplete, "create pods")
)

func (b *bench) loseToken() { b.config.CanRegister, b.config.RegisterProblem = false, noToken }

func (b *bench) skipInjection(slot int) { b.at(slot).Config, b.at(slot).Object.Labels = nil, nil }

func TestActions(t *testing.T) {
	for _, c := range []struct {
		about      string
		desired    int
		pods, want string
		change     func(*bench)
	}{
		{"gated pods start", 2, "GGG", "++.", nil},
		{"not without a token", 2, "GG", "..", (*bench).loseToken},
		{"nor without the account", 2, "GG", "..", func(b *bench) { b.config.AccountProblem = noAccess }},
		{"but while lists fail", 2, "GG", "++", func(b *bench) { b.listsFail(outage, 2) }},
		{"and only within GitHub's limit", 3, "GGG", "++.", func(b *bench) { b.config.Room = 2 }},

		{"each pod takes its safe way out", 0, "GUSOIB", ".x.--.", nil},
		{"no runner is retired while lists fail", 0, "UI", "x.", func(b *bench) { b.listsFail(refused, 1) }},
		{"a pod that cannot start needs no word from GitHub", 1, "P", "x", func(b *bench) {
			b.now = b.now.Add(deadline)
		}},
		{"a pod that a drain asked for goes when idle", 2, "IB", "-.", func(b *bench) {
			annotate(b.at(0).Object, v1alpha1.AnnotationRemovalRequested)
			annotate(b.at(1).Object, v1alpha1.AnnotationRemovalRequested)
		}},
		{"a scope that is withdrawn drains", 3, "GIB", ".-.", func(b *bench) { b.config.Denial = denial }},
		{"so does a namespace that opts out", 3, "GIB", ".-.", func(b *bench) { b.Namespace.OptedIn = false }},
		{"and an owner that is deleted", 3, "GIB", ".-.", func(b *bench) { b.Owner.DeletedAt = epoch }},

		{"a quarter rolls", 4, "iiii", "...-", nil},
		{"unless the new spec is bad", 4, "iiii", "....", func(b *bench) { b.Owner.Problem = badSpec }},
		{"or could not start", 4, "iiii", "....", (*bench).loseToken},
		{"a hole that was there at the start stays", 1, "GI", "..", nil},
		{"one from a scale-down closes", 1, "GI", ".-", func(b *bench) {
			b.Owner.Desired, b.config.Room = 2, 0
			b.step()
			b.Owner.Desired = 1
		}},

		{"pods that missed the webhook are made again", 2, "GS", "xx", func(b *bench) {
			b.skipInjection(0)
			b.skipInjection(1)
		}},
		{"but not another installation's", 1, "S", ".", func(b *bench) { b.at(0).Config = nil }},
		{"nor where nobody would make them again", 1, "S", ".", func(b *bench) {
			b.skipInjection(0)
			b.Template.Object = nil
		}},
	} {
		b := newBench(c.desired, c.pods)
		if c.change != nil {
			c.change(b)
		}
		assert.Equal(t, c.want, b.step().actions(), c.about)
	}
}

func TestTokensAreKeptOnlyForPodsThatMayRegister(t *testing.T) {
	for pods, want := range map[string]int{"": 0, "G": 0, "U": 1, "S": 1, "IB": 0} {
		assert.Len(t, newBench(0, pods).step().Registering, want, pods)
	}
	assert.Len(t, newBench(1, "").step().Registering, 1)

	b := newBench(1, "S")
	b.config.Denial = denial
	assert.Empty(t, b.step().Registering)
}

func TestOnlyADrainOrAPersistentRunnerHasAWaitLimit(t *testing.T) {
	limit := defaults().Pool.BusyWaitLimit
	b := newBench(0, "B").step()
	assert.Equal(t, ".", b.after(2*limit).actions(), "a one-job runner ends by itself")

	b = newBench(0, "B")
	b.config.Ephemeral = new(false)
	assert.True(t, b.step().Hurry[b.config], "its idle moments are looked for")
	assert.Equal(t, ".", b.after(limit-1).actions())
	assert.Equal(t, "!", b.after(1).actions())
	assert.Equal(t, v1alpha1.ReasonWaitLimitReached, b.Events[0].Reason)

	b = newBench(1, "B")
	b.Owner.DeletedAt = epoch.Add(-limit)
	assert.Equal(t, "!", b.step().actions(), "the wait counts from the deletion, so a restart does not lengthen it")

	b = newBench(0, "B")
	b.config.Ephemeral = new(false)
	b.step().after(limit - 1)
	b.Owner.Desired = 1
	b.step()
	b.Owner.Desired = 0
	assert.Equal(t, ".", b.after(time.Hour).actions(), "a runner that was wanted again starts anew")
}

func TestAFailedActionIsTriedAgainSoon(t *testing.T) {
	for result, want := range map[decide.Result]time.Duration{
		decide.Failed: time.Second, decide.TookJob: time.Millisecond, decide.Unchanged: time.Minute,
	} {
		b := newBench(0, "I")
		b.retirement = result
		assert.Equal(t, want, b.step().RequeueAfter, result)
		assert.Equal(t, 1, b.Size, "the set does not shrink over it")
		assert.Equal(t, result != decide.TookJob, b.step().actions() == "-", result)
	}
}

func TestTheSetDoesNotShrinkOverAnUngatingThatMayHaveWorked(t *testing.T) {
	b := newBench(1, "G")
	decision := decide.Step(b.memory, &b.Snapshot, b.now)
	decision.Choose(b.limits.allowance(decision.Bid))
	decision.Ungate[0].Result = decide.Failed
	decision.Conclude(decide.Trial{})
	b.Owner.Desired = 0
	assert.Equal(t, 1, b.after(patience-1).Size)
	assert.Equal(t, []int{0}, b.Wanted)
	assert.Equal(t, 0, b.after(1).Size)

	b.Owner.Desired, b.config.Room = 1, 0
	assert.Equal(t, "+", b.step().actions(), "the last place at GitHub is its own")
}

func TestAGatedPodThatCannotBeDeletedHoldsNothingUp(t *testing.T) {
	b := newBench(0, "g")
	decision := decide.Step(b.memory, &b.Snapshot, b.now)
	decision.Choose(b.limits.allowance(decision.Bid))
	decision.Discard[0].Result = decide.Failed
	assert.Zero(t, decision.Conclude(decide.Trial{}).Size)
}
