package pool

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/redact"
	"github.com/paddock/paddock/internal/runnerpod"
)

// AwaitLastWords returns once an ended pod's log has been read, or at once if its pool needs none.
func (e *Engine) AwaitLastWords(ctx context.Context, pod *corev1.Pod) {
	e.mu.Lock()
	m := e.memories[runnerpod.PoolOf(pod)]
	e.mu.Unlock()
	if m == nil {
		return
	}
	select {
	case <-m.inquest.Ended(pod):
	case <-ctx.Done():
	}
}

// hear keeps what an ended pod said, which also speaks for those of its siblings whose log was lost.
func (p *pass) hear(pod *corev1.Pod, exit *corev1.ContainerStateTerminated) podlog.Words {
	words, _ := p.memory.inquest.Words(pod.UID)
	if words.Text == "" && exit != nil {
		words = podlog.Summarize(strings.NewReader(exit.Message))
	}
	if words.Text != "" && !words.HadJob {
		p.memory.lastWords = words
	}
	return words
}

// explainFailure adds to what happened the fix, as far as it is known, and the pod's last words.
func (p *pass) explainFailure(failure startFailure) (v1alpha1.Reason, string) {
	words := failure.words
	if words == (podlog.Words{}) {
		words = p.memory.lastWords
	}
	if words.Cause == podlog.VersionRefused {
		failure.reason = v1alpha1.ReasonRunnerOutdated
	}
	parts := []string{failure.what}
	if fix := cmp.Or(words.Cause.Fix(), p.guessFix(failure)); fix != "" {
		parts = append(parts, fix)
	}
	if words.Text != "" {
		parts = append(parts, "its last words: "+p.clean(words.Text))
	}
	return failure.reason, strings.Join(parts, "; ")
}

// guessFix names the settings that keep a runner from GitHub without a word in its log.
func (p *pass) guessFix(failure startFailure) string {
	config := p.memory.config(failure.pod)
	if failure.wasOnline || config == nil {
		return ""
	}
	if problem := github.RegistrationProblem(p.Tokens.GitHubURL(p.Pool.Namespace, config)); problem != "" {
		return problem
	}
	if runnerpod.CurrentContainer(failure.pod) == v1alpha1.ContainerRunner && runnerpod.HasGuessedFlavor(failure.pod, config) {
		return "Paddock expects this image to register itself, as Summerwind's does; if it is built on GitHub's, set imageFlavor: Official"
	}
	return ""
}

func (p *pass) clean(text string) string {
	return redact.Text(text, p.Tokens.Secrets(p.Pool.Namespace)...)
}
