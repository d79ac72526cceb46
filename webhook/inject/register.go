package inject

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

const (
	input = "ACTIONS_RUNNER_INPUT_"
	// envDisableUpdate is Summerwind's variable, which the agent does not know.
	envDisableUpdate = "DISABLE_RUNNER_UPDATE"
)

// beforeConfigScript comes before config.sh in either flavor. Only run.sh knows RUNNER_UPDATE_CA_CERTS, and the store
// that it rebuilds is in another container. The switch for updates is mapped here too, for when it comes from envFrom.
const beforeConfigScript = `if [ -n "$RUNNER_UPDATE_CA_CERTS" ]; then
  update=$(command -v update-ca-trust || echo update-ca-certificates)
  if [ "$(id -u)" = 0 ]; then "$update"; else sudo -n "$update"; fi || echo "The CA store could not be rebuilt." >&2
fi
if [ "$` + envDisableUpdate + `" = true ]; then export ` + input + `DISABLEUPDATE=true; fi
set -e
`

// scriptContainer is an init container with the runner's variables and mounts, and so its proxy and private CA.
func (b builder) scriptContainer(name, script string) *corev1.Container {
	container, runner := b.helperContainer(name, "/bin/sh", "-c", script), b.Runner().DeepCopy()
	container.EnvFrom = runner.EnvFrom
	defaultEnv(container, runner.Env...)
	for _, mount := range runner.VolumeMounts {
		mountAt(container, mount)
	}
	return container
}

// giveToken keeps the token from the job: only this init container
// gets it, and hands over nothing but this one runner's credentials.
func (b builder) giveToken(register *corev1.Container) {
	// The image's diagnostic output would push the cause of a failure out of the termination message.
	defaultEnv(register, textVar("ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT", "false"))
	setEnv(register,
		b.tokenVar(input+"TOKEN", runnerpod.TokenKey),
		corev1.EnvVar{Name: input + "URL", Value: "$(GITHUB_URL)" + b.Config.Scope().String()},
		fieldVar(input+"NAME", runnerpod.AnnotationPath(v1alpha1.AnnotationRunnerName)),
		textVar(input+"WORK", b.WorkDir),
		textVar(input+"UNATTENDED", "true"),
		textVar(input+"REPLACE", "true"),
		textVar(input+"EPHEMERAL", strconv.FormatBool(b.Config.IsEphemeral())),
	)
	if labels := b.labels(); labels != "" {
		setEnv(register, textVar(input+"LABELS", labels))
	}
	if b.Config.Group != "" && b.Config.Repository == "" {
		setEnv(register, textVar(input+"RUNNERGROUP", b.Config.Group))
	}
	if own := v1alpha1.FindEnv(register, envDisableUpdate); own != nil {
		defaultEnv(register,
			corev1.EnvVar{Name: input + "DISABLEUPDATE", Value: own.Value, ValueFrom: own.ValueFrom.DeepCopy()})
	}
}

// NameJITSecret gives a pod the name of the Secret that will hold its config. Admission sees no UID, and
// pod names come back, so the caller supplies something that is new for each pod. It comes before Inject,
// which takes the name off a pod that has a token.
func (i Injector) NameJITSecret(pod *corev1.Pod, nonce string) {
	// The API server may call a second time. A copy of an ungated pod has the label too, but not the gate.
	if !i.Installation.Injected(pod) || !runnerpod.IsGated(&pod.Spec) || runnerpod.JITSecret(pod) == "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationJITSecret,
			runnerpod.JITSecretPrefix+hash.Strings(16, nonce))
	}
}

// takeJITConfig has the runner read its config from a Secret, which the reconciler makes as it lifts the gate.
func (b builder) takeJITConfig() {
	b.prepareOfficialRunner()
	runner := b.Runner()
	// A command of the user's own might still create the folder.
	if slices.Equal(runner.Command, []string{runScript}) && !b.IsWindows() &&
		(runner.Lifecycle == nil || runner.Lifecycle.PostStart == nil) {
		b.startWith(checkWorkDirScript + `exec "$@"`)
	}
	b.referToJITSecret()
}

// referToJITSecret also points the variables that a template reads from that Secret at this pod's own.
func (b builder) referToJITSecret() {
	runner, secret := b.Runner(), runnerpod.JITSecret(b.pod)
	for _, variable := range runner.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil &&
			strings.HasPrefix(from.SecretKeyRef.Name, runnerpod.JITSecretPrefix) {
			from.SecretKeyRef.Name = secret
		}
	}
	setEnv(runner, runnerpod.SecretVar(input+"JITCONFIG", secret, runnerpod.JITKey))
}
