// Package podlog finds out from a runner's log whether it has a job, and why it failed. Both runner images
// exit with 0 on fatal errors, so the log is the only place that has the cause, and it goes with the pod.
package podlog

import (
	"bufio"
	"io"
	"regexp"
	"slices"
	"strings"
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
)

// signs are the lines by which the agent and the Summerwind entrypoint report each cause.
var signs = map[Cause]*regexp.Regexp{
	TokenRefused:         regexp.MustCompile(`(NotFound|Unauthorized|Forbidden) from 'POST \S+/runner-registration'`),
	GroupUnknown:         regexp.MustCompile(`Could not find any self-hosted runner group named`),
	CertificateUntrusted: regexp.MustCompile(`The SSL connection could not be established`),
	VersionRefused:       regexp.MustCompile(`is deprecated and cannot receive messages`),
	NotConfigured:        regexp.MustCompile(`Not configured\. Run config`),
	DockerUnavailable:    regexp.MustCompile(`Docker has not become available`),
}

// Fix says what to do about the cause.
func (c Cause) Fix() string {
	return map[Cause]string{
		TokenRefused: "GitHub refused the registration token; " +
			"check that runners register at the GitHub that the credential is for",
		GroupUnknown: "correct group, or create that group at GitHub",
		CertificateUntrusted: "the runner does not trust GitHub's certificate; mount your CA's PEM file, " +
			"and set SSL_CERT_DIR to its folder",
		VersionRefused: "GitHub no longer accepts this runner version; use a newer image",
		NotConfigured: "nothing registered the runner; set imageFlavor: " +
			"Official for an image that is built on GitHub's",
		DockerUnavailable: "the runner found no Docker; check the daemon's log, or set dockerEnabled: false",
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
			`Removing the \.runner file|Current runner version)`)
)

// The agent prints these lines after the time.
const lineListening, lineRunning, lineResult = "Listening for Jobs", "Running job: ", " completed with result: "

const keptLines, maxLine = 4, 64 << 10

// Summarize reads a log to its end, in constant memory.
func Summarize(log io.Reader) (words Words) {
	var lines []string
	for reader := bufio.NewReaderSize(log, maxLine); ; {
		raw, _, err := reader.ReadLine()
		if err != nil {
			break
		}
		line := strings.TrimSpace(decoration.ReplaceAllString(string(raw), ""))
		if noise.MatchString(line) {
			continue
		}
		words.HadJob = words.HadJob || strings.HasPrefix(line, lineRunning)
		words.WasOnline = words.WasOnline || line == lineListening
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
