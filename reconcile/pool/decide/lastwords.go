package decide

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// hear keeps what an ended pod said, which also speaks for those of its siblings whose log was lost.
func (d *Decision) hear(pod *Pod, exit *corev1.ContainerStateTerminated) podlog.Words {
	words := pod.Words
	// A job can write the runner's termination message, and what stands in its log.
	if runnerpod.CurrentContainer(pod.Object) != v1alpha1.ContainerRunner {
		if words.Text == "" && exit != nil {
			words = podlog.Summarize(strings.NewReader(exit.Message))
		}
	} else if words.HadJob || pod.hadJob() || words.IsCut && words.Cause == podlog.Unknown {
		words.Text = ""
	}
	if words.Text != "" {
		d.memory.lastWords = words
	}
	return words
}

// describe adds to what happened the fix, as far as it is known, and the pod's last words.
func (d *Decision) describe(pod *Pod, failure startFailure) (v1alpha1.Reason, string) {
	words := cmp.Or(failure.words, d.memory.lastWords)
	if words.Cause == podlog.VersionRefused {
		failure.reason = v1alpha1.ReasonRunnerOutdated
	}
	message := failure.what
	if fix := cmp.Or(fixFor(pod, failure, words.Cause), d.fixForCommand(failure, words)); fix != "" {
		message += "; " + fix
	}
	if words.Text != "" {
		message += "; its last words: " + d.clean(words.Text)
	}
	return failure.reason, message
}

const otherFlavors = "Paddock expects this image to start as Summerwind's does. If it is built on GitHub's, set " +
	"imageFlavor: Official. If its own entrypoint registers it, set imageFlavor: SelfRegistering, " +
	"which lets its jobs read the registration token"

// fixFor also names the settings that keep a runner from GitHub without a word in its log.
func fixFor(pod *Pod, failure startFailure, cause podlog.Cause) string {
	container := runnerpod.CurrentContainer(pod.Object)
	isGuessed := pod.Config.DependsOnFlavor && runnerpod.HasGuessedFlavor(pod.Object) &&
		failure.reason != v1alpha1.ReasonDockerUnavailable &&
		(container == v1alpha1.ContainerRunner || container == v1alpha1.ContainerPrepare)
	switch {
	case failure.lackedMemory:
		return "raise that container's memory limit and request"
	// The entrypoint has tried the placeholder, or has not looked where the runner is registered.
	case isGuessed && container == v1alpha1.ContainerRunner &&
		(cause == podlog.TokenRefused || cause == podlog.NotConfigured):
		return otherFlavors
	case cause != podlog.Unknown || failure.wasOnline:
		return cause.Fix(pod.Config.RunnerConfig)
	case isGuessed && pod.Config.URLProblem == "":
		return otherFlavors
	default:
		return pod.Config.URLProblem
	}
}

// fixForCommand is for a silent end of a container to which neither its template nor Paddock gives a command.
func (d *Decision) fixForCommand(failure startFailure, words podlog.Words) string {
	config := d.Template.Config
	if failure.reason != v1alpha1.ReasonCrashLoop || failure.code != 0 || words.Text != "" ||
		config == nil || !config.HasOwnTemplate() {
		return ""
	}
	runner := v1alpha1.FindContainer(d.Template.Object.Spec.Containers, v1alpha1.ContainerRunner)
	if runner == nil || len(runner.Command)+len(runner.Args) > 0 {
		return ""
	}
	return "container runner has no command; if its image is GitHub's or is built on that, " +
		"set command: [/home/runner/run.sh]"
}

func (d *Decision) clean(text string) string { return redact.Text(text, d.Secrets...) }
