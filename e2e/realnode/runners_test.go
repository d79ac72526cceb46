//go:build realnode

package realnode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
)

// A step's log repeats its script, so each script computes what the test looks for.
const (
	sayUser = `echo "uid $(id -u) in $PWD"`
	// searchToken reads every process's environment and command line, and every file but the programs.
	searchToken = `files=$(ls /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /runner /home/runner /tmp -name bin -prune -o -type f -print)
echo "token within reach: $(cat $files 2>/dev/null | grep -qE 'A[A-Z2-7]{26}XY' && echo yes || echo no)"`
	countJobs = `echo >> ../../jobs; echo "job number $(wc -l < ../../jobs)"`
)

func (s site) plainRunners() {
	const persistent = "ephemeral: false,"
	sets := []set{
		{name: "one-job", config: noDocker}, {name: "official-one-job", config: official + noDocker, runner: "securityContext: {runAsNonRoot: true},"},
		{name: "persistent", config: noDocker + persistent}, {name: "official-persistent", config: official + noDocker + persistent},
		{name: "self-registering", config: noDocker + "imageFlavor: SelfRegistering,"},
	}
	s.add(sets...)
	for name, log := range s.run(steps(sayUser, searchToken, countJobs), sets...) {
		assert.Contains(s, log, "uid 1001 in", name)
		// The image that registers itself shows that the search works.
		assert.Contains(s, log, "token within reach: "+map[bool]string{true: "yes", false: "no"}[name == "self-registering"], name)
	}
	for name, log := range s.run(steps(countJobs), sets...) {
		assert.Contains(s, log, "job number "+map[bool]string{true: "2", false: "1"}[strings.HasSuffix(name, "persistent")], name)
	}
	s.removeSets()
}

const (
	readWorkspace = `echo $((6 * 7)) > answer
echo "the container reads $(docker run --rm --network none -v "$PWD:/w" busybox:1 cat /w/answer)"`
	// A limit of 1M on /run fails the fifteenth.
	startMany = `for i in $(seq 20); do docker run -d --network none busybox:1; done; echo "$(docker ps -q | wc -l) containers"`
	sayCgroup = `echo "the container's cgroup: $(docker run --rm --cgroupns=host busybox:1 grep -E -m1 '^0::|:memory:' /proc/self/cgroup)"`
	sayMTU    = `echo "MTU $(docker network inspect bridge -f '{{index .Options "com.docker.network.driver.mtu"}}')"`
)

func (s site) docker() {
	const mirror = "dockerRegistryMirror: '" + mirrorURL + "',"
	sidecars := []set{
		{name: "docker", config: mirror + "dockerMTU: 1400,"},
		{name: "official-docker", config: official + mirror},
	}
	// A root daemon needs root all the same, and the runner its socket's group. A rootless one takes the runner's user.
	for _, daemon := range []string{"Root", "Rootless"} {
		sidecars = append(sidecars, set{
			name: "other-user-" + strings.ToLower(daemon), config: official + mirror + "dockerDaemon: " + daemon + ",",
			runner: "volumeMounts: [{name: fast, mountPath: /home/runner/_work}],",
			pod:    "securityContext: {runAsNonRoot: true, runAsUser: 1234, runAsGroup: 1234}, volumes: [{name: fast, emptyDir: {medium: Memory}}],",
		})
	}
	inside := set{name: "inside", config: "dockerdWithinRunnerContainer: true, image: '" + dindRunnerImage + "',"}
	s.add(append(sidecars, inside)...)
	many := s.queue("docker", steps(startMany, sayMTU))
	for name, log := range s.run(steps(readWorkspace), sidecars...) {
		assert.Contains(s, log, "the container reads 42", name)
	}
	assert.Regexp(s, "(?s)Z 20 containers.*Z MTU 1400", s.await(many))

	imported := "tar -C / -c bin usr/bin/busybox usr/bin/cat | docker import - busybox:1" // This stand-in image takes no mirror.
	assert.Contains(s, s.run(steps(imported, readWorkspace), inside)["inside"], "the container reads 42")

	inContainer := githubsim.Job{Container: "busybox:1", Steps: []string{`echo "$PWD has $(ls /__e) beside it"`}}
	for name, log := range s.run(inContainer, sidecars[:2]...) {
		assert.Contains(s, log, "/__w/app/app has node20 beside it", name)
	}
	assert.Regexp(s, `Z the container's cgroup: \S+/k8s.io/(\w+/)?docker/\w+`, s.await(s.queue("other-user-root", steps(sayCgroup))))
	s.removeSets()
}

