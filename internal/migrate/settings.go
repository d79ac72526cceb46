package migrate

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/arcvalues"
)

// releaseValues are those that "helm get values" prints. They are nil if Helm has no such release there.
func releaseValues(ctx context.Context, cluster client.Reader, namespace, release string) (arcvalues.Values, error) {
	if release == "" {
		return nil, nil
	}
	var list corev1.SecretList
	err := cluster.List(ctx, &list, client.InNamespace(namespace),
		client.MatchingLabels{"owner": "helm", "name": release, "status": "deployed"})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	stored := struct {
		Config arcvalues.Values `json:"config"`
	}{}
	encoded := bytes.NewReader(list.Items[0].Data["release"])
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, encoded))
	if err == nil {
		decoder := json.NewDecoder(io.LimitReader(unzipped, 64<<20))
		decoder.UseNumber()
		err = decoder.Decode(&stored)
	}
	if err != nil {
		return nil, fmt.Errorf("read Helm's release %s/%s: %w", namespace, release, err)
	}
	if stored.Config == nil {
		return arcvalues.Values{}, nil
	}
	return stored.Config, nil
}

// flagValues maps ARC's flags to the chart values that stand for them.
var flagValues = map[string]string{
	"runner-image": "image.actionsRunnerRepositoryAndTag", "docker-image": "image.dindSidecarRepositoryAndTag",
	"docker-registry-mirror": "dockerRegistryMirror", "docker-gid": "dockerGID", "sync-period": "syncPeriod",
	"default-scale-down-delay": "defaultScaleDownDelay", "log-format": "logFormat",
	"github-enterprise-url": "githubEnterpriseServerURL", "github-url": "githubURL",
	"runner-github-url": "runnerGithubURL",
}

// variableValues does the same for its variables.
var variableValues = map[string]string{"GITHUB_ENTERPRISE_URL": "githubEnterpriseServerURL", "GITHUB_URL": "githubURL"}

// deploymentValues works back from a Deployment that Helm has no values for, as with Argo CD or plain manifests.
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
