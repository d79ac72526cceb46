// Package runnerpod reads runner pods: their identity, their owner and how far they have come.
package runnerpod

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
)

const (
	markLength   = 8
	hashLength   = 12
	randomLength = 8
	hexDigits    = "0123456789abcdef"
	// GitHub allows 64 characters; 63 keeps the name a DNS label.
	maxPodPart = 63 - markLength - hashLength - 2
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

// RunnerName is the pod's name at GitHub. It is always computed and never taken on trust, so that nobody can have
// Paddock remove another team's runner. It is the pod's own only if NewPodName could have given that in its namespace.
func (i Installation) RunnerName(pod *corev1.Pod) string {
	if i.Named(pod.Name) {
		if start := pod.Name[:len(pod.Name)-hashLength-len(i.Mark)-2]; i.podName(pod.Namespace, start) == pod.Name {
			return pod.Name
		}
	}
	return shorten(pod.Name, maxPodPart) + "-" + i.Mark + "-" + hash.Strings(hashLength, string(pod.UID))
}

// NewPodName makes up a name that is also its pod's RunnerName. It must be used for one runner only.
func (i Installation) NewPodName(namespace, stem string) string {
	return i.podName(namespace, shorten(stem, maxPodPart-randomLength-1)+"-"+rand.String(randomLength))
}

func (i Installation) podName(namespace, start string) string {
	return start + "-" + i.Mark + "-" + hash.Strings(hashLength, namespace, start)
}

func shorten(name string, limit int) string {
	name = strings.ReplaceAll(name, ".", "-")
	return strings.TrimRight(name[:min(len(name), limit)], "-")
}

// Named reports whether a name at GitHub is one that RunnerName gave.
func (i Installation) Named(runner string) bool {
	cut := len(runner) - hashLength
	return cut > 0 && strings.HasSuffix(runner[:cut], "-"+i.Mark+"-") &&
		strings.Trim(runner[cut:], hexDigits) == ""
}

// IsAnothers reports whether a name at GitHub is one that another installation's RunnerName gave.
func (i Installation) IsAnothers(runner string) bool {
	end := len(runner) - hashLength - 1
	if end <= markLength {
		return false
	}
	other := Installation{Mark: runner[end-markLength : end]}
	return other.Mark != i.Mark && strings.Trim(other.Mark, hexDigits) == "" && other.Named(runner)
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
