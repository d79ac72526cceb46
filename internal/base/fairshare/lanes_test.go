package fairshare

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullLaneHoldsUpOnlyItsOwnKeyAndIsForgottenWhenEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lanes := NewLanes[string](2)
		enter := func(key string) (func(), error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return lanes.Enter(ctx, key)
		}
		var leaves []func()
		for _, key := range []string{"busy", "busy", "other"} {
			leave, err := enter(key)
			require.NoError(t, err)
			leaves = append(leaves, leave)
		}
		_, err := enter("busy")
		require.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second/2, leaves[0])
		leaves[0], err = enter("busy")
		require.NoError(t, err)
		for _, leave := range leaves {
			leave()
		}
		assert.Empty(t, lanes.open)
	})
}
