package registry

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/pods/runnerpod"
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

func TestTheServicesListAddsToWhatIsKnownAndEndsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		installation := runnerpod.NewInstallation("cluster", "enabled")
		name := installation.RunnerName(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ci-0", UID: "uid"}})
		scope := newScope(&Hub{installation: installation}, Key{InSets: true}, nil)
		list := func(runners ...github.Runner) Sighting {
			time.Sleep(time.Second)
			scope.storeSets(runners, time.Now(), "")
			return scope.Sighting(name)
		}
		offline, online := github.Runner{Name: name, HasStatus: true}, github.Runner{Name: name, HasStatus: true, Online: true}

		list(offline, github.Runner{Name: "someone-elses"})
		assert.Equal(t, []string{name}, scope.Offline(), "the sweeper learns of what an earlier leader has left")
		assert.True(t, list(online).Online)
		assert.Empty(t, scope.Offline())
		missing := list()
		assert.Equal(t, []bool{true, false}, []bool{missing.Listed, missing.HasStatus}, "its log speaks for it again")

		scope.Hear([]github.Notice{{Type: github.JobStarted, RunnerName: name}})
		assert.True(t, list(online).Busy, "the flag may lag")
		assert.True(t, list().Busy)
		scope.Hear([]github.Notice{{Type: github.JobCompleted, RunnerName: name}})
		assert.False(t, list(online).Listed, "and so may the list")
	})
}
