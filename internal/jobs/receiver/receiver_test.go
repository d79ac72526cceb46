package receiver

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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/model/job"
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

func deliver(kind, contentType, body, signature string, storeErr error) (status int, recorded []job.Job) {
	request := httptest.NewRequest(http.MethodPost, "/any/path", strings.NewReader(body))
	request.Header = http.Header{"X-Github-Event": {kind}, "Content-Type": {contentType}, "X-Hub-Signature-256": {signature}}
	response := httptest.NewRecorder()
	New((&SigningSecret{Given: secret}).Current, func(_ context.Context, j job.Job) error {
		recorded = append(recorded, j)
		return storeErr
	}, func() {}).ServeHTTP(response, request)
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
	for pair, want := range map[[2]string]job.State{
		{"queued", "queued"}: job.Queued, {"queued", "waiting"}: job.Waiting, {"waiting", "queued"}: job.Waiting,
		{"in_progress", "queued"}: job.Running, {"in_progress", "completed"}: job.Ended, {"completed", "in_progress"}: job.Ended,
	} {
		j, err := parse(jsonType, []byte(event(pair[0], pair[1])))
		require.NoError(t, err)
		assert.Equal(t, job.Job{ID: 8589934593, RunID: 8589934500, State: want, Repository: "acme/app", Enterprise: "big", Labels: []string{"a"}}, j, pair)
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
		for _, j := range recorded {
			require.Positive(t, j.ID)
			require.Regexp(t, `^[a-z0-9_-]+/[a-z0-9_.-]+$`, j.Repository, "it goes into URLs")
		}
	})
}
