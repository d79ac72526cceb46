package advice

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/webhook/layout"
)

func (r *review) checkGitHubURL() {
	if problem := github.RegistrationProblem(r.policy.GitHubURL); problem != "" &&
		r.Config.GitHubAPICredentialsFrom.SecretName() == "" && r.policy.Credential == "" && r.Config.UsesToken() {
		r.warnings = append(r.warnings, "the operator's githubEnterpriseServerURL or runnerGithubURL: "+problem)
	}
}

func (r *review) checkWindows() {
	if !r.IsWindows() {
		return
	}
	switch {
	case r.Image().IsStock():
		r.warn(r.imageAt(), "%s runs only on Linux; name an image for Windows", r.Image())
	case !r.Config.UsesToken() && r.Flavor == v1alpha1.FlavorOfficial:
		if len(r.Runner().Command) == 0 {
			r.warn(r.containerAt(v1alpha1.ContainerRunner), "give it the command that starts the image's run.cmd")
		}
	case r.Flavor != v1alpha1.FlavorSelfRegistering:
		r.warn(r.configAt.Child("imageFlavor"), "the %s flavor starts with shell scripts, which Windows lacks; write "+
			"SelfRegistering, for an image that registers itself and shows its jobs the token", r.Flavor)
	}
	if ptr.Deref(r.Config.DockerEnabled, false) && r.Mode == v1alpha1.ModeNoDocker {
		r.warn(r.configAt.Child("dockerEnabled"), "has no effect: a Windows pod gets no Docker sidecar")
	}
	if docker := r.docker(); r.Mode != r.Config.Mode() && docker.Image != r.sidecarImage {
		r.warn(r.containerAt(docker.Name),
			"on Windows this is an ordinary container; give it its own arguments and mounts")
	}
	if r.Mode == v1alpha1.ModeKubernetes {
		r.warn(r.configAt.Child("containerMode"), "the container hooks run only on Linux; remove this field")
	}
}

// checkCommand is for a template that gets no command from injection.
func (r *review) checkCommand() {
	if r.Flavor == v1alpha1.FlavorOfficial && r.Image().IsStock() && layout.LacksCommand(r.Runner()) {
		r.warn(r.containerAt(v1alpha1.ContainerRunner).Child("command"),
			"is not set, and %s starts no runner by itself; write [%s/run.sh]", r.Image(), r.Flavor.Home())
	}
}

func (r *review) checkUser() {
	if runner := r.Runner(); r.Flavor != v1alpha1.FlavorOfficial && r.Image().IsStock() && r.KeepsFromRoot(runner) &&
		r.User(runner) == nil {
		r.warn(r.specAt.Child("securityContext", "runAsUser"),
			"the image names its user, which runAsNonRoot cannot check; set 1001, or 1000 for ubuntu-20.04")
	}
}

// overridden maps each variable that injection sets in this pod to the field that decides it.
func (r *review) overridden() map[string]string {
	const credential = "the operator's githubEnterpriseServerURL, " +
		"or github_enterprise_url in the Secret of githubAPICredentialsFrom"
	fields := map[string]string{
		"RUNNER_ORG": "organization", "RUNNER_REPO": "repository", "RUNNER_ENTERPRISE": "enterprise",
		"RUNNER_LABELS": "labels", "RUNNER_GROUP": "group",
		"RUNNER_WORKDIR": "workDir", "RUNNER_EPHEMERAL": "ephemeral", "GITHUB_URL": credential,
		"DOCKER_ENABLED": "dockerEnabled", "DOCKERD_IN_RUNNER": "dockerdWithinRunnerContainer",
	}
	setIf := func(holds bool, variable, field string) {
		if holds {
			fields[variable] = field
		}
	}
	inRunner, hasInputs := r.Mode == v1alpha1.ModeDockerInRunner, r.Flavor != v1alpha1.FlavorSelfRegistering
	setIf(inRunner && r.Config.DockerMTU != nil, "MTU", "dockerMTU")
	setIf(inRunner &&
		ptr.Deref(r.Config.DockerRegistryMirror, "") != "", "DOCKER_REGISTRY_MIRROR", "dockerRegistryMirror")
	setIf(r.Mode == v1alpha1.ModeKubernetes && r.Config.JobPodTemplate != nil, v1alpha1.EnvHookTemplate,
		"either this or jobPodTemplate")
	setIf(hasInputs, "ACTIONS_RUNNER_INPUT_URL", credential)
	setIf(hasInputs, "ACTIONS_RUNNER_INPUT_WORK", "workDir")
	setIf(hasInputs, "ACTIONS_RUNNER_INPUT_EPHEMERAL", "ephemeral")
	setIf(hasInputs && len(r.Config.Labels) > 0, "ACTIONS_RUNNER_INPUT_LABELS", "labels")
	setIf(hasInputs && r.Config.Group != "", "ACTIONS_RUNNER_INPUT_RUNNERGROUP", "group")
	return fields
}

