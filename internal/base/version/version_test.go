package version

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUserAgentIsTwoTokens(t *testing.T) {
	for version, want := range map[string]string{
		"v0.1.0-rc.1+abc": "paddock/v0.1.0-rc.1+abc",
		"(devel)":         "paddock/devel",
		"feature/x 1":     "paddock/featurex1",
		"()":              "paddock/unknown",
	} {
		assert.Equal(t, want, userAgent(version))
	}
}
