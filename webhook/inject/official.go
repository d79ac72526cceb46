package inject

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/webhook/internal/layout"
)

const (
	officialHome = "/home/runner"
	runScript    = officialHome + "/run.sh"
	handOverDir  = layout.RunnerDir + "/.registration"
	input        = "ACTIONS_RUNNER_INPUT_"
	// envDisableUpdate is Summerwind's variable, which the agent does not know.
	envDisableUpdate = "DISABLE_RUNNER_UPDATE"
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
	// Only run.sh knows RUNNER_UPDATE_CA_CERTS, and the store that it rebuilds is in another container.
	// The switch for updates is mapped here too, for when it comes from envFrom.
	registerScript = `if [ -n "$RUNNER_UPDATE_CA_CERTS" ]; then
  update=$(command -v update-ca-trust || echo update-ca-certificates)
  if [ "$(id -u)" = 0 ]; then "$update"; else sudo -n "$update"; fi || echo "The CA store could not be rebuilt." >&2
fi
if [ "$` + envDisableUpdate + `" = true ]; then export ` + input + `DISABLEUPDATE=true; fi
set -e
cd ` + officialHome + `
./config.sh
mkdir -p ` + handOverDir + `
cp .runner .credentials* ` + handOverDir + `/`
	startScript = `set -e
cp -R ` + handOverDir + `/. ` + officialHome + `/
exec "$@"`
)

// registerInInitContainer keeps the token from the job: only the init container
// gets it, and hands over nothing but this one runner's credentials.
func (b builder) registerInInitContainer() {
	script := registerScript
	b.prepareOfficialRunner()
	if isStockStart := b.startWith(startScript); isStockStart {
		script = checkWorkDirScript + script // A command of the user's own might still create the folder.
	}
	register := b.helperContainer(v1alpha1.ContainerRegister, "/bin/sh", "-c", script)
	// Registration needs the runner's proxy settings and private CA.
	own := b.Runner().DeepCopy()
	register.EnvFrom = own.EnvFrom
	defaultEnv(register, own.Env...)
	for _, mount := range own.VolumeMounts {
		mountAt(register, mount)
	}
	// The image's diagnostic output would push the cause of a failure out of the termination message.
	defaultEnv(register, textVar("ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT", "false"))
	b.setRegistrationInputs(register)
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
	if len(runner.Command) == 0 && (len(runner.Args) == 0 || runner.Args[0] == "" || runner.Args[0][0] == '-') {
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

func (b builder) setRegistrationInputs(register *corev1.Container) {
	setEnv(register,
		secretVar(input+"TOKEN", b.tokenSecret, runnerpod.TokenKey),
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

// copyExternals gives dockerd the Node runtimes that the runner bind-mounts into job containers.
func (b builder) copyExternals() {
	b.copyToVolume(v1alpha1.ContainerExternals, officialHome+"/externals", v1alpha1.VolumeExternals,
		officialHome+"/tmpDir")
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
	return helper
}

// defaultOfficialUser gives the uid as a number: the image names its user, which runAsNonRoot cannot check.
func (b builder) defaultOfficialUser() {
	if runner := b.Runner(); b.Flavor == v1alpha1.FlavorOfficial && b.User(runner) == nil {
		runner.SecurityContext = cmp.Or(runner.SecurityContext, &corev1.SecurityContext{})
		runner.SecurityContext.RunAsUser = new(int64(layout.RunnerUID))
	}
}
