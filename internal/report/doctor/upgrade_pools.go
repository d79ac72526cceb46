package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/report/inventory"
)

// adviseOnPools says what an upgrade changes for a namespace's pools. It has nothing to say once that is done.
func (e *examination) adviseOnPools(ctx context.Context, pools []inventory.Pool) (results []Result) {
	if e.earlier == nil {
		return nil
	}
	pools = slices.DeleteFunc(slices.Clone(pools), func(p inventory.Pool) bool { return p.Config == nil })
	for _, p := range pools {
		results = append(results, about(p.Reference(), e.earlier.changesFor(p)...)...)
	}
	return slices.Concat(results, e.adviseOnRequests(ctx, pools), e.adviseOnDelays(ctx, pools))
}

// afterwards is for an edit whose field the earlier release would refuse or drop.
func afterwards(p inventory.Pool, edit inventory.Edit) string {
	if !edit.IsConfig {
		return p.Command("kubectl", edit)
	}
	return "right after the upgrade: " + p.Command("kubectl", edit)
}

func (r *earlierRelease) changesFor(p inventory.Pool) (changes []Result) {
	before, after := r.defaults, r.upgraded()
	if p.TakesDefaultDaemon(before.DockerImage) {
		changes = append(changes, change(upgradeWith("defaultDockerDaemon=Root"), "its Docker becomes rootless, "+
			"so builds that need the node's root fail, Docker's caches start empty, its nodes must allow "+
			"user namespaces, and an image whose user is not 1001 needs the pod's runAsUser"))
	} else if p.HasSidecar() && isRootWithoutParent(podtemplate.FindDocker(&p.Pod.Spec)) {
		changes = append(changes, change("add --cgroup-parent=/docker to the args of its container docker",
			"its jobs' containers count against the pod's limits, and its daemon.json must not set cgroup-parent"))
	}
	if r.givesDockerResources(p) {
		changes = append(changes, change("give its Docker container resources of its own",
			"its Docker gets podDefaults.resources too, so each pod requests more"))
	}
	if from, to := runnerImage(p, before), runnerImage(p, after); from != to {
		changes = append(changes, change(upgradeWith("image.officialRunnerRepositoryAndTag="+from),
			"its image becomes %s, since GitHub refuses each version of the agent after some months", to))
	}
	keepToken := afterwards(p, inventory.AskForRegistrationToken)
	if risk := p.MayStallWithoutToken(before.RunnerImage); risk != "" {
		changes = append(changes, change(keepToken, "its runner container loses the registration token, and %s", risk))
	} else if p.HadRegistrationToken(before.RunnerImage) {
		changes = append(changes, change(keepToken, "its jobs can no longer read the registration token, "+
			"and its runners register before any sidecar that is an ordinary container has started"))
	}
	if p.HadAccountToken() {
		changes = append(changes, change(afterwards(p, p.AskForAccountToken()),
			"its jobs lose the token of the service account default"))
	}
	switch {
	case p.Adapter.Key().IsLoose():
	case specHash(p, before) != specHash(p, after):
		changes = append(changes, change("", "its runners are replaced once, each after its job"))
	case !p.Config.IsEphemeral():
		stale := change("", "its runners take many jobs, and stay as they are until they are replaced")
		stale.Fix = fmt.Sprintf("after the upgrade: paddock restart -n %s %s", p.Namespace, p.Reference())
		changes = append(changes, stale)
	}
	return changes
}

func (r *earlierRelease) givesDockerResources(p inventory.Pool) bool {
	return slices.ContainsFunc(r.sizedContainers(p), func(own corev1.Container) bool {
		given := own.DeepCopy()
		r.defaults.Pod.ServeDocker(&p.Pod.Spec, given)
		return !equality.Semantic.DeepEqual(given.Resources, own.Resources)
	})
}

// isRootWithoutParent is true of Docker's own image for a root daemon, if its container leaves the cgroup to Paddock.
func isRootWithoutParent(docker *corev1.Container) bool {
	return docker != nil && v1alpha1.Image(docker.Image).Is("docker") && !strings.Contains(docker.Image, "rootless") &&
		!strings.Contains(strings.Join(slices.Concat(docker.Command, docker.Args), " "), "--cgroup-parent")
}

func runnerImage(p inventory.Pool, defaults podtemplate.Defaults) string {
	return p.Config.RunnerImage(&p.Adapter.FirstPod(defaults).Spec, "")
}

