package jobs

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/github"
)

const (
	secret   = "It's a Secret to Everybody"
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

func sign(body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func event(action, status string) string {
	return fmt.Sprintf(`{"action": %q, "workflow_job": {"id": 8589934593, "run_id": 8589934500, "status": %q, "labels": ["a"], "runner_name": null},
		"repository": {"full_name": "Acme/App", "owner": {"type": "Organization"}}, "enterprise": {"slug": "Big"}}`, action, status)
}

func deliver(kind, contentType, body, signature string, storeErr error) (status int, recorded []github.Job) {
	request := httptest.NewRequest(http.MethodPost, "/any/path", strings.NewReader(body))
	request.Header = http.Header{"X-Github-Event": {kind}, "Content-Type": {contentType}, "X-Hub-Signature-256": {signature}}
	response := httptest.NewRecorder()
	Receiver{Secret: (&SigningSecret{Given: secret}).Current, Record: func(_ context.Context, job github.Job) error {
		recorded = append(recorded, job)
		return storeErr
	}}.ServeHTTP(response, request)
	return response.Code, recorded
}

func TestReceiverAnswers(t *testing.T) {
	good, huge := event("queued", "queued"), strings.Repeat(" ", MaxBody+1)
	form := "payload=" + url.QueryEscape(good)
	for name, c := range map[string]struct {
		kind, contentType, body, signature string
		status, jobs                       int
	}{
		"JSON":            {"workflow_job", jsonType + "; charset=utf-8", good, sign(good), 200, 1},
		"form":            {"workflow_job", formType, form, sign(form), 200, 1},
		"GitHub's vector": {"ping", jsonType, "Hello, World!", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17", 200, 0},
		"another event":   {"push", jsonType, "{}", sign("{}"), 200, 0},
		"no signature":    {"workflow_job", jsonType, good, "", 401, 0},
		"wrong signature": {"workflow_job", jsonType, "{", sign(good), 401, 0},
		"bad JSON":        {"workflow_job", jsonType, "{", sign("{"), 400, 0},
		"no job":          {"workflow_job", jsonType, "null", sign("null"), 400, 0},
		"no payload":      {"workflow_job", formType, good, sign(good), 400, 0},
		"oversized":       {"workflow_job", jsonType, huge, sign(huge), 413, 0},
	} {
		status, recorded := deliver(c.kind, c.contentType, c.body, c.signature, nil)
		assert.Equal(t, c.status, status, name)
		assert.Len(t, recorded, c.jobs, name)
	}
	status, _ := deliver("workflow_job", jsonType, good, sign(good), errors.New("down"))
	assert.Equal(t, http.StatusServiceUnavailable, status, "what is not stored is not acknowledged")
}

func TestActionAndStatusMayDisagree(t *testing.T) {
	for pair, want := range map[[2]string]github.JobState{
		{"queued", "queued"}: github.JobQueued, {"queued", "waiting"}: github.JobWaiting, {"waiting", "queued"}: github.JobWaiting,
		{"in_progress", "queued"}: github.JobRunning, {"in_progress", "completed"}: github.JobEnded, {"completed", "in_progress"}: github.JobEnded,
	} {
		job, err := parse(jsonType, []byte(event(pair[0], pair[1])))
		require.NoError(t, err)
		assert.Equal(t, github.Job{ID: 8589934593, RunID: 8589934500, State: want, Repository: "acme/app", Enterprise: "big", Labels: []string{"a"}}, job, pair)
	}
}

func FuzzReceiver(f *testing.F) {
	f.Add(event("queued", "queued"), jsonType)
	f.Add("payload="+url.QueryEscape(event("completed", "completed")), formType)
	f.Add(`{"action": "completed", "workflow_job": null}`, "")
	f.Fuzz(func(t *testing.T, body, contentType string) {
		status, recorded := deliver("workflow_job", contentType, body, sign(body+"x"), nil)
		require.Contains(t, []int{401, 413}, status)
		require.Empty(t, recorded)

		status, recorded = deliver("workflow_job", contentType, body, sign(body), nil)
		require.Contains(t, []int{200, 400, 413}, status)
		require.Equal(t, status == http.StatusOK, len(recorded) == 1)
		for _, job := range recorded {
			require.Positive(t, job.ID)
			require.Regexp(t, `^[a-z0-9_-]+/[a-z0-9_.-]+$`, job.Repository, "it goes into URLs")
		}
	})
}

// The entries are in the stored format, which later versions must go on reading.
func TestCompactionKeepsOnlyWhatCanMatter(t *testing.T) {
	now := time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC)
	entry := func(age time.Duration) string {
		return `{"repo": "acme/app", "labels": ["a"], "heard": "` + now.Add(-age).Format(time.RFC3339) + `"}`
	}
	data := map[string]string{"1.1": entry(0), "1.2": entry(0), "2.1": entry(25 * time.Hour), "3.2": entry(25 * time.Hour), "4.1": "damaged"}
	for i := range maxEndingsPerShard + 1 {
		data[fmt.Sprint(1000+i, ".3")] = entry(time.Duration(i) * time.Second)
	}
	assert.ElementsMatch(t, []string{"1.1", "2.1", "4.1", "1100.3"}, obsolete(data, now))
	assert.Equal(t, github.Job{ID: 1, State: github.JobRunning, Repository: "acme/app", Labels: []string{"a"}}, decode(data, shard{})[1].Job)
}
