package inject

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/version"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

const envToken = "RUNNER_TOKEN"

// setRunnerEnv sets what the Summerwind image reads. Every flavor gets it, since jobs and hooks read it too.
func (b builder) setRunnerEnv() {
	config, mode := b.Config, b.Mode
	setEnv(b.Runner(),
		textVar("RUNNER_ORG", config.Organization),
		textVar("RUNNER_REPO", config.Repository),
		textVar("RUNNER_ENTERPRISE", config.Enterprise),
		textVar("RUNNER_LABELS", b.labels()),
		textVar("RUNNER_GROUP", config.Group),
		textVar("DOCKER_ENABLED",
			strconv.FormatBool(mode == v1alpha1.ModeDockerSidecar || mode == v1alpha1.ModeDockerInRunner)),
		textVar("DOCKERD_IN_RUNNER", strconv.FormatBool(mode == v1alpha1.ModeDockerInRunner)),
		b.githubURL(),
		textVar(runnerpod.EnvWorkDir, b.WorkDir),
		textVar("RUNNER_EPHEMERAL", strconv.FormatBool(config.IsEphemeral())),
		fieldVar("RUNNER_NAME", runnerpod.AnnotationPath(v1alpha1.AnnotationRunnerName)),
	)
	defaultEnv(b.Runner(), textVar(podtemplate.EnvStatusUpdateHook, "false"))
	b.identifyAgent()
	if ptr.Deref(b.User(b.Runner()), -1) == 0 {
		defaultEnv(b.Runner(), textVar("RUNNER_ALLOW_RUNASROOT", "1"))
	}
}

// identifyAgent names Paddock to GitHub, and has an agent that is too old say so in its exit code.
func (b builder) identifyAgent() {
	defaultEnv(b.Runner(),
		textVar("GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT", version.UserAgent),
		textVar("ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE", "1"),
	)
}

// tokenVar reads a key of the Secret that holds the registration token.
func (b builder) tokenVar(name, key string) corev1.EnvVar {
	return runnerpod.SecretVar(name, b.Installation.TokenSecretName(b.Config), key)
}

func (b builder) githubURL() corev1.EnvVar {
	const name = "GITHUB_URL"
	switch {
	case b.Config.GitHubAPICredentialsFrom.SecretName() == "" && b.Config.SharedCredential == "":
		return textVar(name, b.Defaults.GitHubURL)
	case b.Config.UsesToken():
		return b.tokenVar(name, runnerpod.GitHubURLKey)
	default:
		return fieldVar(name, runnerpod.AnnotationPath(v1alpha1.AnnotationGitHubHost))
	}
}

func (b builder) labels() string {
	labels := b.Config.RunnerLabels()
	for _, common := range b.Defaults.CommonLabels {
		if !slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, common) }) {
			labels = append(labels, common)
		}
	}
	return strings.Join(labels, ",")
}
