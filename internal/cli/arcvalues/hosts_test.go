package arcvalues

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHostIsAddedOnlyIfTheOperatorWouldRefuseIt(t *testing.T) {
	for _, c := range []struct {
		entry, address string
		isNew          bool
	}{
		{" Git.Corp ", "https://git.corp/acme", false},
		{"https://git.corp/", "https://GIT.corp", false},
		{"http://*.corp", "http://git.corp", false},
		{"*.corp", "http://git.corp", true},
		{"git.corp", "https://git.corp:8443", true},
	} {
		hosts := HostsOf(Values{AllowedHosts: []any{c.entry}})
		address, err := url.Parse(c.address)
		require.NoError(t, err)
		_, isNew := hosts.Allow(address)
		assert.Equal(t, c.isNew, isNew, "%s and %s", c.entry, c.address)
		_, isNew = hosts.Allow(address)
		assert.False(t, isNew, "%s again", c.address)
	}
}
