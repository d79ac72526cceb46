package v1alpha1

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoReasonHasTraitsThatContradictEachOther(t *testing.T) {
	const isWell = Ready | Serving | Routine | Harmless
	for reason := range traits {
		assert.False(t, reason.Is(isWell) && reason.Is(stalled|Blocked|Unlisted|Denied), reason)
		assert.False(t, reason.NeedsAction() && reason.Is(Blocked|Intended|Withheld), reason)
		assert.False(t, reason.Is(Denied) && !reason.NeedsAction(), reason)
	}
	assert.False(t, Reason("OfALaterRelease").Is(^Trait(0)))
}
