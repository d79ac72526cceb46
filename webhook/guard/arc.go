package guard

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/github/arcpod"
)

// isARCs reports whether the pod is a runner that ARC has made, in a mode that this installation takes over.
func (g *Guard) isARCs(pod *corev1.Pod) bool {
	return arcpod.IsLegacy(pod) || g.ServesScaleSets && arcpod.IsOfScaleSet(pod)
}

// whyARCsPodStays is whyItStays for such a pod. If Paddock may not unregister its runner, the log alone decides.
func (g *Guard) whyARCsPodStays(ctx context.Context, pod *corev1.Pod) string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	runner, err := g.runnerIn(ctx, pod)
	if err != nil {
		return fmt.Sprintf("may be running a job, and its pool cannot be read (%v)", err)
	}
	switch {
	case runner != nil:
		runner.Veto = g.Witness.Veto(pod, false)
		verdict, err := g.Examiner.Retire(ctx, g.Registry.Scope(runner.Key), pod, runner.Retirement)
		return explainVerdict(pod, verdict, err)
	case arcpod.IsLegacy(pod) && arcpod.HasNoToken(pod):
		return ""
	default:
		return g.whyItsLogKeepsIt(ctx, pod)
	}
}

func (g *Guard) runnerIn(ctx context.Context, pod *corev1.Pod) (*arcpod.Runner, error) {
	if arcpod.IsLegacy(pod) {
		namespace, err := g.Policy.Read(ctx, g.Client, pod.Namespace)
		if err != nil || arcpod.HasNoToken(pod) {
			return nil, err
		}
		return arcpod.Legacy(pod, namespace, g.InstalledAt, g.StartDeadline), nil
	}
	set, name := &githubv1alpha1.AutoscalingRunnerSet{}, pod.Labels[githubv1alpha1.LabelSetName]
	if name == "" {
		return nil, nil
	}
	if err := g.read(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, set); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return arcpod.InScaleSet(set, pod.Name), nil
}
