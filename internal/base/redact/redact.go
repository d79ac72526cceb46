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
	text = strings.Map(blankIfUnsafe, text)
	text = strings.Join(strings.Fields(tokenShapes.ReplaceAllString(text, mask)), " ")
	if len(text) > maxLength {
		text = "..." + text[len(text)-maxLength:]
	}
	return strings.ToValidUTF8(text, "")
}

// Name makes a name from outside, such as a job's, fit to store and to show: it has at most that many bytes, and
// nothing that could steer a terminal or reorder the text around it.
func Name(text string, limit int) string {
	text = strings.Map(blankIfUnsafe, text)
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
	}
	return text
}

// blankIfUnsafe keeps a control character from steering the terminal that shows the text.
func blankIfUnsafe(r rune) rune {
	if IsUnsafe(r) {
		return ' '
	}
	return r
}

// IsUnsafe is true of the characters that a terminal acts on.
func IsUnsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
