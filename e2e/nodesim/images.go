package nodesim

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/e2e/agent"
	"github.com/paddock/paddock/e2e/hooks"
	"github.com/paddock/paddock/e2e/tools"
)

// Images that run GitHub's real agent, by the pod's own commands.
const (
	ImageRealOfficial   = realRegistry + officialName + ":" + tools.AgentVersion
	ImageRealSummerwind = realRegistry + "summerwind/actions-runner:v" + tools.AgentVersion
)

// Images that misbehave. Any other runs the simulated agent, by the contract of its flavor, at the version in its tag.
const (
	// ImageMissing cannot be pulled.
	ImageMissing = "broken/missing"
	// ImageCrash exits with 3, after printing its token.
	ImageCrash = "broken/crash"
	// ImageSilent exits with 0 without registering.
	ImageSilent = "broken/silent"
	// ImageQuitter registers and then exits with 0.
	ImageQuitter = "broken/quitter"
	// ImageHang runs and never registers.
	ImageHang = "broken/hang"
	// ImageFickle listens for LISTEN_SECONDS, if at all, and then exits with EXIT_CODE.
	ImageFickle = "broken/fickle"
)

const (
	// ImageDerived is built on the official image, under a name that does not say so.
	ImageDerived = "example.test/tools"
	// ImageSelfRegistering has an entrypoint that reads Summerwind's variables, and its agent in a place of its own.
	ImageSelfRegistering = "example.test/own-entrypoint"
	// ImageLauncher runs the agent in a virtual machine, so that its output never reaches the pod's log.
	ImageLauncher = "example.test/launcher"

	realRegistry = "real.test/"
	officialName = "actions/actions-runner"
)

// image is what its name says of an image.
type image string

func (i image) isReal() bool { return strings.HasPrefix(string(i), realRegistry) }

func (i image) isOfficial() bool {
	return strings.Contains(string(i), officialName) || i == ImageDerived
}

func (i image) agentVersion() string { return versionOf(i) }

// env is the image's own environment, under the container's.
func (i image) env(container agent.Env) agent.Env {
	env := agent.Env{}
	if strings.Contains(string(i), officialName) {
		env = agent.Env{"RUNNER_MANUALLY_TRAP_SIG": "1", "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT": "1"}
	}
	maps.Copy(env, container)
	return env
}

// hooksAt is the version of the container hooks at a path in the image, or nothing if it has none there.
func (i image) hooksAt(file string) hooks.Version {
	isRecent := version.MustParseGeneric(i.agentVersion()).AtLeast(version.MajorMinor(2, 329))
	switch {
	case i.isOfficial() && file == "/home/runner/k8s/index.js", !i.isOfficial() && !isRecent &&
		file == "/runner/k8s/index.js":
		return hooks.SharedVolume
	case i.isOfficial() && isRecent && file == "/home/runner/k8s-novolume/index.js", !i.isOfficial() &&
		file == "/runner/k8s/index.js":
		return hooks.NoVolume
	default:
		return ""
	}
}

func commandHas(container *corev1.Container, program string) bool {
	return strings.Contains(strings.Join(slices.Concat(container.Command, container.Args), " "), program)
}

func isSleep(container *corev1.Container) bool {
	return len(container.Command) == 2 && container.Command[0] == "sleep"
}

// runInit runs an init container, and returns its exit code.
func (r *podRun) runInit(container *corev1.Container, env agent.Env) int {
	switch name := image(container.Image); {
	case name.isReal():
		return r.runReal(container, name.env(env))
	case commandHas(container, summerwindAssets) && (name.isOfficial() || name == ImageSelfRegistering):
		fmt.Fprintln(r.logs[container.Name], "The image has no agent in "+summerwindAssets)
		return 1
	case name == ImageCrash && !commandHas(container, summerwindAssets):
		fmt.Fprintln(r.logs[container.Name], "init failed")
		return 3
	case isSleep(container):
		sleep(r.running, seconds(container.Command[1]))
		return 0
	case commandHas(container, "./config.sh"):
		return r.simulated(container).Configure(r.running, name.env(env))
	case commandHas(container, "/.runner"):
		r.agent.IsMarkedRegistered = true
		return 0
	default:
		return 0
	}
}

