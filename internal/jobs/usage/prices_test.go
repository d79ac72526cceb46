package usage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRatesAreNumbersForResourcesThatAreBooked(t *testing.T) {
	rates, err := ParseRates(map[string]string{"cpu": "0.04", "memory": "5e-03", "nvidia.com/gpu": "0"})
	require.NoError(t, err)
	assert.Equal(t, Rates{"cpu": 0.04, "memory": 0.005, "nvidia.com/gpu": 0}, rates)

	for _, name := range []string{"", "CPU", "gpu", "ephemeral-storage", "a b/c"} {
		_, err := ParseRates(map[string]string{name: "1"})
		assert.ErrorContains(t, err, "write cpu, memory, or a device", name)
	}
	for _, rate := range []string{"", "$0.04", "0,04", "-1", "NaN", "Inf", "1e300"} {
		_, err := ParseRates(map[string]string{"cpu": rate})
		assert.ErrorContains(t, err, "a number such as 0.04", rate)
	}
}
