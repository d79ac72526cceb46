package redirect

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The package e2e/cache runs the script in Node.
func TestTheSettingsReachTheScriptAsData(t *testing.T) {
	want := Server{URL: "https://cache.example:8443", CA: "one\n'\");\u2028process.exit(1)//"}
	call, hasScript := strings.CutPrefix(want.Script(), script+"main(")
	require.True(t, hasScript)
	settings, isOneCall := strings.CutSuffix(call, ");\n")
	require.True(t, isOneCall)
	assert.NotContains(t, settings, "\u2028", "an old Node takes that for the end of a line")

	var got Server
	require.NoError(t, json.Unmarshal([]byte(settings), &got))
	assert.Equal(t, want, got)
}