// A fresh volume belongs to root, and the daemon's images must still be there for the next pod.
func (s site) dockerCache() {
	s.add(set{
		name: "cached", config: "volumeClaimTemplates: [{metadata: {name: layers}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]," +
			"persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},",
		pod: "initContainers: [{name: docker, volumeMounts: [{name: layers, mountPath: /var/lib/docker}]}],",
	})
	s.await(s.queue("cached", steps("docker pull "+webImage)))
	assert.Contains(s, s.await(s.queue("cached", steps(`echo "$(docker images -q | wc -l) cached"`))), "Z 1 cached")
	s.removeSets()
}

const (
	hooksMode = "containerMode: kubernetes,"
	claim     = "workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}},"
)

// withEverything makes the hooks create each kind of container.
var withEverything = githubsim.Job{
	Container: busyboxImage, Service: busyboxImage, ContainerStep: busyboxImage, Duration: 1,
	Steps: []string{`echo "$(hostname) as $(id -u) has $(ls /__e) and $FROM_TEMPLATE"`},
}

func (s site) kubernetesMode() {
	const template = "jobPodTemplate: {env: [{name: FROM_TEMPLATE, value: more}]},"
	sets := []set{
		{name: "old-hooks", config: hooksMode + template + claim + "image: '" + oldSummerwindImage + "',"},
		{name: "new-hooks", config: hooksMode + template},
		// Hooks 0.7 cannot work in this workDir.
		{name: "official-old-hooks", config: hooksMode + template + official + claim + "workDir: /scratch/work,"},
		{name: "official-new-hooks", config: hooksMode + template + official},
	}
	s.add(sets...)
	for range 2 { // The hooks use the same names again.
		for name, log := range s.run(withEverything, sets...) {
			assert.Contains(s, log, name+"-0-workflow as 0 has node20 and more")
		}
	}
	s.untilOutput("No resources found", "get", "pods,jobs,secrets", "-l", "runner-pod")
	s.removeSets()
	s.untilOutput("No resources found", "get", "pvc,roles,jobs")
}

func (s site) jitConfigs() {
	const jit = "registration: JIT,"
	plain := []set{
		{name: "jit", config: jit + noDocker}, {name: "jit-read-only", config: jit + noDocker, runner: "securityContext: {readOnlyRootFilesystem: true},"},
	}
	docker := set{name: "jit-docker", config: jit + "dockerRegistryMirror: '" + mirrorURL + "',"}
	hooks := []set{{name: "jit-old-hooks", config: jit + hooksMode + claim}, {name: "jit-new-hooks", config: jit + hooksMode}}
	summerwind := set{name: "jit-summerwind", config: jit + noDocker + "image: '" + summerwindImage + "',"}
	s.add(slices.Concat(plain, hooks, []set{docker, summerwind})...)
	assert.Regexp(s, "(?s)uid 1001 in /runner/_work/.*token within reach: no", s.run(steps(sayUser, searchToken), summerwind)[summerwind.name])
	for name, log := range s.run(steps(sayUser, searchToken), plain...) {
		assert.Contains(s, log, "uid 1001 in /home/runner/_work/", name)
		assert.Contains(s, log, "token within reach: no", name)
	}
	assert.Contains(s, s.run(steps(readWorkspace), docker)[docker.name], "the container reads 42")
	for name, log := range s.run(withEverything, hooks...) {
		assert.Contains(s, log, name+"-0-workflow as 0 has node20")
	}
	s.removeSets()
	s.untilOutput("No resources found", "get", "secrets", "--field-selector=type=actions.summerwind.dev/jit-config")
}

