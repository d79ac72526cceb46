package layout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	official, summerwind = "image: ghcr.io/actions/actions-runner", "image: summerwind/actions-runner"
	withClaim            = "containerMode: kubernetes, workVolumeClaimTemplate: {}"
)

// of takes fields of the config, of the runner container and of the pod.
func of(t *testing.T, config, runner, pod string) Layout {
	t.Helper()
	var (
		c    v1alpha1.RunnerConfig
		spec corev1.PodSpec
	)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+config+"}"), &c))
	require.NoError(t, yaml.UnmarshalStrict([]byte("{containers: [{name: runner, "+runner+"}], "+pod+"}"), &spec))
	return Of(&spec, &c)
}

func TestWhereJobsRunAndWhetherThatTakesAVolume(t *testing.T) {
	for _, c := range []struct {
		config, runner, dir string
		hasVolume           bool
	}{
		{"", summerwind, "/runner/_work", true},
		{"dockerEnabled: false", official, "/home/runner/_work", false},
		{"dockerEnabled: false, workDir: /srv/work", official, "/srv/work", true},
		{"dockerEnabled: false, workDir: /srv/work", official + ", volumeMounts: [{name: own, mountPath: /srv}]", "/srv/work", false},
		{"dockerEnabled: false, workDir: /srv/work", "image: own", "/srv/work", false},
		{withClaim + ", workDir: /srv/work", official, "/home/runner/_work", true},
		{"containerMode: kubernetes, workDir: /srv/work", official, "/srv/work", true},
	} {
		l := of(t, c.config, c.runner, "")
		assert.Equal(t, c.dir, l.WorkDir, c)
		assert.Equal(t, c.hasVolume, l.HasWorkVolume(), c)
	}
}

func TestOnlyAPodThatCanRunNowhereElseIsOfWindows(t *testing.T) {
	const in = "{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}"
	requiring := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	for pod, want := range map[string]v1alpha1.Mode{
		"": v1alpha1.ModeDockerSidecar, "os: {name: windows}": v1alpha1.ModeNoDocker,
		"nodeSelector: {beta.kubernetes.io/os: windows}": v1alpha1.ModeNoDocker,
		requiring(in): v1alpha1.ModeNoDocker, requiring(in + ", {}"): v1alpha1.ModeDockerSidecar,
	} {
		assert.Equal(t, want, of(t, "", "image: own", pod).Mode, pod)
	}
}

func TestTheRunnersUser(t *testing.T) {
	const asPod = "securityContext: {runAsUser: 5}"
	assert.EqualValues(t, RunnerUID, of(t, "", summerwind, "").RunnerUser())
	assert.EqualValues(t, 1000, of(t, "", "image: 'summerwind/actions-runner:ubuntu-20.04'", "").RunnerUser())
	assert.EqualValues(t, 5, of(t, "", summerwind, asPod).RunnerUser())
	assert.EqualValues(t, 0, of(t, "", summerwind+", securityContext: {runAsUser: 0}", asPod).RunnerUser())
}

func TestMountsAreFoundHoweverTheirPathIsSpelled(t *testing.T) {
	runner := of(t, "", "volumeMounts: [{name: inner, mountPath: /srv/a/}, {name: outer, mountPath: /srv}, {name: run, mountPath: /var/run}]", "").Runner()
	assert.Equal(t, "run", MountAt(runner, "/run/").Name)
	assert.Equal(t, "inner", MountHolding(runner, "/srv/a/file").Name)
	assert.Equal(t, "outer", MountHolding(runner, "/srv/ab").Name)
	assert.Nil(t, MountHolding(runner, "/var/runner"))
}

func TestWhichMountsTheSidecarMayRepeat(t *testing.T) {
	l := of(t, "", summerwind+", env: [{name: POD, value: a}, {name: NESTED, value: $(POD)}]",
		"volumes: [{name: node, hostPath: {path: /run}}, {name: own, emptyDir: {}}]")
	for mount, want := range map[*corev1.VolumeMount]bool{
		{Name: "node", MountPath: "/var/run"}: false, {Name: "own", MountPath: "/var/run"}: true,
		{Name: "node", MountPath: "/runner", SubPathExpr: "$(NESTED)"}:  false,
		{Name: "node", MountPath: "/runner", SubPathExpr: "$(UNKNOWN)"}: false,
	} {
		_, canShare := l.CanShare(*mount)
		assert.Equal(t, want, canShare, mount)
	}
	variables, _ := l.CanShare(corev1.VolumeMount{Name: "node", MountPath: "/runner", SubPathExpr: "$(POD)"})
	assert.Equal(t, []corev1.EnvVar{{Name: "POD", Value: "a"}}, variables)
}

func TestRoomIsReservedOnlyForAJobThatSkipsTheScheduler(t *testing.T) {
	const job = ", jobPodTemplate: {resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}}"
	reserved := of(t, withClaim+job, official, "").ReservedForJob()
	assert.Equal(t, []string{"1", "1Gi"}, []string{reserved.Cpu().String(), reserved.Memory().String()})
	assert.Empty(t, of(t, "containerMode: kubernetes"+job, official, "").ReservedForJob())
}
