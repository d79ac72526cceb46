package nodesim

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/e2e/agent"
)

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// resolveEnv follows the kubelet: envFrom first, then env in order, with $(NAME) expanded in literal values only.
func resolveEnv(
	ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod, container *corev1.Container,
) (agent.Env, error) {
	env, source := agent.Env{}, sources{ctx, cluster, pod.Namespace}
	for _, from := range container.EnvFrom {
		values, err := source.all(from)
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			env[from.Prefix+key] = value
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = expand(variable.Value, env)
		case from.FieldRef != nil:
			env[variable.Name] = podField(pod, from.FieldRef.FieldPath)
		default:
			value, isPresent, err := source.one(from)
			if err != nil {
				return nil, err
			}
			if isPresent {
				env[variable.Name] = value
			}
		}
	}
	return env, nil
}

func expand(text string, env agent.Env) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, known := env[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}

func podField(pod *corev1.Pod, path string) string {
	if key, ok := strings.CutPrefix(path, "metadata.annotations['"); ok {
		return pod.Annotations[strings.TrimSuffix(key, "']")]
	}
	if key, ok := strings.CutPrefix(path, "metadata.labels['"); ok {
		return pod.Labels[strings.TrimSuffix(key, "']")]
	}
	return map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
	}[path]
}

// sources reads a namespace's Secrets and ConfigMaps at the moment that a container starts.
type sources struct {
	ctx       context.Context //nolint:containedctx // It lives for one call of resolveEnv.
	cluster   kubernetes.Interface
	namespace string
}

func (s sources) all(from corev1.EnvFromSource) (map[string]string, error) {
	if ref := from.ConfigMapRef; ref != nil {
		object, err := s.cluster.CoreV1().ConfigMaps(s.namespace).Get(s.ctx, ref.Name, metav1.GetOptions{})
		return object.Data, unlessOptional(err, ref.Optional)
	}
	object, err := s.cluster.CoreV1().Secrets(s.namespace).Get(s.ctx, from.SecretRef.Name, metav1.GetOptions{})
	values := map[string]string{}
	for key, value := range object.Data {
		values[key] = string(value)
	}
	return values, unlessOptional(err, from.SecretRef.Optional)
}

func (s sources) one(from *corev1.EnvVarSource) (value string, isPresent bool, _ error) {
	var (
		source   corev1.EnvFromSource
		key      string
		optional *bool
	)
	switch secret, configMap := from.SecretKeyRef, from.ConfigMapKeyRef; {
	case secret != nil:
		source.SecretRef, key, optional = &corev1.SecretEnvSource{LocalObjectReference: secret.LocalObjectReference},
			secret.Key, secret.Optional
	case configMap != nil:
		source.ConfigMapRef = &corev1.ConfigMapEnvSource{LocalObjectReference: configMap.LocalObjectReference}
		key, optional = configMap.Key, configMap.Optional
	default:
		return "", true, nil
	}
	values, err := s.all(source)
	if value, isPresent = values[key]; err == nil && !isPresent {
		err = fmt.Errorf("couldn't find key %s", key)
	}
	return value, isPresent, unlessOptional(err, optional)
}

func unlessOptional(err error, optional *bool) error {
	if ptr.Deref(optional, false) {
		return nil
	}
	return err
}
