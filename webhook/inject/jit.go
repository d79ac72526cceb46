package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/hash"
	"github.com/paddock/paddock/internal/runnerpod"
)

// NameJITSecret gives a pod the name of the Secret that will hold its config. Admission sees no UID, and
// pod names come back, so the caller supplies something that is new for each pod. It comes before Inject,
// which takes the name off a pod that has a token.
func (i Injector) NameJITSecret(pod *corev1.Pod, nonce string) {
	// The API server may call a second time. A copy of a released pod has the label too, but not the gate.
	if !i.Installation.Injected(pod) || !runnerpod.IsGated(&pod.Spec) || runnerpod.JITSecret(pod) == "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationJITSecret,
			runnerpod.JITSecretPrefix+hash.Strings(16, nonce))
	}
}

// takeJITConfig has the runner read its config from a Secret, which the reconciler makes as it lifts the gate.
func (b builder) takeJITConfig() {
	b.prepareOfficialRunner()
	runner := b.Runner()
	// A command of the user's own might still create the folder.
	if slices.Equal(runner.Command, []string{runScript}) && !b.IsWindows() &&
		(runner.Lifecycle == nil || runner.Lifecycle.PostStart == nil) {
		b.startWith(checkWorkDirScript + `exec "$@"`)
	}
	b.referToJITSecret()
}

// referToJITSecret also points the variables that a template reads from that Secret at this pod's own.
func (b builder) referToJITSecret() {
	runner, secret := b.Runner(), runnerpod.JITSecret(b.pod)
	for _, variable := range runner.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil &&
			strings.HasPrefix(from.SecretKeyRef.Name, runnerpod.JITSecretPrefix) {
			from.SecretKeyRef.Name = secret
		}
	}
	setEnv(runner, secretVar(input+"JITCONFIG", secret, runnerpod.JITKey))
}
