package placement

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/job"
)

const wait = 2 * time.Minute

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newPool(name string, config v1alpha1.RunnerConfig) *Pool {
	return &Pool{
		Runners: Describe(&config, &corev1.PodSpec{}, nil), Name: types.NamespacedName{Name: name}, Max: 100, FollowsEvents: true,
	}
}

// ranked are pools of one organization, named a, b and so on in order of priority.
func ranked(maxima ...int32) (pools []*Pool) {
	for i, maximum := range maxima {
		pool := newPool(string(rune('a'+i)), v1alpha1.RunnerConfig{Organization: "acme"})
		pool.Max, pool.Priority = maximum, int32(-i)
		pools = append(pools, pool)
	}
	return pools
}

// newInput has that many queued jobs, the newest first.
func newInput(pools []*Pool, queued int) *Input {
	input := &Input{Pools: pools, Wait: wait, Now: start, Visibility: func(*Pool, string) Visibility { return Visible }}
	for id := queued; id > 0; id-- {
		input.Jobs = append(input.Jobs, Job{
			Job: job.Job{ID: int64(id), State: job.Queued, Repository: "acme/app", Labels: []string{"linux"}, HeardAt: start},
		})
	}
	return input
}

type outcome struct {
	pool   string
	reason Reason
}

// after places the jobs again when some time has passed, and carries their trails on.
func (in *Input) after(d time.Duration) (outcomes []outcome) {
	in.Now = in.Now.Add(d)
	for i, placed := range Place(*in) {
		in.Jobs[i].Trail, outcomes = placed.Trail, append(outcomes, outcome{reason: placed.Reason})
		if placed.Pool != nil {
			outcomes[i].pool = placed.Pool.Name.Name
		}
	}
	return outcomes
}

func TestEachJobGetsAPoolAndAReason(t *testing.T) {
	polled := newPool("polled", v1alpha1.RunnerConfig{Organization: "acme", Labels: []string{"slow"}})
	polled.FollowsEvents, polled.Polled = false, []string{"acme/app"}
	off, barred := newPool("off", v1alpha1.RunnerConfig{Organization: "off"}), newPool("barred", v1alpha1.RunnerConfig{Organization: "barred"})
	off.Max, barred.Standing = 0, Barred
	pools := []*Pool{
		newPool("enterprise", v1alpha1.RunnerConfig{Enterprise: "corp", Labels: []string{"huge"}}),
		newPool("grouped", v1alpha1.RunnerConfig{Organization: "acme", Group: "secure"}),
		newPool("gpu", v1alpha1.RunnerConfig{Organization: "acme", Labels: []string{"gpu"}}),
		newPool("plain", v1alpha1.RunnerConfig{Organization: "acme"}),
		newPool("own", v1alpha1.RunnerConfig{Repository: "acme/own"}), polled, off, barred,
	}
	open := []RunnerGroup{{Owner: v1alpha1.ScopeOrganization, Default: true}}
	visible := map[string][]RunnerGroup{"acme/app": open, "acme/web": open, "off/app": open, "acme/vault": {{Owner: v1alpha1.ScopeOrganization, Name: "Secure"}}}
	for _, c := range []struct {
		repository, label string
		want              outcome
	}{
		{"acme/own", "linux", outcome{"own", Preferred}},
		{"acme/app", "linux", outcome{"plain", Preferred}},
		{"acme/app", "gpu", outcome{"gpu", Preferred}},
		{"acme/app", "slow", outcome{"polled", Preferred}},
		{"acme/vault", "linux", outcome{"grouped", Preferred}},
		{"acme/silent", "huge", outcome{"enterprise", Preferred}},
		{"acme/web", "slow", outcome{"", NoMatch}},
		{"acme/vault", "gpu", outcome{"", GroupHidden}},
		{"acme/app", "ubuntu-latest", outcome{"", NoMatch}},
		{"acme/new", "linux", outcome{"", AwaitingGroups}},
		{"off/app", "linux", outcome{"", SwitchedOff}},
	} {
		input := newInput(pools, 1)
		input.Jobs[0].Repository, input.Jobs[0].Enterprise, input.Jobs[0].Labels = c.repository, "corp", []string{c.label}
		input.Visibility = func(pool *Pool, repository string) Visibility {
			switch {
			case repository == "acme/silent", pool.IsIn(visible[repository]):
				return Visible
			case visible[repository] == nil:
				return Asked
			default:
				return Hidden
			}
		}
		assert.Equal(t, []outcome{c.want}, input.after(0), c)
	}
	input := newInput(pools, 1)
	input.Jobs[0].Repository = "barred/app"
	assert.Equal(t, []outcome{{"", NoAccess}}, input.after(0))
}

