package inject

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/layout"
)

const (
	officialHome = "/home/runner"
	runScript    = officialHome + "/run.sh"
	handOverDir  = layout.RunnerDir + "/.registration"
)

// The scripts are constants. Everything that a user wrote reaches them as a variable.
const (
	// An agent that cannot write there would still register, and then fail every job that it takes.
	checkWorkDirScript = `work=$` + runnerpod.EnvWorkDir + `
if ! mkdir -p "$work" || ! [ -w "$work" ]; then
  echo "The runner cannot write to $work. Change workDir, or set an fsGroup for the volume there." >&2
  exit 1
fi
`
	registerScript = beforeConfigScript + `cd ` + officialHome + `
./config.sh
mkdir -p ` + handOverDir + `
cp .runner .credentials* ` + handOverDir + `/`
	startScript = `set -e
cp -R ` + handOverDir + `/. ` + officialHome + `/
exec "$@"`
)

// registerOfficial registers in an init container, and has the runner's command pick up the result.
func (b builder) registerOfficial() {
	script := registerScript
	b.prepareOfficialRunner()
	if isStockStart := b.startWith(startScript); isStockStart {
		script = checkWorkDirScript + script // A command of the user's own might still create the folder.
	}
	b.giveToken(b.scriptContainer(v1alpha1.ContainerRegister, script))
}

// prepareOfficialRunner has the runner start as the image would, if it had a command.
func (b builder) prepareOfficialRunner() {
	runner := b.Runner()
	runner.Env = slices.DeleteFunc(runner.Env, envNamed(envToken))
	b.defaultOfficialUser()
	// Images that are built anew lack this, and without it run.sh ignores SIGTERM.
	defaultEnv(runner, textVar("RUNNER_MANUALLY_TRAP_SIG", "1"))
	if user := *b.User(runner); user != layout.RunnerUID && user != 0 {
		defaultEnv(runner, textVar("HOME", officialHome)) // A user whom the image does not know would get /.
	}
	if layout.LacksCommand(runner) {
		runner.Command = []string{runScript}
	}
}

// startWith puts a script before the runner's command. It reports whether nothing else runs before the image's own.
func (b builder) startWith(script string) (isStockStart bool) {
	runner, wrapper := b.Runner(), []string{"/bin/sh", "-c", script, "runner"}
	if !slices.Contains(runner.Command, script) {
		runner.Command = slices.Concat(wrapper, runner.Command)
	}
	return slices.Equal(runner.Command, append(wrapper, runScript)) &&
		(runner.Lifecycle == nil || runner.Lifecycle.PostStart == nil)
}

// copyToVolume adds an init container that fills a new volume with a folder of the runner's image.
func (b builder) copyToVolume(container, folder, volume, mountPath string) {
	b.addEmptyDir(volume, corev1.EmptyDirVolumeSource{})
	b.defaultOfficialUser()
	mountVolume(b.helperContainer(container, "cp", "-R", folder+"/.", mountPath), volume, mountPath)
}

// helperContainer is an init container that runs as the runner does, so it
// passes the same quota and Pod Security level.
func (b builder) helperContainer(name string, command ...string) *corev1.Container {
	helper, runner := b.initContainer(name), b.Runner().DeepCopy()
	helper.Image, helper.ImagePullPolicy = runner.Image, runner.ImagePullPolicy
	helper.SecurityContext, helper.Resources = runner.SecurityContext, runner.Resources
	helper.Command = command
	// It ends before any job, and a pod that it fails is soon deleted, so its last words go into the status.
	helper.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	return helper
}

// defaultOfficialUser gives the uid as a number: the image names its user, which runAsNonRoot cannot check.
func (b builder) defaultOfficialUser() {
	if runner := b.Runner(); b.Flavor == v1alpha1.FlavorOfficial && b.User(runner) == nil {
		runner.SecurityContext = cmp.Or(runner.SecurityContext, &corev1.SecurityContext{})
		runner.SecurityContext.RunAsUser = new(int64(layout.RunnerUID))
	}
}
