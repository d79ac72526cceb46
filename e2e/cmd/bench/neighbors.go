package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

var (
	neighborSamples = flag.Int("neighbor-samples", 11,
		"jobs that are timed for each kind of pool, beside each neighbor")
	// Kubernetes' own controller builds a pod in memory for each ordinal, so it cannot bear many more.
	neighborReplicas = flag.Int("neighbor-replicas", 1_000_000, "size of the neighbor's plain StatefulSet")
)

// timedKinds reach their pods through different controllers, so a neighbor may slow one and not the other.
var timedKinds = []string{v1alpha1.KindRunnerSet, v1alpha1.KindRunnerDeployment}

// neighbors times a team's way from a queued job to an ungated pod, alone and then beside each bad neighbor.
func (b *bench) neighbors() error {
	b.GitHub.SetHook(b.Hook)
	usual, err := b.timeTeam("alone")
	if err != nil {
		return err
	}
	fmt.Printf("From a queued job to an ungated pod, median of %d, in seconds (target: within twice the usual)\n",
		*neighborSamples)
	fmt.Printf("%-50s %-20s %s\n", "Beside", timedKinds[0], timedKinds[1])
	row := func(about string, times []time.Duration) {
		cell := func(i int) string {
			return fmt.Sprintf("%.3f (%.1f times)", times[i].Seconds(), times[i].Seconds()/usual[i].Seconds())
		}
		fmt.Printf("%-50s %-20s %s\n", about, cell(0), cell(1))
	}
	row("nobody", usual)
	for i, neighbor := range []struct {
		about string
		start func(namespace string) error
	}{
		{"a credential that hangs", b.hangingNeighbor},
		{"a credential that is rate-limited", b.limitedNeighbor},
		{fmt.Sprint("a StatefulSet scaled to ", *neighborReplicas), b.hugeNeighbor},
		{"a RunnerDeployment of 4000 under a quota of 2 pods", b.refusedNeighbor},
	} {
		times, err := b.timeBeside(i, neighbor.start)
		if err != nil {
			return fmt.Errorf("%s: %w", neighbor.about, err)
		}
		row(neighbor.about, times)
	}
	return nil
}

// timeBeside removes the neighbor before this one, starts this one, and times a new team.
func (b *bench) timeBeside(number int, start func(namespace string) error) ([]time.Duration, error) {
	namespace := fmt.Sprint("neighbor-", number)
	if _, err := b.Kubectl(b.ctx, "", "delete", "namespace", fmt.Sprint("neighbor-", number-1), "--ignore-not-found",
		"--timeout="+limit.String()); err != nil {
		return nil, err
	}
	if err := b.AddTeam(b.ctx, namespace, "acme/*"); err != nil {
		return nil, err
	}
	if err := start(namespace); err != nil {
		return nil, err
	}
	// Any team's new objects use up the controller manager's requests for a while, whatever Paddock does.
	b.pause(10 * time.Second)
	return b.timeTeam("beside-" + namespace)
}

// timeTeam makes a new team with an empty pool of each kind, and returns the median for each.
func (b *bench) timeTeam(namespace string) (medians []time.Duration, err error) {
	if err := b.AddTeam(b.ctx, namespace, "acme/*"); err != nil {
		return nil, err
	}
	ungated := 0
	for _, kind := range timedKinds {
		name := strings.ToLower(kind)
		repository := "acme/" + namespace + "-" + name
		if err := b.applyIn(namespace, poolManifest(kind, name, 0, "repository: "+repository),
			autoscalerManifest(kind, name, 0, "scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]")); err != nil {
			return nil, err
		}
		var times []time.Duration
		for range *neighborSamples {
			b.pause(time.Second)
			began := time.Now()
			b.GitHub.Queue(githubsim.Job{
				Repository: repository, Labels: []string{"self-hosted"}, Duration: githubsim.Held,
			})
			ungated++
			if err := b.untilUngated(namespace, ungated); err != nil {
				return nil, err
			}
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
		medians = append(medians, times[len(times)/2])
	}
	return medians, nil
}

func (b *bench) untilUngated(namespace string, count int) error {
	isGated := func(pod corev1.Pod) bool { return runnerpod.IsGated(&pod.Spec) }
	return b.until(fmt.Sprintf("%s has %d ungated pods", namespace, count), func() bool {
		var pods corev1.PodList
		return b.Client.List(b.ctx, &pods, client.InNamespace(namespace)) == nil &&
			len(slices.DeleteFunc(pods.Items, isGated)) >= count
	})
}

func (b *bench) applyIn(namespace string, manifests ...string) error {
	_, err := b.Kubectl(b.ctx, strings.Join(manifests, "\n---\n"), "-n", namespace, "apply", "-f", "-")
	return err
}

func poolManifest(kind, name string, replicas int, config string) string {
	if config += ", dockerEnabled: false"; kind == v1alpha1.KindRunnerDeployment {
		config = "template: {spec: {" + config + "}}"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {replicas: %d, %s}}",
		v1alpha1.GroupVersion, kind, name, replicas, config)
}

