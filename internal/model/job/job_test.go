package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyOneOfGitHubsOwnLabelsAloneAsksForAHostedRunner(t *testing.T) {
	for labels, want := range map[string]bool{
		"ubuntu-latest": true, "Windows-2025": true, "macos-15-large": true, "ubuntu-slim": true,
		"": false, "ubuntu": false, "ubuntu-gpu": false, "my-ubuntu-latest": false, "self-hosted ubuntu-latest": false,
	} {
		assert.Equal(t, want, IsHosted(strings.Fields(labels)), labels)
	}
}
