package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func TestWhatAnEndedRunnerCountsAs(t *testing.T) {
	const crash, outdated = v1alpha1.ReasonCrashLoop, v1alpha1.ReasonRunnerOutdated
	says := func(words podlog.Words) func(*bench, *decide.Pod) {
		return func(_ *bench, pod *decide.Pod) { pod.Words = words }
	}
	for name, c := range map[string]struct {
		code    int32
		change  func(*bench, *decide.Pod)
		reason  v1alpha1.Reason
		message string
	}{
		"a job done":       {},
		"a crash":          {code: 1, reason: crash, message: "container runner exited with code 1"},
		"a version's code": {code: 7, reason: outdated, message: "use a newer image"},
		"a version's words": {
			0, says(podlog.Words{Text: "old", Cause: podlog.VersionRefused}), outdated, "use a newer image",
		},
		"an unknown group": {
			0, says(podlog.Words{Text: "no such", Cause: podlog.GroupUnknown}), crash,
			"correct group.*last words: no such",
		},
		"a secret in the log": {
			1, says(podlog.Words{Text: "token hunter2hunter2 refused"}), crash, `last words: token [^h]* refused`,
		},
		"words in an init container's status": {1, func(_ *bench, pod *decide.Pod) {
			pod.Object.Status.InitContainerStatuses = []corev1.ContainerStatus{endedWith("init", 1, "no disk")}
		}, crash, "last words: no disk"},
		"words in the runner's status, which a job can write": {1, func(_ *bench, pod *decide.Pod) {
			pod.Object.Status.ContainerStatuses[0].State.Terminated.Message = "a job's secret"
		}, crash, `code 1 \(\w*\)$`},
		"the end of a log that may have begun with a job": {
			1, says(podlog.Words{Text: "a job's secret", IsCut: true}), crash, `code 1 \(\w*\)$`,
		},
		"online, and gone without a job": {
			0, says(podlog.Words{Text: "Listening for Jobs", WasOnline: true}), crash, "soon after its runner came online",
		},
		"the same, by a kill":         {137, says(podlog.Words{Text: "Listening for Jobs", WasOnline: true}), crash, "without a job"},
		"killed before it registered": {code: 137, reason: crash, message: "exited with code 137"},
		"too little memory for an image of one's own": {137, func(_ *bench, pod *decide.Pod) {
			status := &pod.Object.Status
			status.ContainerStatuses[0].Image, status.ContainerStatuses[0].State.Terminated.Reason = "mine", "OOMKilled"
			status.InitContainerStatuses = []corev1.ContainerStatus{endedWith(v1alpha1.ContainerPrepare, 0, "")}
		}, crash, `\(OOMKilled\); raise that container's memory limit and request$`},
		"watched, and never online": {
			0, func(_ *bench, pod *decide.Pod) { pod.Watch.IsActive = true }, crash, "never came online",
		},
		"watched, and too quick": {0, func(_ *bench, pod *decide.Pod) {
			pod.Watch.IsActive, pod.Words = true, podlog.Words{Text: "Running job: a", HadJob: true}
		}, "", ""},
		"still registered": {
			0, func(_ *bench, pod *decide.Pod) { pod.Sighting.Listed = true }, crash, "still registered",
		},
		"an address with a port": {
			1, func(b *bench, _ *decide.Pod) { b.config.URLProblem = "drops the port" }, crash, "drops the port",
		},
		"an image without Summerwind's layout": {1, func(_ *bench, pod *decide.Pod) {
			pod.Object.Status.ContainerStatuses[0].Image = "mine"
			pod.Object.Status.InitContainerStatuses = []corev1.ContainerStatus{endedWith(v1alpha1.ContainerPrepare, 1, "no agent")}
		}, crash, "imageFlavor: Official.*imageFlavor: SelfRegistering"},
		"an entrypoint that tries the placeholder": {1, func(_ *bench, pod *decide.Pod) {
			pod.Object.Status.ContainerStatuses[0].Image, pod.Words = "mine", podlog.Words{Text: "404", Cause: podlog.TokenRefused}
			pod.Object.Status.InitContainerStatuses = []corev1.ContainerStatus{endedWith(v1alpha1.ContainerPrepare, 0, "")}
		}, crash, "imageFlavor: SelfRegistering"},

		"a crash in an outage": {code: 1, change: func(b *bench, _ *decide.Pod) { b.listsFail(outage, 1) }},
		"an outdated pod's":    {code: 1, change: func(_ *bench, pod *decide.Pod) { pod.Outdated = true }},
		"an evicted pod's": {code: 1, change: func(_ *bench, pod *decide.Pod) {
			pod.Object.Status.Reason = "Evicted"
		}},
		"a withdrawn scope's": {code: 1, change: func(b *bench, _ *decide.Pod) { b.config.Denial = denial }},
	} {
		b := newBench(1, "S").step()
		b.Secrets = []string{"hunter2hunter2"}
		if pod := b.end(0, c.code); c.change != nil {
			c.change(b, pod)
		}
		b.step().after(patience)
		assert.Empty(t, b.Ended, name)
		assert.Equal(t, c.reason, b.memory.Backoff.Reason, name)
		assert.Regexp(t, c.message, b.memory.Backoff.Message, name)
	}
}

