package podlog

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/internal/base/pause"
)

const (
	listening = "2030-01-01 10:00:00Z: Listening for Jobs\n"
	running   = "2030-01-01 10:00:01Z: Running job: build\n"
	completed = "2030-01-01 10:00:02Z: Job build completed with result: Succeeded\n"
)

func TestSearch(t *testing.T) {
	diagnostics := strings.Repeat("[WORKER 2030-01-01 10:00:01Z INFO JobRunner] Running job steps\n", 100_000)
	idle, busy := Testimony{WasOnline: true}, Testimony{WasOnline: true, HasJob: true, Job: "build"}
	busy.StartedAt = time.Date(2030, 1, 1, 10, 0, 1, 0, time.UTC)
	for about, c := range map[string]struct {
		log  string
		want Testimony
	}{
		"starting":                      {"√ Connected to GitHub\n", Testimony{}},
		"idle":                          {listening, idle},
		"busy, long before the end":     {listening + running + diagnostics, busy},
		"busy, in the middle of a line": {listening + "[WORKER half a li" + running, busy},
		"after a job":                   {listening + running + completed, Testimony{WasOnline: true, Job: "build", Result: "Succeeded"}},
		"after a job with a line break": {running + strings.Replace(completed, "build", "a\nb", 1), Testimony{WasOnline: true, Job: "build", Result: "Succeeded"}},
		"in its second job":             {listening + running + completed + running, busy},
		"restarted during a job":        {listening + running + strings.Replace(listening, ":00Z", ":09Z", 1), idle},
		"behind a wrapper's prefix":     {"vm | " + running + "vm | " + completed, Testimony{WasOnline: true, Job: "build", Result: "Succeeded"}},
		"rotated":                       {diagnostics, Testimony{}},
		"after a very long line":        {strings.Repeat("x", 1<<20) + "\n" + running, busy},
	} {
		found, err := searchUntil(strings.NewReader(c.log), func(Testimony) bool { return false })
		require.NoError(t, err, about)
		assert.Equal(t, c.want, found, about)
	}
}

// kubelet answers every request for a log.
type kubelet struct {
	status int
	log    string
}

func (k *kubelet) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: k.status, Body: io.NopCloser(strings.NewReader(k.log))}, nil
}

func TestALogThatStaysUnreadableLeavesTheDecisionToGitHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patience = 15 * time.Second
		node := &kubelet{log: running}
		pods, err := corev1client.NewForConfigAndClient(&rest.Config{}, &http.Client{Transport: node})
		require.NoError(t, err)
		veto := NewWitness(Reader{Pods: pods}, pause.Waits{Patience: patience}).Veto(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci-0"}}, false)
		for _, step := range []struct {
			after          time.Duration
			status         int
			hasJob, isHeld bool
		}{
			{status: http.StatusBadRequest},
			{status: http.StatusInternalServerError, isHeld: true},
			{after: 75*time.Second - 1, status: http.StatusForbidden, isHeld: true},
			{after: 1, status: http.StatusInternalServerError},
			{status: http.StatusOK, hasJob: true},
			{status: http.StatusInternalServerError, isHeld: true},
		} {
			time.Sleep(step.after)
			node.status = step.status
			hasJob, err := veto(t.Context())
			assert.Equal(t, []bool{step.hasJob, step.isHeld}, []bool{hasJob, err != nil}, "%+v", step)
		}
	})
}

func TestAJobIsPresumedOnlyWhereTheLogIsSilent(t *testing.T) {
	for log, want := range map[string]bool{"the rest of a rotated log\n": true, running + completed: false} {
		pods, err := corev1client.NewForConfigAndClient(&rest.Config{}, &http.Client{Transport: &kubelet{http.StatusOK, log}})
		require.NoError(t, err)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci-0"}}
		hasJob, err := NewWitness(Reader{Pods: pods}, pause.Waits{Patience: time.Second}).Veto(pod, true)(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, hasJob, log)
	}
}

func TestAMissingLogOfARunningContainerIsUnreadable(t *testing.T) {
	pods, err := corev1client.NewForConfigAndClient(&rest.Config{}, &http.Client{Transport: &kubelet{status: http.StatusNotFound}})
	require.NoError(t, err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci-0"}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "runner", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}},
	}
	_, err = NewWitness(Reader{Pods: pods}, pause.Waits{Patience: time.Second}).Veto(pod, false)(t.Context())
	assert.ErrorContains(t, err, "cannot be read")
}
