package inject

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

const (
	officialHome = "/home/runner"
	officialUID  = 1001
	handOverDir  = runnerHome + "/.registration"

	// The scripts are constants. Everything that a user wrote reaches config.sh as a variable.
	registerScript = `set -e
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
	runner := b.runner()
	runner.Env = slices.DeleteFunc(runner.Env, envNamed(envToken))
	b.defaultOfficialUser(runner)
	if wrapper := []string{"/bin/sh", "-c", startScript, "runner"}; !slices.Contains(runner.Command, startScript) {
		if len(runner.Command) == 0 && (len(runner.Args) == 0 || runner.Args[0] == "" || runner.Args[0][0] == '-') {
			runner.Command = []string{officialHome + "/run.sh"}
		}
		runner.Command = append(wrapper, runner.Command...)
	}

	register := b.helperContainer(v1alpha1.ContainerRegister, "/bin/sh", "-c", registerScript)
	// Registration needs the runner's proxy settings and private CA.
	own := runner.DeepCopy()
	register.EnvFrom = own.EnvFrom
	defaultEnv(register, own.Env...)
	for _, mount := range own.VolumeMounts {
		mountAt(register, mount)
	}
	const input = "ACTIONS_RUNNER_INPUT_"
	setEnv(register,
		secretVar(input+"TOKEN", b.tokenSecret, runnerpod.TokenKey),
		corev1.EnvVar{Name: input + "URL", Value: "$(GITHUB_URL)" + b.config.Scope().String()},
		fieldVar(input+"NAME", annotationPath(v1alpha1.AnnotationRunnerName)),
		textVar(input+"WORK", b.workDir()),
		textVar(input+"UNATTENDED", "true"),
		textVar(input+"REPLACE", "true"),
		textVar(input+"EPHEMERAL", strconv.FormatBool(b.config.IsEphemeral())),
	)
	if labels := b.labels(); labels != "" {
		setEnv(register, textVar(input+"LABELS", labels))
	}
	if b.config.Group != "" && b.config.Repository == "" {
		setEnv(register, textVar(input+"RUNNERGROUP", b.config.Group))
	}
}

// copyExternals gives dockerd the Node runtimes that the runner bind-mounts into job containers.
func (b builder) copyExternals() {
	const target = officialHome + "/tmpDir"
	b.addEmptyDir(v1alpha1.VolumeExternals, corev1.EmptyDirVolumeSource{})
	b.defaultOfficialUser(b.runner())
	copier := b.helperContainer(v1alpha1.ContainerExternals, "cp", "-R", officialHome+"/externals/.", target)
	mountOnce(copier, v1alpha1.VolumeExternals, target)
}

// helperContainer is an init container that runs as the runner does, so it passes the same quota and Pod Security level.
func (b builder) helperContainer(name string, command ...string) *corev1.Container {
	helper, runner := b.initContainer(name), b.runner().DeepCopy()
	helper.Image, helper.ImagePullPolicy = runner.Image, runner.ImagePullPolicy
	helper.SecurityContext, helper.Resources = runner.SecurityContext, runner.Resources
	helper.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	helper.Command = command
	return helper
}

// defaultOfficialUser gives the uid as a number: the image names its user, which runAsNonRoot cannot check.
func (b builder) defaultOfficialUser(runner *corev1.Container) {
	if pod := b.pod.Spec.SecurityContext; pod != nil && pod.RunAsUser != nil {
		return
	}
	if runner.SecurityContext == nil {
		runner.SecurityContext = &corev1.SecurityContext{}
	}
	if runner.SecurityContext.RunAsUser == nil {
		runner.SecurityContext.RunAsUser = new(int64(officialUID))
	}
}
