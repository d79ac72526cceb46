//go:build chaos

package scenarios

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// disruption is one kind of turn in the chaos run.
type disruption struct {
	name string
	// do returns what undoes it, if anything.
	do func(*chaos, victims) (undo func())
	// aim, if set, chooses the pool. Otherwise any is taken.
	aim func(*chaos) *pool
}

func disruptions() []disruption {
	cached := func(c *chaos) *pool { return c.cached }
	inSets := func(c *chaos) *pool { return c.inSets[c.random.IntN(len(c.inSets))] }
	isRead := func(r *http.Request) bool { return r.Method == http.MethodGet }
	return []disruption{
		{name: "scaling", do: (*chaos).scaleDown},
		{name: "template change", do: (*chaos).changeTemplate},
		{name: "new StatefulSet", do: (*chaos).recreateSet, aim: cached},
		{name: "eviction", do: func(_ *chaos, v victims) func() { v.evictAll(); return nil }},
		{name: "a runner in a Job", do: (*chaos).runInAJob},
		{name: "full quota", do: (*chaos).fillQuota, aim: cached},

		drainBy(karpenter),
		drainBy(clusterAutoscaler),
		drainBy(kubectlDrain),
		endOfNode("spot interruption", func(c *chaos, v victims) error {
			c.taint(c.exposedNode, spotInterruption)
			return c.evict(v.busy)
		}),
		endOfNode("a node's deadline", func(c *chaos, v victims) error {
			c.taint(c.exposedNode, karpenter.taint)
			c.deleteNode(c.exposedNode)
			return c.deletePod(v.busy, client.GracePeriodSeconds(1))
		}),
		{name: "nodes refuse pods", do: (*chaos).refusePods},
		{name: "job out of memory", do: (*chaos).runOutOfMemory, aim: func(c *chaos) *pool { return c.pools[c.random.IntN(3)] }},

		faultAtGitHub("GitHub outage", githubsim.Outage),
		faultAtGitHub("only lists fail", func() githubsim.Fault {
			return githubsim.When(isRead, githubsim.When(githubsim.IsAPI, githubsim.Outage()))
		}),
		faultAtGitHub("GitHub rate limit", func() githubsim.Fault { return githubsim.SecondaryLimit(time.Now().Add(2 * time.Second)) }),
		faultAtGitHub("lost replies", githubsim.LostReplies),
		{name: "GitHub hangs, App token due", do: (*chaos).hang, aim: cached},
		{name: "credential for another host", do: (*chaos).changeHost, aim: cached},
		{name: "useless runners, stuck jobs", do: (*chaos).confuseGitHub},

		{name: "sessions and tokens end", do: (*chaos).endSessions, aim: inSets},
		{name: "no notices, counts stuck", do: (*chaos).muteSets, aim: inSets},
		{name: "strangers at the receiver", do: (*chaos).stallReceiver},
		{name: "scale set renamed", do: (*chaos).renameSet, aim: inSets},
		{name: "scale set made again", do: (*chaos).remakeSet, aim: inSets},
		{name: "lost volume", do: (*chaos).loseVolume},
		{name: "kill -9 of the leader", do: func(c *chaos, _ victims) func() { c.leader().Kill(); c.startReplica(); return nil }},
		{name: "frozen leader", do: (*chaos).freezeLeader},
		{name: "API server restart", do: (*chaos).restartAPIServer},
		{name: "API server stall", do: (*chaos).stallAPIServer},
	}
}

// evictAll goes for the victims and the rest of their pool at once, as a drain does. Refusals are expected.
func (v victims) evictAll() { v.evictWith(v.pool.podNames()) }

func (v victims) evictWith(others []string) {
	var evictions sync.WaitGroup
	for _, name := range append(others, v.busy, v.starting) {
		evictions.Go(func() { _ = v.pool.tm.evict(name) })
	}
	evictions.Wait()
}

func (c *chaos) scaleDown(v victims) func() {
	v.pool.replicas = c.random.IntN(2)
	c.until(v.pool.tryApply)
	return func() { v.pool.replicas = 3 + c.random.IntN(2); c.until(v.pool.tryApply) }
}

func (c *chaos) changeTemplate(v victims) func() {
	c.revision++
	v.pool.pod = fmt.Sprintf("%s, terminationGracePeriodSeconds: %d", c.placement, 30+c.revision)
	c.until(v.pool.tryApply)
	return nil
}

func (c *chaos) recreateSet(v victims) func() {
	c.revision++
	before := c.second.claims()
	require.NotEmpty(c, before)
	v.pool.spec = fmt.Sprintf("%s, serviceName: name-%d", caches("Retain", "Delete", "cache"), c.revision)
	c.until(v.pool.tryApply)
	return func() {
		c.GitHub.Finish(v.job)
		v.pool.untilSettled()
		assert.Subset(c, c.second.claims(), before, "no cache is lost")
	}
}

func (c *chaos) fillQuota(victims) func() {
	c.second.addQuota("4")
	return func() { c.second.kubectl("delete", "resourcequota", "pods") }
}