func (s site) scaleSet() {
	pool := set{name: "from-zero", config: "registration: ScaleSet, replicas: 0," + noDocker}
	s.add(pool)
	s.apply(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: from-zero},
		spec: {scaleTargetRef: {kind: RunnerSet, name: from-zero}, minReplicas: 0, maxReplicas: 1, scaleDownDelaySecondsAfterScaleOut: 0}}`)
	assert.Contains(s, s.run(steps(sayUser), pool)[pool.name], "uid 1001 in /home/runner/_work/")
	s.kubectl("delete", "hra", pool.name)
	s.removeSets()
	require.Eventually(s, func() bool { return len(s.github.ScaleSets()) == 0 }, timeout, tick, "the set is deleted")
}

func (s site) strictNamespace() {
	s.namespace = "strict"
	s.addNamespace()
	s.kubectl("label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted")
	s.kubectl("create", "quota", "all", "--hard=requests.cpu=999,requests.memory=999Gi")
	const (
		pod    = "securityContext: {runAsNonRoot: true, runAsUser: 1001, seccompProfile: {type: RuntimeDefault}},"
		runner = "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}," +
			"resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 2, memory: 1Gi}},"
	)
	// The node has room for this once, and not twice.
	var cores int
	_, err := fmt.Sscan(s.kubectl("get", "node", nodeName, "-o=jsonpath={.status.allocatable.cpu}"), &cores)
	require.NoError(s, err)
	large := fmt.Sprintf("resources: {requests: {cpu: %dm}}", cores*550)
	sets := []set{
		{name: "reserving", config: hooksMode + official + claim + "jobPodTemplate: {" + large + "},", pod: pod, runner: runner},
		{name: "copying", config: hooksMode, pod: pod, runner: runner},
	}
	// These set nothing for the namespace's sake.
	fitted := []set{{name: "fitted", config: noDocker}, {name: "official-fitted", config: official + noDocker}}
	s.add(slices.Concat(sets, fitted)...)
	for name, log := range s.run(steps(sayUser), fitted...) {
		assert.Contains(s, log, "uid 1001 in", name)
	}
	s.kubectl("delete", "runnersets", "fitted", "official-fitted", "--timeout=3m")
	s.kubectl("wait", "--for=condition=Ready", "runnersets", "--all", "--timeout=3m")

	rival := s
	rival.namespace = "default"
	rival.apply(`{apiVersion: v1, kind: Pod, metadata: {name: rival}, spec: {tolerations: [{operator: Exists}], terminationGracePeriodSeconds: 1,
		containers: [{name: rival, image: '` + busyboxImage + `', ` + large + `}]}}`)
	rival.untilOutput("Insufficient cpu", "get", "pod", "rival", "-o=jsonpath={.status.conditions}")
	for name, log := range s.run(withEverything, sets...) {
		assert.Contains(s, log, name+"-0-workflow as 1001 has node20")
	}
	rival.kubectl("delete", "pod", "rival", "--wait=false")
	s.removeSets()
}

func (s site) usersAndFileSystems() {
	const root, readOnly = "securityContext: {runAsUser: 0},", "securityContext: {readOnlyRootFilesystem: true},"
	want := map[set]string{
		{name: "root", config: noDocker, pod: root}:                                      "uid 0 in /runner/_work/",
		{name: "official-root", config: official + noDocker, runner: root}:               "uid 0 in /home/runner/_work/",
		{name: "stranger", config: noDocker, pod: "securityContext: {runAsUser: 4321},"}: "uid 4321 in /runner/_work/",
		{name: "read-only", config: noDocker, runner: readOnly}:                          "uid 1001 in /runner/_work/",
		{name: "official-read-only", config: official + noDocker, runner: readOnly}:      "uid 1001 in /home/runner/_work/",
		{name: "elsewhere", config: official + noDocker + "workDir: /scratch/jobs,"}:     "uid 1001 in /scratch/jobs/",
		{
			name: "tool-cache", config: official + noDocker,
			pod: "volumes: [{name: tools, emptyDir: {}}],", runner: "volumeMounts: [{name: tools, mountPath: /home/runner/_work/_tool}],",
		}: "uid 1001 in /home/runner/_work/",
	}
	jobs := map[set]int64{}
	for set := range want {
		s.add(set)
		jobs[set] = s.queue(set.name, steps(sayUser, "mktemp"))
	}
	for set, id := range jobs {
		assert.Contains(s, s.await(id), want[set], set.name)
	}
	s.removeSets()
}

func (s site) privateCA() {
	s.kubectl("create", "configmap", "ca", "--from-literal=private.crt="+string(s.ca))
	s.kubectl("create", "secret", "generic", "secure", "--from-literal=github_token="+s.github.AddToken("acme"),
		"--from-literal=github_url="+githubURL+"/api/v3", "--from-literal=github_runner_url=https://"+hostAddress)
	const (
		config = noDocker + "githubAPICredentialsFrom: {secretRef: {name: secure}},"
		pod    = "volumes: [{name: ca, configMap: {name: ca}}],"
		mount  = "volumeMounts: [{name: ca, mountPath: /usr/local/share/ca-certificates/private.crt, subPath: private.crt}],"
	)
	sets := []set{
		{name: "rebuilt-store", config: official + config, pod: pod, runner: mount + "env: [{name: RUNNER_UPDATE_CA_CERTS, value: '1'}],"},
		{name: "own-folder", config: config, pod: pod, runner: mount + "env: [{name: SSL_CERT_DIR, value: /usr/local/share/ca-certificates}],"},
	}
	s.add(append(sets, set{name: "untrusting", config: official + config})...)
	for name, log := range s.run(steps(`echo "at $GITHUB_SERVER_URL"`), sets...) {
		assert.Contains(s, log, "at https://"+hostAddress, name)
	}
	s.untilSays("untrusting", "does not trust GitHub's certificate")
	s.removeSets()
}

func (s site) untilSays(set, text string) {
	s.Helper()
	s.untilOutput(text, "get", "runnerset", set, "-o=jsonpath={.status.conditions}")
}

func (s site) failures() {
	s.github.Configure(func(settings *githubsim.Settings) { settings.OldestVersion = "2.999.0" })
	want := map[set]string{
		{name: "outdated", config: noDocker}:                                                                                "is deprecated and cannot receive messages",
		{name: "official-outdated", config: official + noDocker}:                                                            "RunnerOutdated",
		{name: "no-group", config: official + noDocker + "group: nope,"}:                                                    "correct group",
		{name: "unknown-flavor", config: noDocker + "image: '" + derivedImage + "',", runner: "command: [/bin/true],"}:      "set imageFlavor: Official",
		{name: "unwritable", config: noDocker + "imageFlavor: Official, image: '" + derivedImage + "', workDir: /scratch,"}: "cannot write to /scratch. Change workDir",
	}
	for set := range want {
		s.add(set)
	}
	for set, says := range want {
		s.untilSays(set.name, says)
	}
	s.removeSets()
	s.github.Configure(func(settings *githubsim.Settings) { settings.OldestVersion = "" })
}

// The image lacks the variable that lets run.sh hear SIGTERM, and the grace period outlasts the test.
func (s site) endJobOnPurpose() {
	s.add(set{
		name: "ended", config: noDocker + "image: '" + derivedImage + "',",
		pod: "terminationGracePeriodSeconds: 3600,", runner: "command: [/home/runner/run.sh],",
	})
	job := s.startJob("ended", steps())
	_, err := s.Kubectl(s.Context(), "", "-n", s.namespace, "delete", "pod", "ended-0")
	require.ErrorContains(s, err, "To end it now: kubectl -n team annotate pod ended-0 actions.summerwind.dev/allow-disruption=true")
	s.kubectl("annotate", "pod", "ended-0", "actions.summerwind.dev/allow-disruption=true")
	require.Eventually(s, func() bool { return s.github.Job(job).Killed }, timeout, tick)
	s.removeSets()
}

// The pool has no autoscaler, and the hook is not set yet, so the pod's status and its log are all the evidence.
func (s site) outOfMemory() {
	s.add(set{name: "hungry", config: official + noDocker, runner: "resources: {limits: {memory: 400Mi}},"})
	s.queue("hungry", githubsim.Job{Name: "eat it all", Steps: []string{`food=x; while true; do food=$food$food; done`}})
	require.NoError(s, tools.Build(s.Context(), "paddock", ".", "."))
	require.EventuallyWithT(s, func(c *assert.CollectT) {
		output, _ := s.Command(s.Context(), "paddock", "jobs", "-n", s.namespace, "--failed").CombinedOutput()
		assert.Regexp(c, `eat it all .*OutOfMemory: container runner of pod hungry-0 ran out of memory, at its limit of 400Mi`, string(output))
	}, timeout, 4*tick)
	s.untilOutput("JobKilled", "events", "--for=runnerset/hungry")
	s.removeSets()
}