func autoscalerManifest(kind, name string, minimum int, demand string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: HorizontalRunnerAutoscaler, metadata: {name: %s}, spec: "+
		"{scaleTargetRef: {kind: %s, name: %[2]s}, minReplicas: %[4]d, maxReplicas: 1000, %s}}",
		v1alpha1.GroupVersion, name, kind, minimum, demand)
}

func (b *bench) hangingNeighbor(namespace string) error {
	return b.troubledNeighbor(namespace, func(app string) {
		b.GitHub.SetFault(githubsim.When(b.GitHub.Uses(app), githubsim.Hang()))
	})
}

func (b *bench) limitedNeighbor(namespace string) error {
	return b.troubledNeighbor(namespace, func(app string) { b.GitHub.SpendBudget(app, time.Now().Add(time.Hour)) })
}

// troubledNeighbor has more pools than a controller has workers, each of which polls for jobs with the team's App.
func (b *bench) troubledNeighbor(namespace string, trouble func(app string)) error {
	const pools, credential = 40, ", githubAPICredentialsFrom: {secretRef: {name: github}}"
	app, err := b.GiveApp(b.ctx, namespace, "github", namespace)
	if err != nil {
		return err
	}
	trouble(app)
	var manifests []string
	for i := range pools {
		kind, name := v1alpha1.KindRunnerSet, fmt.Sprint("pool-", i)
		manifests = append(manifests, poolManifest(kind, name, 1, "repository: "+namespace+"/"+name+credential),
			autoscalerManifest(kind, name, 1, "metrics: [{type: "+string(v1alpha1.MetricQueuedJobs)+"}]"+credential))
	}
	if err := b.applyIn(namespace, manifests...); err != nil {
		return err
	}
	return b.until("the neighbor's pods wait", func() bool {
		var pods corev1.PodList
		return b.Client.List(b.ctx, &pods, client.InNamespace(namespace)) == nil && len(pods.Items) == pools
	})
}

const twoPods = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: "2"}}}`

// underQuota starts a pool once a quota of two pods is in force.
func (b *bench) underQuota(namespace, manifest string) error {
	if err := b.applyIn(namespace, twoPods); err != nil {
		return err
	}
	if _, err := b.Kubectl(b.ctx, "", "-n", namespace, "wait", "resourcequota/pods",
		"--for=jsonpath={.status.hard.pods}=2"); err != nil {
		return err
	}
	if err := b.applyIn(namespace, manifest); err != nil {
		return err
	}
	return b.untilUngated(namespace, 2)
}

func (b *bench) refusedNeighbor(namespace string) error {
	return b.underQuota(namespace, poolManifest(v1alpha1.KindRunnerDeployment, "huge", 4000, "repository: acme/huge"))
}

const plainSet = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: huge}, spec: {
  replicas: 2, podManagementPolicy: Parallel, selector: {matchLabels: {app: huge}}, template: {
    metadata: {labels: {app: huge, %s: "true"}, annotations: {%s: "{repository: acme/huge, dockerEnabled: false}"}},
    spec: {containers: [{name: runner, image: summerwind/actions-runner}]}}}}`

// hugeNeighbor has a quota too. Without one, Kubernetes' controller would spend the requests of all StatefulSets on it.
func (b *bench) hugeNeighbor(namespace string) error {
	err := b.underQuota(namespace, fmt.Sprintf(plainSet, v1alpha1.LabelRunner, v1alpha1.AnnotationConfig))
	if err == nil {
		_, err = b.Kubectl(b.ctx, "", "-n", namespace, "scale", "statefulset/huge",
			fmt.Sprint("--replicas=", *neighborReplicas))
	}
	return err
}
