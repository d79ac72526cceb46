package placement

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Queues in clusters hold these sentences, and "paddock why" acts on the last two.
func TestAStoredSentenceGivesItsReason(t *testing.T) {
	for sentence, want := range map[string]Reason{
		"what a team has written": 0,
		"no pool with the job's labels has shown that it may register in its scope":         NoAccess,
		"the repository may not use the runner group of any pool that has the job's labels": GroupHidden,
	} {
		assert.Equal(t, want, ParseReason(sentence), sentence)
	}
	for reason := RunsThere; reason <= Inactive; reason++ {
		assert.Equal(t, reason, ParseReason(reason.String()))
	}
}
