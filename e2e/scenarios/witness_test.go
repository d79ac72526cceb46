package scenarios

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// hideJobs has GitHub call every runner idle, and accept its removal.
func (tm *team) hideJobs() {
	tm.GitHub.Configure(func(s *githubsim.Settings) { s.BusyLag = time.Hour })
}

func TestAJobThatGitHubDoesNotShowIsNotKilled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pool   pool
		remove func(*pool)
	}{
		"scale-down": {pool{kind: deployment}, func(p *pool) { p.scale(1) }},
		"rollout":    {pool{config: "ephemeral: false"}, func(p *pool) { p.reconfigure("labels: [new]") }},
		"deletion":   {pool{kind: statefulSet}, (*pool).delete},
		"drain": {pool{config: realOfficial}, func(p *pool) {
			p.tm.requireRefusal(p.tm.evict("ci-1"), "is running a job")
			p.tm.cordon(get[corev1.Pod](p.tm, "ci-1").Spec.NodeName)
		}},
	} {
		where := place(inMemory)
		if c.pool.config == realOfficial {
			where = withCluster
		}
		t.Run(name, func(t *testing.T) {
			where(t, func(t *testing.T) {
				tm := start(t, harness.Options{})
				tm.hideJobs()
				_, c.pool.pod = tm.addNodes("only")
				c.pool.replicas = 2
				p := tm.up(c.pool)
				idle, job := tm.GitHub.Runners(p.podNames()[0] + "-")[0].Name, tm.holdJob(p.podNames()[1], githubsim.Job{})
				c.remove(p)
				untilEqual(tm, "the idle runner's registrations", 0, func() int { return len(tm.GitHub.Runners(idle)) })
				tm.afterPasses()
				tm.finish(job)
				tm.untilSuccess(job)
			})
		})
	}
}

func TestARestartLosesNeitherTheCountsNorAJobThatGitHubHasForgotten(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 2})
		job := tm.hold("ci-0")
		tm.untilTrue("the pod is marked", func() bool { return get[corev1.Pod](tm, "ci-0").Annotations[v1alpha1.AnnotationBusy] != "" })
		counts := func() []int32 { status := p.status(); return []int32{status.BusyReplicas, status.AvailableReplicas} }

		tm.GitHub.Configure(func(s *githubsim.Settings) { s.BusyLapse, s.Fault = time.Second, githubsim.Hang() })
		tm.restart()
		p.scale(3)
		untilEqual(tm, "the count that the new operator has seen", 3, func() int32 { return p.status().DesiredReplicas })
		assert.Equal(t, []int32{1, 2}, counts(), "GitHub has not answered yet")
		tm.requireRefusal(tm.evict("ci-0"), "is running a job")

		tm.GitHub.SetFault(nil)
		tm.restart()
		untilEqual(tm, "busy and available runners", []int32{1, 3}, counts)
		tm.finish(job)
	})
}

func TestRunnersAtAnEarlierHostAreLeftToEnd(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := install(t, harness.Options{})
		other, name := githubsim.New(), "other."+tm.Name+".test"
		tm.Network.Add(name, other)
		t.Cleanup(func() { tm.Network.Remove(name) })
		tm.Args = append(tm.Args, "--allowed-github-hosts=http://"+name)
		tm.startReplica()
		tm.namespace = tm.addNamespace(allowedScopes)
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.Token})
		p := tm.up(pool{replicas: 2, config: ownCredential})
		job := tm.hold("ci-0")

		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": other.AddToken("acme"), "github_enterprise_url": "http://" + name})
		assert.Contains(t, p.untilReason(v1alpha1.ReasonGitHubHostChanged), name)
		tm.requireRefusal(tm.evict("ci-1"), "which its credential no longer names")
		tm.elapse(11 * time.Minute) // Past the start deadline.
		assert.Len(t, tm.online(""), 2)
		tm.finish(job)
		tm.run(1)
		untilEqual(tm, "runners at the new host", 2, func() int { return len(other.Runners("")) })
	})
}

func TestRunnersStartWhileOnlyTheListFails(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, args("--backoff-base=1h"))
		p := tm.up(pool{replicas: 2})
		tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool { return githubsim.IsAPI(r) && r.Method == http.MethodGet }, githubsim.Outage()))
		p.untilReason(v1alpha1.ReasonGitHubUnavailable)
		tm.run(12)
	})
}
