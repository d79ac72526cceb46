package decide

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/redact"
	"github.com/paddock/paddock/internal/runnerpod"
)

// hear keeps what an ended pod said, which also speaks for those of its siblings whose log was lost.
func (d *Decision) hear(pod *Pod, exit *corev1.ContainerStateTerminated) podlog.Words {
	words := pod.Words
	if words.Text == "" && exit != nil && exit.Message != "" {
		words = podlog.Summarize(strings.NewReader(exit.Message))
	}
	if words.Text != "" && !words.HadJob {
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
	if fix := cmp.Or(words.Cause.Fix(), guessFix(pod, failure)); fix != "" {
		message += "; " + fix
	}
	if words.Text != "" {
		message += "; its last words: " + d.clean(words.Text)
	}
	return failure.reason, message
}

// guessFix names the settings that keep a runner from GitHub without a word in its log.
func guessFix(pod *Pod, failure startFailure) string {
	switch {
	case failure.wasOnline:
		return ""
	case pod.Config.URLProblem == "" && runnerpod.CurrentContainer(pod.Object) == v1alpha1.ContainerRunner &&
		runnerpod.HasGuessedFlavor(pod.Object, pod.Config.RunnerConfig):
		return "Paddock expects this image to register itself, as Summerwind's does; " +
			"if it is built on GitHub's, set imageFlavor: Official"
	default:
		return pod.Config.URLProblem
	}
}

func (d *Decision) clean(text string) string { return redact.Text(text, d.Secrets...) }