func drainBy(autoscaler nodeAutoscaler) disruption {
	return disruption{name: "drain by " + autoscaler.name, do: func(c *chaos, v victims) func() {
		round, undo := v.pool.tm.drain(autoscaler, get[corev1.Pod](v.pool.tm, v.busy).Spec.NodeName)
		round()
		return func() {
			round()
			c.GitHub.Finish(v.job)
			c.untilTrue("the drain ends", round)
			undo()
		}
	}}
}

// endOfNode has the guard give a job up, on a node that no other pool uses.
func endOfNode(name string, remove func(*chaos, victims) error) disruption {
	return disruption{name: name, aim: func(c *chaos) *pool { return c.exposed }, do: func(c *chaos, v victims) func() {
		c.doomed = append(c.doomed, v.job)
		require.NoError(c, remove(c, v))
		old := c.exposedNode
		c.addExposedNode()
		return func() {
			c.untilTrue("the job fails", func() bool { return c.GitHub.Job(v.job).Killed })
			untilEqual(c.team, "pods on the old node", 0, func() int { return len(c.podsOn(old)) })
		}
	}}
}

func (c *chaos) runInAJob(victims) func() {
	c.create(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {
		metadata: {labels: {%s: "true"}, annotations: {%s: "{repository: acme/app, labels: [once]}"}},
		spec: {restartPolicy: Never, containers: [{name: runner, image: summerwind/actions-runner}]}}}}`, v1alpha1.LabelRunner, v1alpha1.AnnotationConfig))
	job := c.queue(time.Second, "once")
	return func() {
		c.untilSuccess(job)
		untilEqual(c.team, "the Job's pods that succeeded and failed", []int32{1, 0}, func() []int32 {
			status := get[batchv1.Job](c.team, "once").Status
			return []int32{status.Succeeded, status.Failed}
		})
		c.kubectl("delete", "job", "once")
	}
}

func (c *chaos) refusePods(v victims) func() {
	c.Nodes.Refuse(v.pool.tm.namespace, 4)
	v.evictAll()
	return func() { c.Nodes.Refuse(v.pool.tm.namespace, 0) }
}

func (c *chaos) runOutOfMemory(v victims) func() {
	c.doomed = append(c.doomed, v.job)
	c.Nodes.RunOutOfMemory(v.pool.tm.namespace, v.busy)
	return nil
}

func faultAtGitHub(name string, fault func() githubsim.Fault) disruption {
	return disruption{name: name, do: func(c *chaos, v victims) func() {
		c.setFault(fault())
		v.evictAll() // So that Paddock has something to ask.
		return func() { c.setFault() }
	}}
}

func (c *chaos) hang(v victims) func() {
	over := make(chan struct{})
	isMinting := func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/access_tokens") }
	c.setFault(githubsim.When(isMinting, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		<-over
		next.ServeHTTP(w, r)
	}))
	c.GitHub.RevokeAppTokens(c.app)
	v.evictAll()
	return func() {
		v.evictAll()
		close(over)
		c.setFault()
	}
}

func (c *chaos) changeHost(v victims) func() {
	own := get[corev1.Secret](c.second, "github")
	c.putSecret(own.Namespace, own.Name, map[string]string{"github_token": c.otherHost.AddToken("acme"), "github_enterprise_url": c.otherHostURL})
	asked := len(c.otherHost.Requests())
	c.untilTrue("the other host is asked", func() bool { return len(c.otherHost.Requests()) > asked+1 })
	// Longer than a runner that GitHub has dropped is left.
	time.Sleep(4 * time.Second)
	return func() {
		_ = v.pool.tm.evict(v.busy)
		own.ResourceVersion = ""
		require.NoError(c, c.Client.Update(c.ctx, own))
	}
}

// confuseGitHub drops one runner, offers another no job, and leaves a job queued in a run that has ended.
func (c *chaos) confuseGitHub(v victims) func() {
	isIdle := func(r githubsim.Runner) bool { return r.Online && !r.Busy }
	if runners := c.GitHub.Runners(v.pool.name + "-"); slices.ContainsFunc(runners, isIdle) {
		c.GitHub.Vanish(runners[slices.IndexFunc(runners, isIdle)].Name)
	}
	for _, runner := range c.GitHub.Runners(c.spare.name + "-") {
		c.GitHub.Deafen(runner.Name)
	}
	c.queue(time.Second, c.spare.name)
	stuck := c.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"scaled"}, OnlyOn: "nobody"})
	c.GitHub.Strand(stuck)
	c.doomed = append(c.doomed, stuck)
	return nil
}

// endSessions ends every token of the scale sets, and gives their sessions to a controller that then dies.
func (c *chaos) endSessions(v victims) func() {
	c.GitHub.ExpireAdminTokens()
	c.GitHub.ExpireSessionTokens()
	for _, set := range c.GitHub.ScaleSets() {
		c.GitHub.SeizeSession(set.ID)
	}
	v.evictAll()
	return nil
}

func (c *chaos) muteSets(v victims) func() {
	c.GitHub.Configure(func(s *githubsim.Settings) {
		s.StuckAssigned, s.LostNotices = new(c.random.IntN(2)*9), []string{"JobAssigned", "JobStarted", "JobCompleted"}
	})
	c.queue(time.Second, v.pool.name)
	c.queue(time.Second, "zero")
	return func() {
		v.evictAll()
		c.GitHub.Configure(func(s *githubsim.Settings) { s.StuckAssigned, s.LostNotices = nil, nil })
	}
}

// stallReceiver opens connections that announce a large body, send some of it and wait.
func (c *chaos) stallReceiver(victims) func() {
	address, err := url.Parse(c.Hook.URL)
	require.NoError(c, err)
	var connections []net.Conn
	for range 100 {
		connection, err := net.Dial("tcp", address.Host)
		require.NoError(c, err)
		connections = append(connections, connection)
		fmt.Fprintf(connection, "POST / HTTP/1.1\r\nHost: paddock\r\nX-GitHub-Event: workflow_job\r\nX-Hub-Signature-256: sha256=%064d\r\n"+
			"Content-Type: application/json\r\nContent-Length: 1000000\r\n\r\n%30000s", 0, "")
	}
	return func() {
		for _, connection := range connections {
			connection.Close()
		}
	}
}

func (c *chaos) renameSet(v victims) func() {
	c.revision++
	before, field := v.pool.config, "scaleSetName"
	if v.pool.kind == autoscalingSet {
		field = "runnerScaleSetName"
	}
	v.pool.config = fmt.Sprintf("%s, %s: name-%d", before, field, c.revision)
	c.until(v.pool.tryApply)
	return func() { v.pool.config = before; c.until(v.pool.tryApply) }
}

// remakeSet is kubectl replace --force, while GitHub takes its time to delete the set.
func (c *chaos) remakeSet(v victims) func() {
	c.setFault(githubsim.When(func(r *http.Request) bool {
		return r.Method == http.MethodDelete && path.Base(path.Dir(r.URL.Path)) == "runnerscalesets"
	}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(3 * time.Second)
		next.ServeHTTP(w, r)
	}))
	v.pool.delete()
	return func() {
		c.GitHub.Finish(v.job)
		c.untilTrue("the pool is gone", func() bool {
			c.readHistories()
			_, err := v.pool.read()
			return apierrors.IsNotFound(err)
		})
		c.until(v.pool.tryApply)
		c.setFault()
	}
}

// loseVolume takes the volume of the first slot of a pool that scales from zero. Its other slots must take the jobs.
func (c *chaos) loseVolume(victims) func() {
	const claim = "cache-warm-0"
	c.queue(time.Second, "warm")
	var volume string
	c.untilTrue("the claim is bound", func() bool {
		volume = get[corev1.PersistentVolumeClaim](c.team, claim).Spec.VolumeName
		return volume != ""
	})
	c.kubectl("delete", "pv", volume, "--wait=false")
	c.kubectl("patch", "pv", volume, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	return func() {
		job := c.queue(time.Second, "warm")
		untilEqual(c.team, "the job's status", githubsim.StatusCompleted, func() string { return c.GitHub.Job(job).Status })
		c.kubectl("delete", "pvc", claim, "--wait=false")
		_ = c.deletePod("warm-0")
		c.untilTrue("the slot works again", func() bool {
			job := c.queue(0, "warm")
			c.untilTrue("the job ends", func() bool { return c.GitHub.Job(job).Status == githubsim.StatusCompleted })
			return strings.HasPrefix(c.GitHub.Job(job).Runner, "warm-0-")
		})
	}
}

func (c *chaos) leader() (leader *harness.Replica) {
	c.untilTrue("a replica leads", func() bool {
		return slices.ContainsFunc(c.Replicas, func(replica *harness.Replica) bool {
			text, _ := replica.Scrape()
			leader = replica
			return strings.Contains(text, fmt.Sprintf("leader_election_master_status{name=%q} 1", c.Name))
		})
	})
	return leader
}

// freezeLeader wakes it once the other replica leads.
func (c *chaos) freezeLeader(v victims) func() {
	frozen, before := c.leader(), *c.lease().HolderIdentity
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	v.evictAll()
	c.untilTrue("the other replica leads", func() bool { return *c.lease().HolderIdentity != before })
	return v.evictAll
}

// stallAPIServer outlasts the lease, while a drain waits for its answers.
func (c *chaos) stallAPIServer(v victims) func() {
	pods := v.pool.podNames()
	began, resume := time.Now(), c.StallAPIServer()
	time.AfterFunc(12*time.Second, resume)
	v.evictWith(pods)
	c.apiOutages = append(c.apiOutages, [2]time.Time{began, time.Now()})
	return v.evictAll
}

func (c *chaos) restartAPIServer(victims) func() {
	began := time.Now()
	require.NoError(c, c.RestartAPIServer(c.ctx))
	c.apiOutages = append(c.apiOutages, [2]time.Time{began, time.Now()})
	return nil
}
