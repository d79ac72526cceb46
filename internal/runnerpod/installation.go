// Package runnerpod reads runner pods: their identity, their owner and how far they have come.
package runnerpod

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/hash"
)

const (
	markLength    = 8
	uidHashLength = 12
	// GitHub allows 64 characters; 63 keeps the name a DNS label.
	maxPodPart = 63 - markLength - uidHashLength - 2
)

// Installation tells this Paddock from every other, in this cluster and at GitHub.
type Installation struct {
	// OptIn is the namespace label value that it serves.
	OptIn string
	// Mark is part of each of its runners' names.
	Mark string
}

// NewInstallation derives the mark from the UID of the kube-system namespace and the opt-in value.
func NewInstallation(cluster types.UID, optIn string) Installation {
	return Installation{OptIn: optIn, Mark: hash.Strings(markLength, string(cluster), optIn)}
}

// Injected reports whether this installation's webhook made the pod a runner.
func (i Installation) Injected(pod *corev1.Pod) bool {
	return pod.Labels[v1alpha1.LabelInstallation] == i.Mark
}

// RunnerName is the pod's name at GitHub. It is always computed and never read
// from the pod, so that nobody can have Paddock remove another team's runner.
func (i Installation) RunnerName(pod *corev1.Pod) string {
	name := strings.ReplaceAll(pod.Name, ".", "-")
	name = strings.TrimRight(name[:min(len(name), maxPodPart)], "-")
	return name + "-" + i.Mark + "-" + hash.Strings(uidHashLength, string(pod.UID))
}

// Named reports whether a name at GitHub is one that RunnerName gave.
func (i Installation) Named(runner string) bool {
	cut := len(runner) - uidHashLength
	return cut > 0 && strings.HasSuffix(runner[:cut], "-"+i.Mark+"-") &&
		strings.Trim(runner[cut:], "0123456789abcdef") == ""
}

// TokenSecretName names the Secret that holds the registration token for a config's scope and credential.
func (i Installation) TokenSecretName(config *v1alpha1.RunnerConfig) string {
	parts := []string{i.Mark, config.Scope().String(), config.GitHubAPICredentialsFrom.SecretName()}
	if config.SharedCredential != "" {
		parts = append(parts, config.SharedCredential)
	}
	return "paddock-token-" + hash.Strings(16, parts...)
}

// The keys of a token Secret.
const (
	TokenKey = "token"
	// GitHubURLKey is there because a team's credential names its host, and admission reads no Secrets.
	GitHubURLKey = "github-url"
)
