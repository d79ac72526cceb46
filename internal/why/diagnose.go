package why

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paddock/paddock/api/v1alpha1"
)

// diagnose ends an answer with what the pool can do for a job that has that many ahead of it.
func (c *candidate) diagnose(a *Answer, repository string, ahead int) {
	found, state, scaler := c.found, c.found.State, c.autoscalerState()
	kubectl, doctor := "kubectl -n "+found.Namespace, "paddock doctor -n "+found.Namespace
	isFull := c.running()+ahead >= int(c.Max)
	switch a.Verdict = CanRun; {
	case c.isSuspended:
		a.say("the pool is suspended, with %s ahead", countJobs(ahead))
		a.block(Cause(v1alpha1.ReasonSuspended), `%s patch %s --type=merge -p '{"spec": {"suspend": false}}'`, kubectl,
			found.Reference())
	case int(c.Available-c.Busy) > ahead && c.Max > 0:
		a.say("the pool has an idle runner, which GitHub gives a job within seconds")
		if c.Scope.Kind != v1alpha1.ScopeRepository {
			a.say("if it does not, check at GitHub that runner group %q admits the repository",
				cmp.Or(c.Group, "default"))
		}
	case state.Reason.NeedsAction():
		a.say("the pool is stalled (%s): %s", state.Reason, state.Message)
		a.block(Cause(state.Reason), "%s", doctor)
	case isFull && scaler.Reason.NeedsAction():
		a.say("the pool has no free runner, and its autoscaler is stalled (%s): %s", scaler.Reason, scaler.Message)
		a.block(Cause(scaler.Reason), "%s edit hra/%s", kubectl, c.autoscaler.Name)
	case state.Reason == v1alpha1.ReasonCapped:
		a.say("the pool is capped, with %s ahead: %s", countJobs(ahead), state.Message)
		a.block(Cause(state.Reason), "an administrator can run: kubectl annotate --overwrite namespace %s %s=N",
			found.Namespace, v1alpha1.AnnotationMaxRunners)
	case c.unplaced != "":
		a.say("its %s", c.unplaced)
		a.block(Cause(v1alpha1.ReasonUnschedulable),
			"add a node that fits, or change the pod's requests, selector and tolerations: %s edit %s", kubectl,
			found.Reference())
	case !isRoutine(state.Reason):
		a.say("the pool waits (%s): %s", state.Reason, state.Message)
		a.block(Cause(state.Reason), "%s", doctor)
	case isFull:
		a.say("the pool is at its maximum of %d, with %s running and %d ahead", c.Max, countJobs(c.running()), ahead)
		a.block(AtMaximum, "wait for its turn, or run: %s %s", kubectl, c.raise())
	case c.ignores(repository):
		a.say("the pool has no free runner, and its autoscaler does not count the jobs of %s", repository)
		a.block(NotCounted, "add the repository to repositoryNames: %s edit hra/%s", kubectl, c.autoscaler.Name)
	case !state.IsSet():
		a.say("the operator has not reported on the pool")
		a.Verdict, a.Fix = CannotTell, doctor
	default:
		a.say("the pool has room, and starts a runner for it")
	}
}

func isRoutine(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		"", v1alpha1.ReasonRunnersOnline, v1alpha1.ReasonStarting, v1alpha1.ReasonWaitingForToken,
		v1alpha1.ReasonRollingOut, v1alpha1.ReasonScalingDown,
	}, reason)
}

// raise is the arguments of kubectl that double the pool's maximum.
func (c *candidate) raise() string {
	const patch = `patch %s --type=merge -p '{"spec": {%q: %d}}'`
	switch more := min(max(2*c.Max, 1), v1alpha1.MaxReplicas); {
	case c.autoscaler != nil:
		return fmt.Sprintf(patch, "hra/"+c.autoscaler.Name, "maxReplicas", more)
	case c.found.Kind == v1alpha1.KindAutoscalingRunnerSet:
		return fmt.Sprintf(patch, c.found.Reference(), "maxRunners", more)
	case c.found.Kind == v1alpha1.KindRunner || c.found.Kind == v1alpha1.KindPod:
		return "apply -f FILE, with a pool that has more than one runner"
	default:
		return fmt.Sprintf("scale %s --replicas=%d", c.found.Reference(), more)
	}
}

func countJobs(count int) string {
	if count == 1 {
		return "1 job"
	}
	return fmt.Sprint(count, " jobs")
}
