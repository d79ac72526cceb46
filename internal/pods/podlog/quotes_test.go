package podlog

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// quotations are the ways in which a job's text reaches the log of GitHub's image.
func quotations(line string) map[string]string {
	const worker = "[WORKER 2030-01-01 10:00:01Z INFO Worker] "
	line = strings.TrimSpace(line)
	quoted := map[string]string{
		"in the job message":             worker + `    "v": "` + line + "\"\n",
		"in that of an older agent":      worker + "Job message:\n {\n" + `    "v": "` + line + "\"\n",
		"in a line of the worker's":      worker + line + "\n",
		"after a header of the listener": "[RUNNER 2030-01-01 10:00:01Z INFO JobDispatcher] " + worker + line + "\n",
	}
	for _, buffer := range []int{4 << 10, maxLine} {
		quoted["where a buffer ends"] += worker + strings.Repeat("x", buffer-len(worker)) + line + "\n"
	}
	return quoted
}

func TestAJobsTextIsNeverTakenForTheAgents(t *testing.T) {
	search := func(log string) Testimony {
		found, err := searchUntil(strings.NewReader(log), func(Testimony) bool { return false })
		require.NoError(t, err)
		return found
	}
	busy := Testimony{WasOnline: true, HasJob: true, Job: "build", StartedAt: time.Date(2030, 1, 1, 10, 0, 1, 0, time.UTC)}
	for _, line := range []string{listening, strings.Replace(running, "build", "other", 1), completed} {
		for how, quoted := range quotations(strings.Replace(line, "2030", "2031", 1)) {
			assert.Equal(t, busy, search(listening+running+quoted), "%s: %s", how, line)
			assert.Zero(t, search(quoted), "%s, in a rotated log: %s", how, line)
		}
		earlier := strings.Replace(line, "2030", "2029", 1)
		assert.Equal(t, busy, search(listening+running+earlier), "in the second line of its name: %s", line)
		named := search(strings.Replace(running, "build\n", line, 1))
		assert.Equal(t, []any{true, strings.TrimSpace(line)}, []any{named.HasJob, named.Job}, "as its name")
	}
}

func TestAJobsTextNamesNoCauseAndNoVersion(t *testing.T) {
	for how, quoted := range quotations("is deprecated and cannot receive messages") {
		words := Summarize(strings.NewReader(quoted + "The end of a step's text is deprecated and cannot receive messages\n"))
		assert.Equal(t, []any{true, Unknown}, []any{words.HadJob, words.Cause}, how)
		assert.Empty(t, versionIn([]byte(quoted+"Current runner version: '1.2.3'\n")), how)
	}
	assert.True(t, Summarize(strings.NewReader(completed)).HadJob, "a job's start is far from the end of its log")
}

func TestALogThatBreaksOffIsCut(t *testing.T) {
	assert.True(t, Summarize(io.MultiReader(strings.NewReader(listening), iotest.ErrReader(errors.New("reset")))).IsCut)
}
