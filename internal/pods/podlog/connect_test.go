package podlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALogSaysThatItsAgentCannotConnect(t *testing.T) {
	const (
		failed = "2030-01-01 09:59:00Z: Runner connect error: The SSL connection could not be established, " +
			"see inner exception.. Retrying until reconnected.\n"
		reconnected = "2030-01-01 09:59:30Z: Runner reconnected.\n"
	)
	for log, want := range map[string]Testimony{
		failed:               {CannotConnect: true},
		failed + reconnected: {},
		failed + listening:   {WasOnline: true},
		listening + failed:   {WasOnline: true},

		quotations(failed)["in the job message"]: {},
	} {
		found, err := searchUntil(strings.NewReader(log), func(Testimony) bool { return false })
		require.NoError(t, err)
		assert.Equal(t, want, found, log)
	}
}
