package doctor

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/reconcile/condition"
)

// checkReceiver has nothing to say where the receiver is off.
func (e *examination) checkReceiver(ctx context.Context) []Result {
	const check, quiet = "receiver", 24 * time.Hour
	if e.installation.Setting(inventory.SettingReceiver) != "true" {
		return nil
	}
	var list corev1.ConfigMapList
	err := e.cluster.List(ctx, &list, client.InNamespace(e.installation.Namespace()),
		client.MatchingLabels{v1alpha1.LabelState: jobs.PulseLabelValue})
	heardAt := jobs.LastHeard(list.Items)
	switch ago := duration.HumanDuration(time.Since(heardAt)); {
	case err != nil:
		return []Result{unreadable(check, err)}
	case heardAt.IsZero():
		return []Result{warn(check, "it has never had a signed delivery; %s", e.receiverAdvice(ctx))}
	case time.Since(heardAt) > quiet:
		return []Result{warn(check, "it last heard from GitHub %s ago; %s", ago, e.receiverAdvice(ctx))}
	default:
		return []Result{ok(check, "it last heard from GitHub about %s ago", ago)}
	}
}

func (e *examination) receiverAdvice(ctx context.Context) string {
	secret := &corev1.Secret{}
	name := client.ObjectKey{
		Namespace: e.installation.Namespace(), Name: e.installation.Setting(inventory.SettingReceiverSecret),
	}
	if err := e.cluster.Get(ctx, name, secret); client.IgnoreNotFound(err) != nil ||
		len(secret.Data[jobs.SecretKey]) > 0 {
		return "check the webhook's URL, its secret and its recent deliveries at GitHub"
	}
	return fmt.Sprintf("unless a variable gives it a secret, it refuses them all until you run: "+
		"kubectl -n %s create secret generic %s --from-literal=%s=SECRET", name.Namespace, name.Name, jobs.SecretKey)
}

func (e *examination) checkAutoscalers(ctx context.Context) (results []Result) {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if !e.isOptedIn() {
		return nil
	}
	if err := e.cluster.List(ctx, &list, client.InNamespace(e.namespace.Name)); err != nil {
		return []Result{unreadable("autoscalers", err)}
	}
	for i := range list.Items {
		results = append(results, e.checkAutoscaler(&list.Items[i]))
	}
	return results
}

func (e *examination) checkAutoscaler(autoscaler *v1alpha1.HorizontalRunnerAutoscaler) Result {
	check := "hra/" + autoscaler.Name + " autoscaler"
	_, followsEvents := autoscaler.Spec.JobTrigger()
	switch state := condition.Get(autoscaler.Status.Conditions, autoscaler.Generation); {
	case !state.IsSet():
		return fail(check, "the operator has not reported on it", "%s", e.lookAtOperator())
	case state.Reason == v1alpha1.ReasonNeverScalesUp && followsEvents && e.installation.Configuration != nil &&
		e.installation.Setting(inventory.SettingReceiver) != "true":
		return fail(check, state.Message, "%s --reuse-values --set githubWebhookServer.enabled=true "+
			"--set githubWebhookServer.secret.create=true "+
			"--set githubWebhookServer.secret.github_webhook_secret_token=SECRET", e.installCommand())
	case state.Reason.NeedsAction():
		return fail(check, string(state.Reason)+": "+state.Message, "kubectl -n %s edit hra/%s", autoscaler.Namespace,
			autoscaler.Name)
	case !state.IsReady():
		return warn(check, "%s: %s", state.Reason, state.Message)
	default:
		return ok(check, "%s", state.Message)
	}
}
