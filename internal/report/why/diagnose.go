package why

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/plural"
)

// diagnose ends an answer with what the pool can do for a job that has that many ahead of it.
func (c *candidate) diagnose(a *Answer, repository string, ahead int) {
	found, state, scaler := c.found, c.found.State, c.scaler
	kubectl, doctor := "kubectl -n "+found.Namespace, "paddock doctor -n "+found.Namespace
	isFull := c.running()+ahead >= int(c.Max)
	if found.Warning != "" && state.Reason != v1alpha1.ReasonRunnerOutdated {
		a.say("%s", found.Warning)
	}
	if state.Reason == v1alpha1.ReasonSlotSetAside {
		a.say("%s", state.Message)
	}
	switch a.Verdict = CanRun; {
	case c.isSuspended:
		a.say("the pool is suspended, with %s ahead", plural.Count(ahead, "job"))
		a.block(Cause(v1alpha1.ReasonSuspended), "%s patch %s --type=merge -p '%s'", kubectl, found.Manifest(),
			c.resumption())
	case state.Reason == v1alpha1.ReasonStandby:
		a.say("the pool stands by: %s", state.Message)
		a.Verdict, a.Fix = CannotTell, "ask again in the cluster that has the session"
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
		a.block(Cause(scaler.Reason), "%s", doctor)
	case state.Reason == v1alpha1.ReasonCapped, c.isCapped(ahead):
		c.explainCap(a, ahead)
	case c.unplaced != "" && state.Reason != v1alpha1.ReasonSlotSetAside:
		a.say("its %s", c.unplaced)
		c.explainUnplaced(a)
	case state.Reason != "" && !state.Reason.Is(v1alpha1.Routine) && !state.IsReady():
		a.say("the pool waits (%s): %s", state.Reason, state.Message)
		a.block(Cause(state.Reason), "%s", doctor)
	case isFull:
		a.say("the pool is at its maximum of %d, with %s running and %d ahead", c.Max,
			plural.Count(c.running(), "job"), ahead)
		a.block(AtMaximum, "wait for its turn, or %s", c.raise())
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

// explainCap does not rely on the pool's state: a scale set asks for no job beyond the cap, so no pod waits for it.
func (c *candidate) explainCap(a *Answer, ahead int) {
	found, cause := c.found, c.found.Message
	if c.isCapped(ahead) {
		cause = fmt.Sprintf("namespace %s may have %s, by its annotation %s, and has %s running",
			found.Namespace, plural.Count(*found.Record.MaxRunners, "runner"), v1alpha1.AnnotationMaxRunners,
			plural.Count(c.runningInNamespace, "job"))
	}
	a.say("the pool is capped, with %s ahead: %s", plural.Count(ahead, "job"), cause)
	a.block(Cause(v1alpha1.ReasonCapped), "an administrator can run: kubectl annotate --overwrite namespace %s %s=N",
		found.Namespace, v1alpha1.AnnotationMaxRunners)
}

// resumption is the patch that unsets each field which suspends the pool.
func (c *candidate) resumption() string {
	if pool := c.found.Adapter; pool.Kind.HasTemplate && pool.Flat != nil && pool.Flat.Suspend {
		return `{"spec": {"suspend": false, "template": {"spec": {"suspend": false}}}}`
	}
	return `{"spec": {"suspend": false}}`
}

// explainUnplaced tells a pod that is too large or too choosy from one that its volume holds back.
func (c *candidate) explainUnplaced(a *Answer) {
	const cause = Cause(v1alpha1.ReasonUnschedulable)
	switch size := c.found.Config.Size; {
	case strings.Contains(strings.ToLower(c.unplaced), "volume"):
	case size != "":
		a.block(cause, "an administrator can add a node that fits size %s, or change it in the chart value sizes", size)
		return
	default:
		a.block(cause, "add a node that fits, or change the pod's requests, selector and tolerations: %s",
			c.found.EditCommand())
		return
	}
	if c.found.Reason == v1alpha1.ReasonUnschedulable {
		a.say("the pool says: %s", c.found.Message)
	}
	a.block(cause, "its volume must be bound, on a node that can run it: kubectl -n %s describe persistentvolumeclaims",
		c.found.Namespace)
}

// raise says how to double the number of runners that the pool may have.
func (c *candidate) raise() string {
	kubectl, kind := "run: kubectl -n "+c.found.Namespace, c.found.Adapter.Kind
	patch := func(object, fields string, args ...any) string {
		return fmt.Sprintf(`%s patch %s --type=merge -p '{"spec": {%s}}'`, kubectl, object,
			fmt.Sprintf(fields, args...))
	}
	switch more := min(max(2*c.Max, 1), v1alpha1.MaxReplicas); {
	case more <= c.Max:
		return "add a second pool with the same labels, since none can be larger"
	case c.autoscaler != nil && c.followsJobs() && c.Max != c.autoscaler.Spec.Maximum():
		return fmt.Sprintf("raise maxReplicas in the schedule that is active now; %s edit %s", kubectl,
			c.autoscaler.Reference())
	case c.autoscaler != nil && c.followsJobs():
		return fmt.Sprintf("%s patch %s --type=merge -p '%s'", kubectl, c.autoscaler.Reference(),
			c.autoscaler.Patch(fmt.Sprintf(`"maxReplicas": %d`, more)))
	case c.autoscaler != nil:
		return patch("hra/"+c.autoscaler.Name, `"minReplicas": %d, "maxReplicas": %d`, more,
			max(more, c.autoscaler.Spec.Maximum()))
	case kind.MaxField != "":
		return patch(c.found.Reference(), "%q: %d", kind.MaxField, more)
	case !kind.HasTemplate:
		return "add a pool that has more than one runner, such as a RunnerSet"
	default:
		return fmt.Sprintf("%s scale %s --replicas=%d", kubectl, c.found.Manifest(), more)
	}
}
