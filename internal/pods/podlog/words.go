// Package podlog finds out from a runner's log whether it has a job, and why it failed. Both runner images
// exit with 0 on fatal errors, so the log is the only place that has the cause, and it goes with the pod.
package podlog

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Cause is a fatal error that Paddock can name the fix for.
type Cause int

// The causes. Unknown is also that of a log without an error.
const (
	Unknown Cause = iota
	TokenRefused
	GroupUnknown
	CertificateUntrusted
	VersionRefused
	NotConfigured
	DockerUnavailable
	DockerUserDiffers
	RegistrationGone
)

// signs are the lines by which the agent and the Summerwind entrypoint report each cause.
var signs = map[Cause]*regexp.Regexp{
	TokenRefused:         regexp.MustCompile(`(NotFound|Unauthorized|Forbidden) from 'POST \S+/runner-registration'`),
	GroupUnknown:         regexp.MustCompile(`Could not find any self-hosted runner group named`),
	CertificateUntrusted: regexp.MustCompile(`The SSL connection could not be established`),
	VersionRefused:       regexp.MustCompile(`is deprecated and cannot receive messages`),
	NotConfigured:        regexp.MustCompile(`Not configured\. Run config`),
	DockerUnavailable:    regexp.MustCompile(`Docker has not become available`),
	DockerUserDiffers:    regexp.MustCompile(`user is not that of rootless Docker`),
	RegistrationGone:     regexp.MustCompile(`runner registration has been deleted from the server`),
}

// Fix says what to do about the cause, in the fields that the config's kind has.
func (c Cause) Fix(config *v1alpha1.RunnerConfig) string {
	switch {
	case !config.UsesToken() && (c == NotConfigured || c == TokenRefused || c == GroupUnknown):
		return "the runner is registered already; its container must start run.sh " +
			"with the variable ACTIONS_RUNNER_INPUT_JITCONFIG, and must not run config.sh"
	case config.HasOwnTemplate() && c == DockerUnavailable:
		return "the runner found no Docker; check the daemon's log, and that the template shares its socket"
	}
	return map[Cause]string{
		TokenRefused: "GitHub refused the registration token; " +
			"check that runners register at the GitHub that the credential is for",
		GroupUnknown: "correct group, or create that group at GitHub",
		CertificateUntrusted: "the runner does not trust GitHub's certificate; mount your CA's PEM file, " +
			"and set SSL_CERT_DIR to its folder",
		VersionRefused: "GitHub no longer accepts this runner version; use a newer image",
		NotConfigured: "nothing registered the runner; set imageFlavor: " +
			"Official for an image that is built on GitHub's",
		DockerUnavailable: "the runner found no Docker; check the daemon's log, give the pod the image's user " +
			"as its runAsUser, or set dockerEnabled: false",
		DockerUserDiffers: "rootless Docker must run as the runner's user, which Paddock cannot see in an image",
		RegistrationGone: "GitHub had lost the runner before it started; " +
			"stop whatever removes offline runners there, and check the node's clock",
	}[c]
}

// Words are the gist of a log. They are a pod's own text, so they must be redacted before anyone sees them.
type Words struct {
	// Text is the last few lines that say something.
	Text  string
	Cause Cause
	// HadJob is true if the log shows a job. It then names no cause, since a job can write anything there.
	HadJob bool
	// WasOnline is true if the log shows that the agent listened for jobs.
	WasOnline bool
	// IsCut is true if the log may be longer than what was read, and show a job there.
	IsCut bool
}

var (
	// decoration is the time and the level before a line, and colour.
	decoration = regexp.MustCompile(
		`^(\x1b\[[0-9;]*m)?\d{4}-\d\d-\d\d \S+(Z: | +(NOTICE|WARNING|ERROR|SUCCESS) --- )|\x1b\[[0-9;]*[A-Za-z]`)
	// noise is the agent's banner, diagnostics and stack traces, its settings, and
	// what the scripts print on every exit.
	noise = regexp.MustCompile(
		`^([|#√]|---|\x{feff}?[{}]$|"\w+": |at \S+\(|\[(RUNNER|WORKER) \d|\S+ \S+ +DEBUG --- |$)|` +
			`^(Exiting runner|Runner listener exit with|Runner init (started|exited)|` +
			`Cannot configure the runner because it is already configured|` +
			`Removing the \.runner file|Current runner version)`)
)

const keptLines = 4

// Summarize reads a log to its end, in constant memory.
func Summarize(log io.Reader) (words Words) {
	var lines []string
	count := 0
	for raw, err := range linesOf(log) {
		count++
		words.IsCut = count >= tailLines || err != nil
		said := milestoneIn(raw).kind
		words.HadJob = words.HadJob || said == lineRunning || said == lineEnded || bytes.Contains(raw, workerMark)
		words.WasOnline = words.WasOnline || said == lineListening
		line := strings.TrimSpace(decoration.ReplaceAllString(string(raw), ""))
		if noise.MatchString(line) {
			continue
		}
		for cause, sign := range signs {
			if sign.MatchString(line) {
				words.Cause = cause
			}
		}
		// A script that tries again prints the same lines again.
		lines = append(slices.DeleteFunc(lines, func(earlier string) bool { return earlier == line }), line)
		lines = lines[max(len(lines)-keptLines, 0):]
	}
	if words.Text = strings.Join(lines, " "); words.HadJob {
		words.Cause = Unknown
	}
	return words
}
