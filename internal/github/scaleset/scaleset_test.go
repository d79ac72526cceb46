package scaleset

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/poolkey"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func counting(assigned, running, idle int32, notices ...github.Notice) *github.Message {
	return &github.Message{
		Statistics: &github.Statistics{AssignedJobs: assigned, RunningJobs: running, IdleRunners: idle},
		Notices:    notices,
	}
}

func TestDemandFollowsTheStatisticsUnlessTheyAreStuckAtZero(t *testing.T) {
	assigned := github.Notice{Type: github.JobAssigned, RequestID: 1}
	ended := github.Notice{Type: github.JobCompleted, RequestID: 1}
	for _, c := range []struct {
		about        string
		messages     []*github.Message
		all, running int32
		doubt        string
	}{
		{"a backlog of notices is cut short", []*github.Message{counting(70, 5, 0, assigned)}, 70, 5, ""},
		{"an empty poll changes nothing", []*github.Message{counting(2, 1, 0), nil}, 2, 1, ""},
		{"counts that cannot be", []*github.Message{counting(-1, 3, 0)}, 0, 0, ""},
		{"stuck at zero", []*github.Message{counting(0, 0, 0, assigned, assigned)}, 1, 0, "counts no job"},
		{"until the job ends", []*github.Message{counting(0, 0, 0, assigned), counting(0, 0, 0, ended)}, 0, 0, ""},
		{"or lapses", []*github.Message{counting(0, 0, 0, assigned), nil, nil, nil}, 0, 0, ""},
		{"an idle runner gets time", []*github.Message{counting(1, 0, 1)}, 1, 0, ""},
		{"but not for ever", []*github.Message{counting(1, 0, 1), nil}, 1, 0, "none of its idle runners"},
	} {
		d, now := demand{}, epoch
		for _, message := range c.messages {
			now = now.Add(2 * time.Minute)
			d.hear(message, now)
		}
		all, running := d.jobs()
		assert.Equal(t, []int32{c.all, c.running}, []int32{all, running}, c.about)
		if doubt := d.doubt(now, time.Minute); c.doubt == "" {
			assert.Empty(t, doubt, c.about)
		} else {
			assert.Contains(t, doubt, c.doubt, c.about)
		}
	}
}

func TestWhoMayHaveASet(t *testing.T) {
	ours, theirs := poolkey.Pool{Kind: "RunnerSet", Namespace: "web", Name: "ci"}, poolkey.Pool{Kind: "RunnerDeployment", Namespace: "ml", Name: "ci"}
	wish := Wish{Owner: ours, Config: &v1alpha1.RunnerConfig{Organization: "acme", ScaleSetName: "ci"}}
	needsConsent := wish.Namespace.AdoptionDenial(wish.Config)
	require.NotEmpty(t, needsConsent)
	lock := func(owner poolkey.Pool, id int64) *Lock {
		lock := lockFor(wish, "host", github.DefaultGroupID)
		lock.Owner, lock.ID = owner, id
		return &lock
	}
	const taken = `the scale set "ci" belongs to RunnerDeployment ml/ci; set another scaleSetName, or if that pool is giving the name up, wait for its last job there`
	for _, c := range []struct {
		about   string
		earlier *Lock
		setID   int64
		want    string
	}{
		{"a new name", nil, 0, ""},
		{"a set that nobody has locked", nil, 7, needsConsent},
		{"our own", lock(ours, 7), 7, ""},
		{"one whose creation lost its reply", lock(ours, 0), 7, ""},
		{"one that GitHub has dropped", lock(ours, 7), 0, ""},
		{"a stranger's in the place of ours", lock(ours, 7), 8, needsConsent},
		{"another pool's", lock(theirs, 7), 7, taken},
		{"one that another pool is about to make", lock(theirs, 0), 0, taken},
	} {
		var l life
		l.want(wish)
		l.learn(l.next(epoch), result{lock: *lock(ours, 0), holder: c.earlier, set: github.ScaleSet{ID: c.setID}}, epoch)
		var own []Lock
		if c.earlier != nil && c.earlier.Owner == ours {
			own = append(own, *c.earlier)
		}
		l.learn(l.next(epoch), result{locks: own}, epoch)
		if next := l.next(epoch); next.action == inspect {
			l.learn(next, result{}, epoch)
			l.next(epoch)
		}
		assert.Equal(t, c.want, strings.TrimPrefix(l.status().Message, "organization acme: "), c.about)
	}
}

func TestAJobWhosePodHasEndedIsDiscountedUntilTheSessionAgrees(t *testing.T) {
	runners, isLive := started{}, func(name string) bool { return name == "live" }
	for _, name := range []string{"live", "told", "untold"} {
		runners.hear([]github.Notice{{Type: github.JobStarted, RunnerName: name}})
	}
	assert.EqualValues(t, 2, runners.countOver(isLive, epoch))
	runners.hear([]github.Notice{{Type: github.JobCompleted, RunnerName: "told"}})
	assert.EqualValues(t, 1, runners.countOver(isLive, epoch.Add(CountLag/2)))
	assert.Zero(t, runners.countOver(isLive, epoch.Add(CountLag)), "a lost notice holds no job back for good")
	assert.Len(t, runners, 1)
}

// Clusters hold this text, so it must open whole in every later version.
func TestAStoredLockOpens(t *testing.T) {
	const text = `{"host":"https://github.com/","scope":"acme","group":"web","name":"ci","groupID":3,"writtenName":"CI",` +
		`"owner":{"kind":"AutoscalingRunnerSet","namespace":"team","name":"build"},"secret":"github",` +
		`"route":{"url":"https://github.com","via":"build"},"id":7,"session":"s"}`
	lock := ReadLock(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"actions.summerwind.dev/state": "scale-set"}},
		Data:       map[string]string{"claim.v1.json": text},
	})
	require.NotNil(t, lock)
	written, err := json.Marshal(lock)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(written))
	locks := Locks{Mark: "mark"}
	assert.Equal(t, []string{"paddock-set-b2f5561411fb3cd3", "1bc646c98af94c73"},
		[]string{locks.name(lock), locks.labels(lock.Owner)["actions.summerwind.dev/owner"]})
}
