// Package redact cleans text that came from outside before it goes into a status, an event or a log.
package redact

import (
	"regexp"
	"strings"
	"unicode"
)

const maxLength = 500

// The shapes of a JIT config or any part of one, of GitHub's access tokens and of its registration tokens.
var tokenShapes = regexp.MustCompile(
	`[A-Za-z0-9+/]{64,}=*|gh[opsur]_[A-Za-z0-9_.-]{16,}|github_pat_[A-Za-z0-9_]{16,}|[A-Z0-9]{29,}`)

// Text removes the given secrets and whatever looks like a token, and keeps the end of what is left, on one line.
func Text(text string, secrets ...string) string {
	const mask = "[redacted]"
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, mask)
		}
	}
	// A control character could steer the terminal that shows the text.
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	text = strings.Join(strings.Fields(tokenShapes.ReplaceAllString(text, mask)), " ")
	if len(text) > maxLength {
		text = "..." + text[len(text)-maxLength:]
	}
	return strings.ToValidUTF8(text, "")
}