// While lists fail, three ends without a job have the pool start one pod at a time, since registration may be down too.
func TestWhichEndsInAnOutageShowThatRegistrationIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		pods  string
		code  int32
		words podlog.Words
		want  string
	}{
		"a failure to register":                      {"SSS", 1, podlog.Words{}, "+.."},
		"exit 0 with no sign of life":                {"SSS", 0, podlog.Words{}, "+.."},
		"a job that only the log shows":              {"SSS", 0, podlog.Words{HadJob: true}, "+++"},
		"a job that a list has shown":                {"BBB", 0, podlog.Words{}, "+++"},
		"an unseen job of a runner that was online":  {"III", 0, podlog.Words{}, "+++"},
		"a crash of a runner that was online":        {"III", 1, podlog.Words{}, "+.."},
		"a fatal error of a runner that was online":  {"III", 0, podlog.Words{Cause: podlog.VersionRefused}, "+.."},
		"a runner that keeps listening and quitting": {"SSS", 0, podlog.Words{WasOnline: true}, "+.."},
	} {
		b := newBench(3, c.pods).step()
		b.listsFail(outage, 1)
		for slot := range 3 {
			b.end(slot, c.code).Words = c.words
		}
		assert.Equal(t, c.want, b.step().actions(), name)
		assert.Empty(t, b.Failures, name)
	}
}

func TestAnEndIsJudgedOnlyWithItsLogAndALaterList(t *testing.T) {
	b := newBench(1, "S").step()
	b.end(0, 1).IsBeingRead = true
	assert.Empty(t, b.after(time.Second).Failures)
	b.Ended[0].IsBeingRead = false
	assert.Len(t, b.step().Failures, 1)

	b.end(0, 0).Sighting.Listed = true
	assert.Len(t, b.step().Unjudged, 1)
	assert.Len(t, b.after(patience-1).Unjudged, 1, "GitHub takes a moment to drop a runner")
	b.listsFail(refused, 1)
	assert.Empty(t, b.after(deadline+patience).Unjudged, "nothing is kept for a list that never comes")
	assert.Equal(t, 1, b.memory.Backoff.Failures)
}

// backingOff is a pool of three whose runners have all just crashed.
func backingOff(t *testing.T) *bench {
	b := newBench(3, "SSS").step()
	for slot := range 3 {
		b.end(slot, 1)
	}
	require.Equal(t, "...", b.step().actions())
	require.True(t, b.IsBackingOff)
	return b
}

func TestPausesDoubleUpToTheCap(t *testing.T) {
	b := backingOff(t)
	for _, seconds := range []time.Duration{10, 20, 40, 80, 160, 300, 300} {
		assert.Equal(t, "...", b.after(seconds*time.Second-time.Millisecond).actions(), seconds)
		assert.Equal(t, time.Millisecond, b.RequeueAfter)
		assert.Equal(t, "+..", b.after(time.Millisecond).actions(), seconds)
		assert.True(t, b.SaveBackoff && b.WatchByName && b.FollowLog)
		b.end(0, 1)
		assert.Len(t, b.step().EndStudy, 1)
	}
}

func TestWhatEndsABackoff(t *testing.T) {
	stable := defaults().Pool.StablePeriod
	for name, c := range map[string]struct {
		then func(*bench)
		ends bool
	}{
		"a new spec":          {func(b *bench) { b.Owner.Hash = "second" }, true},
		"a runner that stays": {func(b *bench) { *b.at(0) = b.newPod(0, 'I'); b.step().after(stable) }, true},
		"not before its time": {func(b *bench) { *b.at(0) = b.newPod(0, 'I'); b.step().after(stable - 1) }, false},
		"not an outdated one": {func(b *bench) { *b.at(0) = b.newPod(0, 'i'); b.step().after(stable) }, false},
		"a job done": {
			func(b *bench) { *b.at(0) = b.newPod(0, 'B'); b.step().end(0, 0); b.step().after(time.Second) }, true,
		},
		"not a restart": {func(b *bench) {
			stored := b.memory.Backoff
			b.memory = decide.NewMemory(b.now)
			b.memory.Backoff = stored
		}, false},
	} {
		b := backingOff(t)
		c.then(b)
		assert.Equal(t, !c.ends, b.step().IsBackingOff, name)
	}
}

func TestRunnersThatEndUnseenStartOneAtATime(t *testing.T) {
	b := newBench(3, "SSS").step()
	for slot := range 3 {
		b.end(slot, 0)
	}
	assert.Equal(t, "+..", b.step().actions())
	assert.True(t, b.WatchByName)
	b.at(0).Watch.IsActive = true
	assert.Equal(t, "...", b.after(time.Second).actions())

	b.end(0, 0).Watch = decide.Watch{SawOnline: true}
	assert.Equal(t, "+++", b.step().actions(), "their jobs were only short")
}

func TestLogsGoUnreadOnlyWhileThePoolWorks(t *testing.T) {
	b := newBench(2, "BG").step()
	assert.Equal(t, epoch.Add(time.Minute), b.TrustUntil)
	assert.False(t, b.FollowLog)
	b.end(1, 1)
	assert.True(t, b.step().TrustUntil.Before(epoch))
	assert.True(t, b.FollowLog)
}

func TestANewSpecAnswersForNoEarlierEnd(t *testing.T) {
	b := newBench(1, "S").step()
	b.end(0, 0).Sighting.Listed = true
	b.step().Owner.Hash = "second"
	assert.Empty(t, b.after(patience).Failures)
	assert.Empty(t, b.Unjudged)
}

func endedWith(container string, code int32, message string) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: container, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}},
	}
}
