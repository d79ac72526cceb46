package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

func TestNamespaceGoesAfterItsCredential(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
	var pools []*pool
	for _, kind := range []string{runnerSet, statefulSet, deployment} {
		p := tm.up(pool{kind: kind, name: strings.ToLower(kind), replicas: 2, config: kubernetesMode + ", " + ownCredential})
		tm.mayKill(tm.hold(p.podNames()[0]))
		pools = append(pools, p)
	}
	tm.kubectl("delete", "secret", "github")
	pools[0].untilReason(v1alpha1.ReasonCredentialInvalid)

	tm.kubectl("delete", "namespace", tm.namespace, "--wait=false")
	tm.untilTrue("the namespace is gone", func() bool {
		return apierrors.IsNotFound(tm.Client.Get(tm.ctx, client.ObjectKey{Name: tm.namespace}, &corev1.Namespace{}))
	})
	assert.Contains(t, tm.Log(), `"reason": "Draining"`)
	untilEqual(tm, "registrations", 0, func() int { return len(tm.GitHub.Runners("")) })
}

func TestRunnersOnALostNodeAreReplaced(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	nodes, placement := tm.addNodes("lost", "spare")
	tm.cordon(nodes[1])
	var pools []*pool
	for _, kind := range []string{runnerSet, statefulSet, deployment} {
		p := tm.up(pool{kind: kind, name: strings.ToLower(kind), replicas: 1, config: oldHooks, pod: placement + ", terminationGracePeriodSeconds: 1"})
		tm.mayKill(tm.holdJob(p.podNames()[0], withEverything))
		pools = append(pools, p)
	}
	// The taint controller never evicts this one.
	tolerant := tm.up(pool{name: "tolerant", replicas: 1, pod: strings.TrimSuffix(placement, "]") +
		", {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}], terminationGracePeriodSeconds: 1"})
	tm.mayKill(tm.hold("tolerant-0"))
	tm.GitHub.Configure(func(s *githubsim.Settings) { s.ZombieTime = time.Hour })
	tm.uncordon(nodes[1])

	tm.Nodes.Lose(nodes[0])
	assert.Contains(t, tm.untilEvent(v1alpha1.ReasonNodeLost), nodes[0])
	assert.NoError(t, tm.evict("tolerant-0"), "GitHub still calls it busy, and the guard lets it go")
	for _, p := range append(pools, tolerant) {
		tm.untilTrue(p.name+" has moved", func() bool {
			names := p.podNames()
			return len(names) == 1 && get[corev1.Pod](tm, names[0]).Spec.NodeName == nodes[1]
		})
		p.untilSettled()
	}
}

func TestWithdrawalDrainsTheRunnersAndRemovesTheToken(t *testing.T) {
	t.Parallel()
	for reason, withdraw := range map[v1alpha1.Reason]string{
		v1alpha1.ReasonNotOptedIn:      fmt.Sprintf(`{"labels":{%q:null}}`, v1alpha1.LabelOptIn),
		v1alpha1.ReasonScopeNotAllowed: fmt.Sprintf(`{"annotations":{%q:"other"}}`, v1alpha1.AnnotationAllowedScopes),
	} {
		t.Run(string(reason), func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := start(t, args("--token-retention=1h"))
				var (
					pools []*pool
					jobs  []int64
				)
				for _, kind := range []string{runnerSet, statefulSet, deployment} {
					pools = append(pools, tm.add(pool{kind: kind, name: strings.ToLower(kind), replicas: 2}))
				}
				for _, p := range pools {
					p.untilSettled()
					jobs = append(jobs, tm.hold(p.podNames()[0]))
				}
				tm.patchNamespace(withdraw)
				untilEqual(tm, "token Secrets", 0, func() int { return len(tm.tokenSecrets()) })
				tm.untilOnline("", 3)
				tm.requireRefusal(tm.deletePod("runnerset-0"), "is running a job")
				for _, p := range pools {
					p.untilReason(reason)
				}

				tm.finish(jobs...)
				untilEqual(tm, "registrations", 0, func() int { return len(tm.GitHub.Runners("")) })
				for _, p := range pools {
					p.scale(1) // Neither this nor the deletion is refused.
					p.delete()
				}
				tm.untilEmpty()
			})
		})
	}
}

func TestSweeperRemovesOnlyOurOwnLeftovers(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 1, scope: "organization: acme"})
		mark := get[corev1.Pod](tm, "ci-0").Labels[v1alpha1.LabelInstallation]
		const others = 2000
		for i := range others - 3 {
			tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme", Name: fmt.Sprintf("ci-%d-0badc0de-%012x", i, i)})
		}
		tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme", Name: "ci-" + mark + "-by-hand"})
		tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme", Name: "online-" + mark + "-0123456789ab", Online: true})
		tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme", Name: "busy-" + mark + "-0123456789ab", Busy: true})
		tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme", Name: "left-" + mark + "-0123456789ab"})

		untilEqual(tm, "our leftover", 0, func() int { return len(tm.GitHub.Runners("left-")) })
		tm.afterPasses()
		assert.Len(t, tm.GitHub.Runners(""), others+1)
		assert.Equal(t, 1, tm.requests(func(r githubsim.Request) bool { return r.Method == http.MethodDelete }))
	})
}

func TestForgedNameRemovesNobodyElsesRunner(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values(trustEachOther))
		tm.up(pool{name: "victim", replicas: 1})
		victim, rival := tm.online("")[0].Name, tm.other(allowedScopes)
		p := rival.up(pool{replicas: 1})
		rival.annotate("Pod", "ci-0", v1alpha1.AnnotationRunnerName, victim)
		p.scale(0)
		untilEqual(rival, "pods", 0, func() int { return len(rival.pods()) })
		assert.Equal(t, victim, tm.online("")[0].Name)
	})
}
