package v1alpha1

import (
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ImageFlavor is the start-up contract of a runner image.
type ImageFlavor string

// The image flavors.
const (
	// FlavorSummerwind images have an entrypoint that starts the agent in /runner once it is registered there.
	FlavorSummerwind ImageFlavor = "Summerwind"
	// FlavorOfficial images have no entrypoint, so an init container registers them.
	FlavorOfficial ImageFlavor = "Official"
	// FlavorSelfRegistering images read Summerwind's RUNNER_* variables, the token among them, and register themselves.
	FlavorSelfRegistering ImageFlavor = "SelfRegistering"
)

// Home is the folder that the agent runs in.
func (f ImageFlavor) Home() string {
	if f == FlavorOfficial {
		return "/home/runner"
	}
	return "/runner"
}

// Image is a reference to an image. Mirrors keep an image's path, so its registry never matters.
// +kubebuilder:object:generate=false
type Image string

func (i Image) split() (name, tag string) {
	name, _, _ = strings.Cut(string(i), "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon], name[colon+1:]
	}
	return name, ""
}

// Is reports whether the image's name ends in these path elements.
func (i Image) Is(path string) bool {
	name, _ := i.split()
	return strings.HasSuffix("/"+name, "/"+path)
}

// IsStock reports whether it is one of the published runner images, whose content is known.
func (i Image) IsStock() bool { return i.Is(officialImage) || i.IsSummerwind("") || i.StartsDocker() }

const officialImage = "actions/actions-runner"

// IsSummerwind reports whether it is the published Summerwind image whose name has that suffix.
func (i Image) IsSummerwind(suffix string) bool {
	return i.Is("summerwind/actions-runner"+suffix) || i.Is("actions-runner-controller/actions-runner"+suffix)
}

func (i Image) isNamedSummerwind() bool {
	name, _ := i.split()
	return strings.Contains("/"+name, "/summerwind/") || i.IsSummerwind("") || i.StartsDocker()
}

// StartsDocker reports whether it is a published image that starts dockerd itself.
func (i Image) StartsDocker() bool {
	return i.IsSummerwind("-dind") || i.IsSummerwind("-dind-rootless")
}

// IsRootless reports whether the name of a Docker image says that its daemon does without root.
func (i Image) IsRootless() bool { return strings.Contains(string(i), "rootless") }

var agentVersionInTag = regexp.MustCompile(`^v?2\.(\d{3,4})\.\d+`)

// AgentVersion is the version of GitHub's agent that the tag of a stock image names. It is empty if there is none.
func (i Image) AgentVersion() string {
	if _, tag := i.split(); i.IsStock() {
		return strings.TrimPrefix(agentVersionInTag.FindString(tag), "v")
	}
	return ""
}

// hooks is the newest version of the container hooks in the image. Version 0.8 came with agent 2.329.0.
func (i Image) hooks() HooksVersion {
	_, tag := i.split()
	version := agentVersionInTag.FindStringSubmatch(tag)
	switch {
	case !i.IsStock(), version == nil && strings.Contains(string(i), "@"):
		return HooksUnknown
	case version == nil: // The tag follows the newest agent.
		return HooksNoVolume
	}
	if minor, _ := strconv.Atoi(version[1]); minor < 329 {
		return HooksSharedVolume
	}
	return HooksNoVolume
}

// Flavor is the contract that an image follows, as far as the config and the image's name tell.
func (c *RunnerConfig) Flavor(image string) ImageFlavor {
	switch {
	case c.ImageFlavor != "":
		return c.ImageFlavor
	case Image(image).Is(officialImage), !c.UsesToken() && !Image(image).isNamedSummerwind():
		return FlavorOfficial
	default:
		return FlavorSummerwind
	}
}

// PodFlavor is the flavor of a pod's runner, before or after injection. It also takes a hint from the runner's command.
func (c *RunnerConfig) PodFlavor(spec *corev1.PodSpec, defaultImage string) ImageFlavor {
	runner := FindContainer(spec.Containers, ContainerRunner)
	hinted := runner != nil && len(runner.Command) > 0 && runner.Command[0] == FlavorOfficial.Home()+"/run.sh"
	if c.ImageFlavor == "" && (hinted || FindContainer(spec.InitContainers, ContainerRegister) != nil) {
		return FlavorOfficial
	}
	return c.Flavor(c.RunnerImage(spec, defaultImage))
}

// HooksVersion is a series of versions of GitHub's container hooks.
type HooksVersion string

// The versions that behave differently.
const (
	// HooksSharedVolume share the runner's work claim with job pods, which run on its node. Container steps are Jobs.
	HooksSharedVolume HooksVersion = "0.7"
	// HooksNoVolume copy files to job pods, which run on any node.
	HooksNoVolume HooksVersion = "0.8"
	// HooksUnknown are in an image, or at a path, that Paddock knows nothing of.
	HooksUnknown HooksVersion = ""
)

const (
	// EnvContainerHooks is the path of the hooks that run job containers as pods.
	EnvContainerHooks = "ACTIONS_RUNNER_CONTAINER_HOOKS"
	// EnvHookTemplate is the path of the file that shapes those pods.
	EnvHookTemplate = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"
)

// Hooks is the path and the version of the container hooks that a kubernetes-mode pod uses, before or after injection.
// The official image has both versions, and the config's work claim chooses between them.
func (c *RunnerConfig) Hooks(spec *corev1.PodSpec, defaultImage string) (path string, version HooksVersion) {
	flavor, newest := c.PodFlavor(spec, defaultImage), Image(c.RunnerImage(spec, defaultImage)).hooks()
	usual := flavor.Home() + "/k8s/index.js"
	if path = usual; flavor == FlavorOfficial && c.WorkVolumeClaimTemplate == nil && newest != HooksSharedVolume {
		path = flavor.Home() + "/k8s-novolume/index.js"
	}
	if own := FindEnv(FindContainer(spec.Containers, ContainerRunner), EnvContainerHooks); own != nil {
		path = own.Value
	}
	switch {
	case strings.Contains(path, "k8s-novolume"):
		return path, HooksNoVolume
	case path != usual:
		return path, HooksUnknown
	case flavor == FlavorOfficial:
		return path, HooksSharedVolume
	default:
		return path, newest
	}
}
