package pause

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASleepEndsWithItsTimeItsInterruptOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start, interrupt := time.Now(), make(chan struct{})
		close(interrupt)
		assert.True(t, Sleep(ctx, time.Second, nil))
		assert.True(t, Sleep(ctx, time.Hour, interrupt))
		assert.Equal(t, time.Second, time.Since(start))
		assert.False(t, Sleep(ctx, time.Hour, nil))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
