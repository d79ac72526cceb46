package registry

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAPodThatGoesDuringALookUpGetsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scope := newScope(&Hub{settings: Settings{FastPollInterval: time.Second}}, Key{InSets: true}, nil)
		scope.Follow("runner", false)
		lookUp := Sighting{At: time.Now(), Listed: true}
		scope.forsake("runner")
		scope.remember("runner", lookUp)
		assert.NotZero(t, scope.followed["runner"].lookUpAt, "the first was begun for a runner that could stay")
	})
}