var (
	// onlySummerwind are the variables that the official image has no script to read.
	onlySummerwind = []string{
		"STARTUP_DELAY_IN_SECONDS", "RUNNER_GRACEFUL_STOP_TIMEOUT", "RUNNER_FEATURE_FLAG_ONCE", "RUNNER_HOME",
		"ARC_DOCKER_MTU_PROPAGATION",
		"WAIT_FOR_DOCKER_SECONDS", "DISABLE_WAIT_FOR_DOCKER",
	}
	productToken = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+/[\\w!#$%&'*+.^`|~-]+$")
)

func (r *review) checkVariables() {
	overridden := r.overridden()
	for _, variable := range r.Runner().Env {
		switch at, name, value := r.envAt(variable.Name), variable.Name, variable.Value; {
		case overridden[name] != "":
			r.warn(at, "is overridden; set %s", overridden[name])
		case r.Flavor == v1alpha1.FlavorOfficial && slices.Contains(onlySummerwind, name):
			r.warn(at, "has no effect: only the Summerwind image reads it")
		case name == "DISABLE_RUNNER_UPDATE" && !r.Config.UsesToken():
			r.warn(at, "has no effect: GitHub decides whether a runner with a JIT config updates itself")
		case name == "RUNNER_HOME" && layout.MountHolding(r.Runner(), value) == nil &&
			!layout.Within(value, layout.RunnerDir):
			r.warn(at, "no volume is mounted there, and Paddock shares only %s with Docker; remove it",
				layout.RunnerDir)
		case name == "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT" && value != "" && !strings.Contains(value, "$(") &&
			!productToken.MatchString(value):
			r.warn(at, "the runner aborts on this value; write it as name/version, without spaces or brackets")
		}
	}
}

func (r *review) checkCertificates() {
	const variable, instead = "RUNNER_UPDATE_CA_CERTS", "set SSL_CERT_DIR to the folder that holds your CA's PEM file"
	runner := r.Runner()
	if v1alpha1.FindEnv(runner, variable) == nil ||
		cmp.Or(v1alpha1.FindEnv(runner, "SSL_CERT_DIR"), v1alpha1.FindEnv(runner, "SSL_CERT_FILE")) != nil {
		return
	}
	user := ptr.Deref(r.User(runner), layout.RunnerUID)
	canSudo := user == layout.RunnerUID && ptr.Deref(layout.Security(runner).AllowPrivilegeEscalation, true)
	switch {
	case r.Flavor == v1alpha1.FlavorSelfRegistering:
		r.warn(r.envAt(variable), "an image with Summerwind's entrypoint registers before it rebuilds the CA store; "+
			"if GitHub itself has a private CA, %s", instead)
	case r.HasReadOnlyRoot() || user != 0 && !canSudo:
		r.warn(r.envAt(variable),
			"needs root or sudo and a writable root file system, which this securityContext denies; %s", instead)
	}
}

func (r *review) checkHooks() {
	if r.Mode != v1alpha1.ModeKubernetes {
		return
	}
	claimAt, hasClaim := r.configAt.Child("workVolumeClaimTemplate"), r.Config.WorkVolumeClaimTemplate != nil
	switch {
	case !hasClaim && (r.Hooks == v1alpha1.HooksUnknown ||
		!r.Image().IsStock() && v1alpha1.FindEnv(r.Runner(), v1alpha1.EnvContainerHooks) == nil):
		r.warn(claimAt,
			"is not set, so the container hooks in this image must be version 0.8 or later; add a claim for older ones")
	case r.Hooks == v1alpha1.HooksUnknown && r.Config.JobPodTemplate != nil && r.Config.JobPodTemplate.Resources != nil:
		r.warn(claimAt, "if this image has hooks 0.7, "+
			"a job fails when its runner's node has no room for jobPodTemplate.resources; "+
			"use hooks 0.8, and remove this field")
	}
	if r.Hooks != v1alpha1.HooksNoVolume && hasClaim {
		r.checkSharedVolumeHooks()
	}
}

func (r *review) checkSharedVolumeHooks() {
	usual := r.Flavor.Home() + "/_work"
	switch own := r.Config.WorkDirectory(r.Flavor); {
	case own != r.WorkDir:
		r.warn(r.configAt.Child("workDir"),
			"is ignored: hooks 0.7 need it beside the agent, so it is %s; jobs see it as /__w in any case", r.WorkDir)
	case !layout.Within(usual, own) || !layout.Within(own, usual):
		r.warn(r.configAt.Child("workDir"),
			"with hooks 0.7, jobs or their container steps fail unless it is %s; remove this field", usual)
	}
	template, at := r.Config.JobPodTemplate, r.configAt.Child("jobPodTemplate")
	if template == nil || r.Hooks != v1alpha1.HooksSharedVolume {
		return
	}
	const unscheduled = "hooks 0.7 put job pods on the runner's node, and a job fails if that %s; %s, or use hooks 0.8"
	if len(template.NodeSelector) > 0 {
		r.warn(at.Child("nodeSelector"), unscheduled, "does not match", "give the runner this selector")
	}
	if template.Affinity != nil {
		r.warn(at.Child("affinity"), unscheduled, "does not match", "give the runner this affinity")
	}
	if template.Resources == nil {
		return
	}
	reserved := r.ReservedForJob()
	for _, name := range slices.Sorted(maps.Keys(template.Resources.Limits)) {
		if _, ok := reserved[name]; !ok && strings.ContainsAny(string(name), "/") || r.Spec.Resources != nil {
			r.warn(at.Child("resources", "limits").Key(string(name)), unscheduled, "has none to spare",
				"keep such nodes for these jobs")
		}
	}
}
