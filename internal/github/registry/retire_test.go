package registry

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/github"
)

func TestASlowLookUpUndoesNoRegistration(t *testing.T) {
	// overtaken registers a runner while a look-up, which will not find it, is under way.
	overtaken := func(t *testing.T, key Key, result error) *Scope {
		t.Helper()
		scope, lookUp := newScope(&Hub{}, key, nil), Sighting{At: time.Now()}
		time.Sleep(time.Second)
		_, err := scope.Register(t.Context(), "runner", nil, func() (github.JITConfig, error) {
			return github.JITConfig{RunnerID: 7}, result
		})
		assert.Equal(t, result, err)
		scope.remember("runner", lookUp)
		return scope
	}
	synctest.Test(t, func(t *testing.T) {
		for _, key := range []Key{{}, {InSets: true}} {
			assert.True(t, overtaken(t, key, nil).Sighting("runner").Listed, "%+v", key)
		}
		scope := overtaken(t, Key{InSets: true}, errors.New("the reply was lost"))
		assert.NotZero(t, scope.followed["runner"].lookUpAt, "what the lost reply has left is still looked for")
	})
}
