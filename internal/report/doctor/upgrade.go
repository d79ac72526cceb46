package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

// upgradeCheck names each result that tells of a change in CHANGELOG.md.
const upgradeCheck = "upgrade"

// The built-in images of the releases whose Docker ran as root.
const (
	earlierDockerImage   = "docker:dind"
	earlierOfficialImage = "ghcr.io/actions/actions-runner:2.336.0"
)

// earlierRelease is the settings of an operator that has yet to be upgraded.
type earlierRelease struct {
	defaults       podtemplate.Defaults
	scaleDownDelay time.Duration
	hasWaitLimit   bool
}

func parseEarlierRelease(args []string) (*earlierRelease, error) {
	r, flags := &earlierRelease{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&r.defaults.RunnerImage, "runner-image", "summerwind/actions-runner:latest", "")
	flags.StringVar(&r.defaults.DockerImage, "docker-image", earlierDockerImage, "")
	flags.StringVar(&r.defaults.OfficialImage, "official-runner-image", earlierOfficialImage, "")
	flags.DurationVar(&r.scaleDownDelay, "default-scale-down-delay", 10*time.Minute, "")
	podDefaults, waitLimit := flags.String("pod-defaults", "", ""), flags.String("busy-wait-limit", "", "")
	err := flags.Parse(args)
	if r.hasWaitLimit = *waitLimit != ""; err == nil && *podDefaults != "" {
		r.defaults.Pod, err = poddefaults.Parse(*podDefaults)
	}
	return r, err
}

// upgraded are the defaults after an upgrade that sets no new value.
func (r *earlierRelease) upgraded() podtemplate.Defaults {
	d := r.defaults
	d.DockerDaemon, d.RootlessDockerImage = v1alpha1.DockerRootless, podtemplate.DefaultRootlessDockerImage
	if d.DockerImage == earlierDockerImage {
		d.DockerImage = podtemplate.DefaultDockerImage
	}
	if d.OfficialImage == earlierOfficialImage {
		d.OfficialImage = podtemplate.DefaultOfficialImage
	}
	return d
}

func change(keep, format string, args ...any) Result {
	return Result{Check: upgradeCheck, Verdict: Warn, Detail: fmt.Sprintf(format, args...), Keep: keep}
}

// upgradeWith is what to add to the command, since one upgrade must carry all the values that are to be kept.
func upgradeWith(value string) string { return "add to helm upgrade: --set " + value }

// checkRelease finds out whether an upgrade lies ahead, and says what that changes for the whole installation.
func (e *examination) checkRelease(ctx context.Context) []Result {
	if !e.installation.IsOfEarlierRelease() {
		return nil
	}
	first := warn(upgradeCheck, "the installation is of an earlier release; each result with this name tells of "+
		"one thing that the upgrade changes, and CHANGELOG.md has them all")
	first.Fix = fmt.Sprintf("helm upgrade %s manifests/chart -n %s --reset-then-reuse-values",
		e.installation.HelmRelease(), e.installation.Namespace())
	results := []Result{first}
	args, unread := e.operatorArgs(ctx)
	var err error
	if e.earlier, err = parseEarlierRelease(args); cmp.Or(unread, err) != nil {
		results = append(results, skip(upgradeCheck, fmt.Sprintf(
			"the operator's flags are taken to be the built-in ones: %v", cmp.Or(unread, err))))
	}
	if image := e.earlier.defaults.DockerImage; image != earlierDockerImage {
		mirror := change(upgradeWith("defaultDockerDaemon=Root"), "your Docker image %s will serve only pools that "+
			"ask for root, and the others will pull %s", image, podtemplate.DefaultRootlessDockerImage)
		mirror.Fix = upgradeWith("image.rootlessDindSidecarRepositoryAndTag=YOUR_COPY")
		results = append(results, mirror)
	}
	if !e.earlier.hasWaitLimit {
		results = append(results, change("add --busy-wait-limit=6h to the chart value extraArgs",
			"a drain or deletion will wait for a job for five days, and no longer end it after six hours"))
	}
	results = append(results, change("for one pod: kubectl delete pod --force", "while no replica answers, "+
		"deletions of runner pods will be refused, and so will all evictions in the namespaces that have opted in"),
		change("helm uninstall --no-hooks", "helm uninstall will first wait for jobs and unregister the runners, "+
			"and so needs a --timeout that is longer than your jobs"))
	return append(results, e.adviseOnAnnotations(ctx)...)
}

func (e *examination) operatorArgs(ctx context.Context) ([]string, error) {
	var list appsv1.DeploymentList
	if err := e.cluster.List(ctx, &list, client.InNamespace(e.installation.Namespace()), client.MatchingLabels{
		"app.kubernetes.io/name": "paddock", "app.kubernetes.io/instance": e.installation.HelmRelease(),
	}); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, errors.New("its Deployment is not in namespace " + e.installation.Namespace())
	}
	return list.Items[0].Spec.Template.Spec.Containers[0].Args, nil
}

// adviseOnAnnotations has nothing to say where the policy that reserves them is on already.
func (e *examination) adviseOnAnnotations(ctx context.Context) []Result {
	name := e.installation.Name
	key := client.ObjectKey{Name: name + "-allowed-scopes"}
	if err := e.cluster.Get(ctx, key, &admissionv1.ValidatingAdmissionPolicy{}); err == nil {
		return nil
	} else if !apierrors.IsNotFound(err) {
		return []Result{unreadable(upgradeCheck, err)}
	}
	result := change(upgradeWith("allowedScopesPolicy.enabled=false"), "only administrators will be able to change "+
		"a namespace's allowed scopes and its other limits, so whatever onboards your teams needs that right")
	result.Fix = fmt.Sprintf("kubectl create clusterrolebinding onboarding --clusterrole=%s-allow-scopes "+
		"--serviceaccount=NAMESPACE:NAME", name)
	return []Result{result}
}
