package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestText(t *testing.T) {
	assert.Equal(t, "a [redacted] b [redacted] c=[redacted] EXIT_CODE",
		Text("a hunter2\nb ghs_0123456789abcdef.ghi c=AABBCCDDEEFFGGHHIIJJKKLLMMNN2 EXIT_CODE", "hunter2", ""))
	long := Text("hunter2" + strings.Repeat("é", 400) + " end")
	assert.True(t, strings.HasPrefix(long, "...é") && strings.HasSuffix(long, " end") && len(long) <= maxLength+3, long)
}