func specHash(p inventory.Pool, defaults podtemplate.Defaults) string {
	if p.Adapter.Kind.ConfigIn == kinds.InAnnotation { // Its pods get their hash at admission.
		return defaults.RevisionHash("", p.Config)
	}
	return p.Adapter.FirstPod(defaults).Labels[v1alpha1.LabelTemplateHash]
}

// adviseOnRequests gives one step for the namespace, since a LimitRange's requests come before Paddock's.
func (e *examination) adviseOnRequests(ctx context.Context, pools []inventory.Pool) []Result {
	var ranges corev1.LimitRangeList
	if err := e.cluster.List(ctx, &ranges, client.InNamespace(e.namespace.Name)); err != nil {
		return []Result{unreadable(upgradeCheck, err)}
	}
	unruled := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	for _, limits := range ranges.Items {
		for _, rule := range limits.Spec.Limits {
			unruled = missingFrom(unruled, rule.DefaultRequest)
		}
	}
	var names, zeros []string
	for _, p := range pools {
		lacksAny := func(c corev1.Container) bool {
			e.earlier.defaults.Pod.ServeDocker(&p.Pod.Spec, &c) // The runner has had all of those.
			return len(missingFrom(missingFrom(unruled, c.Resources.Requests), c.Resources.Limits)) > 0
		}
		if slices.ContainsFunc(e.earlier.sizedContainers(p), lacksAny) {
			names = append(names, p.Reference())
		}
	}
	if len(names) == 0 {
		return nil
	}
	for _, name := range unruled {
		zeros = append(zeros, fmt.Sprintf(`%q: "0"`, name))
	}
	return []Result{change(fmt.Sprintf(`echo '{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": `+
		`"no-requests"}, "spec": {"limits": [{"type": "Container", "defaultRequest": {%s}}]}}' | `+
		"kubectl -n %s create -f -", strings.Join(zeros, ", "), e.namespace.Name),
		"runner and Docker containers that request nothing get modest requests, so fewer fit on a node: %s",
		strings.Join(names, ", "))}
}

func missingFrom(names []corev1.ResourceName, amounts corev1.ResourceList) []corev1.ResourceName {
	return slices.DeleteFunc(slices.Clone(names), func(name corev1.ResourceName) bool {
		_, isThere := amounts[name]
		return isThere
	})
}

// sizedContainers are those to which injection gives requests, with what the pool and the administrator give them.
func (r *earlierRelease) sizedContainers(p inventory.Pool) (sized []corev1.Container) {
	spec := p.Pod.Spec.DeepCopy()
	r.defaults.Complete(spec, p.Config)
	if p.HasSidecar() && podtemplate.FindDocker(spec) == nil {
		sized = append(sized, corev1.Container{})
	}
	for _, c := range slices.Concat(spec.Containers, spec.InitContainers) {
		if c.Name == v1alpha1.ContainerRunner || c.Name == v1alpha1.ContainerDocker && p.HasSidecar() {
			sized = append(sized, c)
		}
	}
	for _, daemon := range podtemplate.OwnDaemons(spec, p.Config) {
		sized = append(sized, *daemon)
	}
	return sized
}

// adviseOnDelays names the autoscalers of scale sets that have the operator's scale-down delay.
func (e *examination) adviseOnDelays(ctx context.Context, pools []inventory.Pool) (results []Result) {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if err := e.cluster.List(ctx, &list, client.InNamespace(e.namespace.Name)); err != nil {
		return []Result{unreadable(upgradeCheck, err)}
	}
	targets := inventory.ByKey(pools)
	for i := range list.Items {
		name, spec, delay := list.Items[i].Name, &list.Items[i].Spec, e.earlier.scaleDownDelay
		target := targets[poolkey.TargetOf(&list.Items[i])]
		if target == nil || !target.Config.InScaleSet() || delay == 0 ||
			spec.ScaleDownDelaySecondsAfterScaleOut != nil {
			continue
		}
		result := change(fmt.Sprintf(`kubectl -n %s patch hra/%s --type=merge `+
			`-p '{"spec": {"scaleDownDelaySecondsAfterScaleOut": %.0f}}'`, e.namespace.Name, name, delay.Seconds()),
			"its count falls as soon as jobs end, and no longer keeps idle runners for %s", delay)
		results = append(results, about(target.Reference(), result)...)
	}
	return results
}