func TestJobsOverflowOldestFirstAndStayWhereTheyAre(t *testing.T) {
	input := newInput(ranked(0, 1, 1), 3)
	assert.Equal(t, []outcome{{"b", Backlog}, {"c", Overflow}, {"b", Overflow}}, input.after(0))
	input.Jobs[2].State = job.Ended
	assert.Equal(t, []outcome{{"b", Overflow}, {"c", Kept}, {"", Inactive}}, input.after(0))
}

func TestARunningJobCountsWhereItRuns(t *testing.T) {
	input := newInput(ranked(1, 1), 2)
	assert.Equal(t, []outcome{{"b", Overflow}, {"a", Preferred}}, input.after(0))
	j := &input.Jobs[0]
	j.State, j.RunnerName, j.RunsOn = job.Running, "a-0", input.Pools[0].Name
	assert.Equal(t, []outcome{{"a", RunsThere}, {"b", Overflow}}, input.after(0), "it took the other's runner")
	j.RunsOn = types.NamespacedName{}
	assert.Equal(t, outcome{"", RunsElsewhere}, input.after(0)[0])
	j.RunnerName = ""
	assert.Equal(t, outcome{"a", Preferred}, input.after(0)[0], "its event names no runner")
}

func TestAStalledPoolGetsOnlyWhatNoOtherHasRoomFor(t *testing.T) {
	input := newInput(ranked(5, 1), 2)
	assert.Equal(t, []outcome{{"a", Preferred}, {"a", Preferred}}, input.after(0))
	input.Pools[0].Standing = Stalled
	assert.Equal(t, []outcome{{"a", OnlyStalled}, {"b", Overflow}}, input.after(0))
	input.Pools[0].Standing = Healthy
	assert.Equal(t, []outcome{{"a", Kept}, {"b", Kept}}, input.after(0))
}

func TestOneSlowCredentialHoldsNoJobBack(t *testing.T) {
	input := newInput(ranked(1, 1), 2)
	input.Visibility = func(pool *Pool, _ string) Visibility { return map[string]Visibility{"a": Overdue}[pool.Name.Name] }
	assert.Equal(t, []outcome{{"a", OnlyStalled}, {"b", Overflow}}, input.after(0))
}

func TestAJobThatIsLeftWaitingTriesEachPoolInTurn(t *testing.T) {
	input := newInput(ranked(1, 1, 1), 1)
	input.Pools[0].Available, input.Pools[2].Available = 1, 1
	for _, step := range []struct {
		after time.Duration
		want  outcome
	}{
		{0, outcome{"a", Preferred}}, {0, outcome{"a", Kept}}, {wait - 1, outcome{"a", Kept}}, {1, outcome{"b", Overflow}},
		// No runner of b ever comes.
		{5*wait - 1, outcome{"b", Kept}}, {1, outcome{"c", Overflow}}, {0, outcome{"c", Kept}}, {wait, outcome{"a", Preferred}},
	} {
		assert.Equal(t, []outcome{step.want}, input.after(step.after), input.Now)
	}
	input.Jobs[0].IsUnsure = true
	assert.Equal(t, []outcome{{"a", Kept}}, input.after(time.Hour), "it may have started long ago")
	assert.Equal(t, []outcome{{"", Expired}}, input.after(23*time.Hour))
}

func TestStanding(t *testing.T) {
	for reason, want := range map[v1alpha1.Reason][2]Standing{
		v1alpha1.ReasonRunnersOnline: {Healthy, Healthy}, v1alpha1.ReasonStarting: {Healthy, Healthy},
		v1alpha1.ReasonUnschedulable: {Healthy, Stalled}, v1alpha1.ReasonWaitingForToken: {Healthy, Stalled},
		v1alpha1.ReasonQuotaExceeded: {Stalled, Stalled}, v1alpha1.ReasonRateLimited: {Stalled, Stalled},
		v1alpha1.ReasonCrashLoop: {Stalled, Stalled}, v1alpha1.ReasonImagePullFailed: {Stalled, Stalled},
	} {
		status := &v1alpha1.PoolStatus{Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Reason: string(reason), LastTransitionTime: metav1.NewTime(start)},
		}}
		assert.Equal(t, want, [2]Standing{StandingOf(status, wait, start.Add(wait-1)), StandingOf(status, wait, start.Add(wait))}, reason)
	}
}

func BenchmarkPlaceABacklog(b *testing.B) {
	var pools []*Pool
	for i := range 200 {
		pools = append(pools, newPool(fmt.Sprint(i), v1alpha1.RunnerConfig{Organization: "acme", Labels: []string{fmt.Sprint("size-", i%40)}}))
	}
	input := newInput(pools, 20000)
	for i := range input.Jobs {
		input.Jobs[i].Repository, input.Jobs[i].Labels = fmt.Sprint("acme/app-", i%25), []string{fmt.Sprint("size-", i%40)}
	}
	for b.Loop() {
		Place(*input)
	}
}
