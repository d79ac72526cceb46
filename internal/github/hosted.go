package github

import "regexp"

var hostedLabel = regexp.MustCompile(`(?i)^(ubuntu|windows|macos)-(latest|slim|\d)`)

// IsHosted reports whether a job's labels ask for one of GitHub's own runners. Its events reach the receiver too.
func IsHosted(labels []string) bool { return len(labels) == 1 && hostedLabel.MatchString(labels[0]) }
