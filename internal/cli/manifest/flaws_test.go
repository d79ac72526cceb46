package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const head = "apiVersion: v1\nkind: Pod\n"

func TestAnUnseenFlawIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		head + "metadata:\n\tname: a\n":                  "line 4: this is indented with a tab",
		head + "---\n" + head + "metadata:\n\tname: a\n": "line 7: this is indented with a tab",
		"```yaml\n" + head + "```\n":                     "line 1: this is a Markdown code fence",
		"apiVersion: v1\nkind:\u00a0Pod\n":               "line 2: this has a non-breaking space",
	} {
		_, err := Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestAFlawThatIsValidYAMLRefusesNothing(t *testing.T) {
	documents, err := Read(strings.NewReader(head + "metadata:\n\u00a0\u00a0name: a\nscript: |\n  all:\n  \tmake\n"))
	require.NoError(t, err)
	require.Len(t, documents, 1)
	assert.ErrorContains(t, documents[0].Flaw, "line 4: this has a non-breaking space")
}
