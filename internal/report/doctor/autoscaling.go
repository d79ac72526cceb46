package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/receiver"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

// checkReceiver has nothing to say where the receiver is off.
func (e *examination) checkReceiver(ctx context.Context) Result {
	const check, quiet = "receiver", 24 * time.Hour
	if !e.installation.IsOn(inventory.SettingReceiver) {
		return Result{}
	}
	pulses, err := receiver.PulseKind.List(ctx, e.cluster, client.InNamespace(e.installation.Namespace()))
	heardAt := receiver.LastHeard(pulses)
	switch ago := duration.HumanDuration(time.Since(heardAt)); {
	case err != nil:
		return unreadable(check, err)
	case heardAt.IsZero():
		return warn(check, "it has never had a signed delivery; %s", e.receiverAdvice(ctx))
	case time.Since(heardAt) > quiet:
		return warn(check, "it last heard from GitHub %s ago; %s", ago, e.receiverAdvice(ctx))
	default:
		return ok(check, "it last heard from GitHub about %s ago", ago)
	}
}

func (e *examination) receiverAdvice(ctx context.Context) string {
	secret := &corev1.Secret{}
	name := client.ObjectKey{
		Namespace: e.installation.Namespace(), Name: e.installation.Setting(inventory.SettingReceiverSecret),
	}
	const refuses = "unless a variable gives it a secret, it refuses them all until you run: kubectl -n %s "
	switch err := e.cluster.Get(ctx, name, secret); {
	case apierrors.IsNotFound(err):
		return fmt.Sprintf(refuses+"create secret generic %s --from-literal=%s=SECRET", name.Namespace, name.Name,
			receiver.SecretKey)
	case err == nil && len(secret.Data[receiver.SecretKey]) == 0:
		return fmt.Sprintf(refuses+`patch secret %s -p '{"stringData": {%q: "SECRET"}}'`, name.Namespace, name.Name,
			receiver.SecretKey)
	default:
		return "check the webhook's URL, its secret and its recent deliveries at GitHub"
	}
}

func (e *examination) checkAutoscalers(ctx context.Context, pools []inventory.Pool) (results []Result) {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if !e.isOptedIn() {
		return nil
	}
	if err := e.cluster.List(ctx, &list, client.InNamespace(e.namespace.Name)); err != nil {
		return []Result{unreadable("autoscalers", err)}
	}
	targets := inventory.ByKey(pools)
	all := kinds.AutoscalersIn(&list)
	for i := range pools {
		if builtIn := pools[i].Adapter.Autoscaler; builtIn != nil && builtIn.Object.GetDeletionTimestamp() == nil {
			all = append(all, builtIn)
		}
	}
	for _, autoscaler := range all {
		results = append(results, e.checkAutoscaler(ctx, autoscaler, targets[autoscaler.TargetKey()]))
	}
	return results
}

// checkAutoscaler takes a nil target if there is none.
func (e *examination) checkAutoscaler(
	ctx context.Context, autoscaler *kinds.Autoscaler, target *inventory.Pool,
) Result {
	check := autoscaler.Reference() + " autoscaler"
	if autoscaler.IsBuiltIn { // The sizes of a pool share that reference.
		check = autoscaler.Name + " autoscaler"
	}
	switch state := autoscaler.State(); {
	case !state.IsSet():
		return fail(check, "the operator has not reported on it", "%s", e.lookAtOperator())
	case state.Reason.NeedsAction():
		return fail(check, string(state.Reason)+": "+state.Message, "%s", e.unstall(ctx, autoscaler, state, target))
	case !state.IsReady():
		return warn(check, "%s: %s", state.Reason, state.Message)
	default:
		return ok(check, "%s", state.Message)
	}
}

// unstall minds that an autoscaler also reports the trouble of its target, its namespace and its installation.
func (e *examination) unstall(
	ctx context.Context, autoscaler *kinds.Autoscaler, state condition.State, target *inventory.Pool,
) string {
	edit := fmt.Sprintf("kubectl -n %s edit %s", autoscaler.Namespace, autoscaler.Reference())
	_, followsEvents := autoscaler.Spec.JobTrigger()
	switch _, command, hasCommand := strings.Cut(state.Message, " run: "); {
	case target != nil && target.Reason == state.Reason && state.Reason != v1alpha1.ReasonNeverScalesUp:
		return "# cure " + target.Reference() + " first, which has the same trouble"
	case target != nil &&
		(strings.HasPrefix(state.Message, "the target") || strings.Contains(state.Message, "correct the target's")):
		return target.EditCommand()
	case state.Reason == v1alpha1.ReasonScopeShared:
		return "paddock doctor -A"
	case state.Reason == v1alpha1.ReasonScopeNotAllowed && e.policy().Invalid != "":
		return "kubectl edit namespace " + autoscaler.Namespace
	case hasCommand && (state.Reason == v1alpha1.ReasonScopeNotAllowed || state.Reason == v1alpha1.ReasonNotOptedIn):
		return command
	case state.Reason == v1alpha1.ReasonNeverScalesUp && followsEvents && e.installation.IsKnown() &&
		!e.installation.IsOn(inventory.SettingReceiver):
		// The receiver's own check then tells of its secret, which may be there already.
		return e.installCommand() + " --set githubWebhookServer.enabled=true"
	default:
		return cmp.Or(refusal{
			examination: e, State: state, edit: edit, ownSecret: autoscaler.Spec.GitHubAPICredentialsFrom.SecretName(),
			secretField: "githubAPICredentialsFrom", scopeField: "repositoryNames",
		}.explain(ctx).Fix, edit)
	}
}
