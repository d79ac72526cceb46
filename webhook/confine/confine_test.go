package confine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// assertBecomes also checks that a second call changes nothing.
func assertBecomes(t *testing.T, before, after string, change func(*corev1.PodSpec)) {
	t.Helper()
	var spec, want corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+before+"}"), &spec))
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+after+"}"), &want))
	for range 2 {
		change(&spec)
		assert.Equal(t, want, spec, before)
	}
}

func TestRestrictingFillsInOnlyWhatNobodyHasSet(t *testing.T) {
	const (
		dropsAll, staysLow = "capabilities: {drop: [ALL]}, ", "allowPrivilegeEscalation: false, "
		seccomp            = "seccompProfile: {type: RuntimeDefault}, "
		podsOwn            = "securityContext: {runAsNonRoot: false, seccompProfile: {type: Unconfined}}, "
	)
	with := func(context string) string { return "initContainers: [{securityContext: {" + context + "}}]" }
	for before, after := range map[string]string{
		"initContainers: [{}]":               with(dropsAll + staysLow + seccomp + "runAsNonRoot: true, runAsUser: 7"),
		with("runAsUser: 0"):                 with(dropsAll + staysLow + seccomp + "runAsNonRoot: true, runAsUser: 0"),
		podsOwn + with("privileged: true"):   podsOwn + with(dropsAll+"privileged: true"),
		podsOwn + with("procMount: Default"): podsOwn + with(dropsAll+staysLow+"procMount: Default"),
	} {
		assertBecomes(t, before, after, func(spec *corev1.PodSpec) { Restrict(spec, 7) })
	}
}

func TestACapabilityThatIsAskedForStays(t *testing.T) {
	with := func(capabilities string) string {
		return "containers: [{securityContext: {capabilities: {" + capabilities + "}}}]"
	}
	for before, after := range map[string]string{"": "drop: [MKNOD]", "add: [MKNOD]": "add: [MKNOD]", "drop: [ALL]": "drop: [ALL]"} {
		assertBecomes(t, with(before), with(after), func(spec *corev1.PodSpec) { DropCapability(&spec.Containers[0], "MKNOD") })
	}
}

func TestOnlyATokenThatNobodyAskedForIsDropped(t *testing.T) {
	const (
		mounted = "volumes: [{name: own}, {name: kube-api-access-x}], containers: [{volumeMounts: [{name: own}, {name: kube-api-access-x}]}], "
		dropped = "volumes: [{name: own}], containers: [{volumeMounts: [{name: own}]}], automountServiceAccountToken: false, "
	)
	for fields, want := range map[string]string{
		"": dropped, "serviceAccountName: default": dropped, "serviceAccountName: ci": mounted, "automountServiceAccountToken: true": mounted,
	} {
		assertBecomes(t, mounted+fields, want+fields, DropAccountToken)
	}
}