// runRunner runs the runner container, and returns its exit code.
func (r *podRun) runRunner(container *corev1.Container, env agent.Env) int {
	running, alive := r.agentLife()
	switch name := image(container.Image); {
	case name.isReal():
		return r.runReal(container, name.env(env))
	case name.isOfficial() && commandHas(container, "run.sh"):
		return r.simulated(container).Run(running, alive, name.env(env))
	case name.isOfficial(), name == ImageSilent: // The official image has no command of its own.
		return 0
	case name == ImageCrash:
		fmt.Fprintln(r.logs[container.Name], "fatal: cannot read settings\nRUNNER_TOKEN="+env["RUNNER_TOKEN"]+
			env["ACTIONS_RUNNER_INPUT_JITCONFIG"])
		return 3
	case name == ImageLauncher:
		guest := r.simulated(container)
		guest.Output, env["RUNNER_MANUALLY_TRAP_SIG"] = io.Discard, "1"
		return guest.Run(running, alive, env)
	case name == ImageFickle:
		return r.runFickle(container, env)
	case name == ImageQuitter:
		env["ACTIONS_RUNNER_INPUT_JITCONFIG"] = "malformed"
	}
	if container.Image == ImageHang || !sleep(r.running, seconds(env["STARTUP_DELAY_IN_SECONDS"])) {
		fmt.Fprintln(r.logs[container.Name], "Waiting for the proxy")
		<-r.alive.Done() // The image's stop handler waits for a registration until SIGKILL.
		return 137
	}
	return r.simulated(container).Summerwind(running, alive, env)
}

func (r *podRun) runFickle(container *corev1.Container, env agent.Env) int {
	if limit := seconds(env["LISTEN_SECONDS"]); limit > 0 {
		listening, cancel := context.WithTimeout(r.running, limit)
		defer cancel()
		env["RUNNER_MANUALLY_TRAP_SIG"] = "1"
		r.simulated(container).Run(listening, r.alive, env)
	}
	code, _ := strconv.Atoi(env["EXIT_CODE"])
	return code
}

func seconds(text string) time.Duration {
	count, _ := strconv.Atoi(text)
	return time.Duration(count) * time.Second
}

// simulated is the pod's agent. It is one for all containers, as if they shared its files.
func (r *podRun) simulated(container *corev1.Container) *agent.Simulated {
	name := image(container.Image)
	r.agent.Transport, r.agent.Version, r.agent.Output = r.transport, name.agentVersion(), r.logs[container.Name]
	r.agent.Hooks = func(env agent.Env) (*hooks.Hooks, error) {
		file := env["ACTIONS_RUNNER_CONTAINER_HOOKS"]
		if name.hooksAt(file) == "" {
			return nil, fmt.Errorf("file not found at %s", file)
		}
		config := rest.CopyConfig(r.config)
		config.Impersonate.UserName = fmt.Sprintf("system:serviceaccount:%s:%s", r.pod.Namespace,
			r.pod.Spec.ServiceAccountName)
		cluster, err := kubernetes.NewForConfig(config)
		return &hooks.Hooks{
			Version: name.hooksAt(file), Cluster: cluster, Namespace: r.pod.Namespace, Env: env,
			Template: []byte(r.downwardFile(container, env["ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"])),
		}, err
	}
	return &r.agent
}

// downwardFile is the content of a file that the downward API gives a container.
func (r *podRun) downwardFile(container *corev1.Container, file string) string {
	for _, mount := range container.VolumeMounts {
		for _, volume := range r.pod.Spec.Volumes {
			if volume.Name != mount.Name || volume.DownwardAPI == nil {
				continue
			}
			for _, item := range volume.DownwardAPI.Items {
				if path.Join(mount.MountPath, item.Path) == file {
					return podField(r.pod, item.FieldRef.FieldPath)
				}
			}
		}
	}
	return ""
}
