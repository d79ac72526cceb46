package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// A team can edit its records, and these values become labels of its pool's metrics.
func TestARecordsReasonsAndVersionHaveNoControlCharacters(t *testing.T) {
	const text = "a\x1b[2J\rb"
	edited, stored := Record{Backoff: Backoff{Reason: text}, Agent: Agent{Version: text}}, &corev1.ConfigMap{}
	edited.State.Reason = text
	Format.Set(stored, edited)
	read := Read(stored)
	assert.Equal(t, []string{"a [2J b", "a [2J b", "a [2J b"},
		[]string{string(read.Backoff.Reason), string(read.State.Reason), read.Agent.Version})
}
