package v1alpha1

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSizeDenials(t *testing.T) {
	known := []string{"gpu", "large", "small"}
	for _, c := range []struct {
		config  RunnerConfig
		allowed Patterns
		reason  Reason
		says    string
	}{
		{config: RunnerConfig{}},
		{config: RunnerConfig{Size: "gpu"}},
		{config: RunnerConfig{Size: "small"}, allowed: Patterns{"s*"}},
		{RunnerConfig{Size: "Large"}, nil, ReasonUnknownSize, `no size "Large"; the known ones are: gpu, large, small;`},
		{RunnerConfig{Size: "gpu"}, Patterns{"*l*"}, ReasonSizeNotAllowed, `"gpu"; choose one of large, small, .*allowed-sizes=\*l\*,gpu'`},
		{RunnerConfig{Size: "gpu"}, Patterns{}, ReasonSizeNotAllowed, "no size to choose from"},
		{RunnerConfig{}, Patterns{"small"}, ReasonSizeNotAllowed, "without one could be of any; choose one of small,"},
		{RunnerConfig{Route: Route{URL: "https://github.com"}}, Patterns{"*"}, ReasonSizeNotAllowed, "use a RunnerSet"},
	} {
		c.config.Organization = "acme"
		denials := Policy{AllowedScopes: AllScopes(), AllowedSizes: c.allowed, Sizes: known}.Denials(&c.config)
		if c.reason == "" {
			assert.Empty(t, denials)
		} else if assert.Len(t, denials, 1, c.says) {
			assert.Equal(t, c.reason, denials[0].Reason)
			assert.Regexp(t, c.says, denials[0].Message())
		}
	}
}
