package migrate

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/cli/arcvalues"
)

// flagValues maps ARC's flags to the chart values that stand for them.
var flagValues = map[string]string{
	"runner-image": "image.actionsRunnerRepositoryAndTag", "docker-image": "image.dindSidecarRepositoryAndTag",
	"docker-registry-mirror": "dockerRegistryMirror", "docker-gid": "dockerGID", "sync-period": "syncPeriod",
	"default-scale-down-delay": "defaultScaleDownDelay", "log-format": "logFormat",
	"github-enterprise-url": "githubEnterpriseServerURL", "github-url": "githubURL",
	"runner-github-url": "runnerGithubURL",
}

// variableValues does the same for its variables.
var variableValues = map[string]string{
	"GITHUB_ENTERPRISE_URL": "githubEnterpriseServerURL", "GITHUB_URL": "githubURL",
	"GITHUB_RUNNER_URL": "runnerGithubURL", "GITHUB_BASICAUTH_USERNAME": "authSecret.github_basicauth_username",
}

// deploymentValues works back from a Deployment that is no Helm release of ARC's own chart, as with Argo CD.
func deploymentValues(deployment *appsv1.Deployment, manager *corev1.Container) arcvalues.Values {
	pod := &deployment.Spec.Template.Spec
	var labels []string
	if joined := flagOf(manager, "common-runner-labels"); joined != "" {
		labels = strings.Split(joined, ",")
	}
	values := arcvalues.Values{
		"nodeSelector": pod.NodeSelector, "tolerations": pod.Tolerations, "priorityClassName": pod.PriorityClassName,
		"imagePullSecrets": pod.ImagePullSecrets, "commonRunnerLabels": labels,
	}
	arcvalues.Set(values, "image.actionsRunnerImagePullSecrets", flagsOf(manager, "runner-image-pull-secret"))
	if flagOf(manager, "runner-status-update-hook") == "true" {
		arcvalues.Set(values, "runner.statusUpdateHook.enabled", true)
	}
	values["env"] = slices.DeleteFunc(slices.Clone(manager.Env), func(variable corev1.EnvVar) bool {
		if path := variableValues[variable.Name]; path != "" && variable.ValueFrom == nil {
			arcvalues.Set(values, path, variable.Value)
			return true
		}
		// The chart finds these keys in the credential's Secret by itself.
		isStandard := variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil &&
			variable.ValueFrom.SecretKeyRef.Key == strings.ToLower(variable.Name)
		return isStandard && strings.HasPrefix(variable.Name, "GITHUB_") ||
			strings.HasPrefix(variable.Value, "/etc/actions-runner-controller/") ||
			strings.HasPrefix(variable.Name, "CONTROLLER_MANAGER_")
	})
	for flag, path := range flagValues {
		if value := flagOf(manager, flag); value != "" {
			arcvalues.Set(values, path, value)
		}
	}
	return arcvalues.Clone(values)
}
