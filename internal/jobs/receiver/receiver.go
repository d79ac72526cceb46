// Package receiver is the endpoint for GitHub's workflow_job events, which anyone may call.
package receiver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"golang.org/x/sync/semaphore"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/job"
)

// GitHub waits ten seconds for an answer.
const recordTimeout = 9 * time.Second

// Receiver is the endpoint for GitHub's webhook deliveries.
type Receiver struct {
	secret func() []byte
	record func(context.Context, job.Job) error
	heard  func()
	room   *semaphore.Weighted
}

// New takes the source of the secret that signs deliveries. Without one all are refused, or anyone could scale the
// runners. record must have stored a job durably when it returns, and heard is called for each signed delivery.
func New(secret func() []byte, record func(context.Context, job.Job) error, heard func()) Receiver {
	return Receiver{secret, record, heard, semaphore.NewWeighted(largeBodies)}
}

// ServeHTTP serves every path, as actions-runner-controller does.
func (r Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, "ok\n") // For load balancers.
		return
	}
	status, message := r.receive(w, request)
	metrics.Deliveries.WithLabelValues(strconv.Itoa(status)).Inc()
	http.Error(w, message, status)
}

// signedBody returns the body, or the status and the message with which to refuse it.
func (r Receiver) signedBody(request *http.Request) (body []byte, status int, message string) {
	const unsigned = "the signature is missing or wrong; give the hook the secret that Paddock has"
	secret, signature := r.secret(), request.Header.Get(gogithub.SHA256SignatureHeader)
	if len(secret) == 0 {
		return nil, http.StatusServiceUnavailable,
			"the receiver has no secret yet, so it refuses every delivery; the operator's log says where to put one"
	}
	if !strings.HasPrefix(signature, "sha256=") {
		return nil, http.StatusUnauthorized, unsigned
	}
	body, free, err := readBody(request, r.room)
	defer free()
	switch {
	case errors.Is(err, errTooLarge):
		return nil, http.StatusRequestEntityTooLarge,
			fmt.Sprintf("the body is over %d bytes; subscribe the hook to workflow jobs only", MaxBody)
	case errors.Is(err, errNoRoom):
		return nil, http.StatusServiceUnavailable, err.Error() + "; deliver this one again"
	case err != nil:
		return nil, http.StatusBadRequest, "the body could not be read"
	case gogithub.ValidateSignature(signature, body, secret) != nil:
		return nil, http.StatusUnauthorized, unsigned
	default:
		return body, http.StatusOK, ""
	}
}

func (r Receiver) receive(w http.ResponseWriter, request *http.Request) (status int, message string) {
	body, status, message := r.signedBody(request)
	if status != http.StatusOK {
		w.Header().Set("Connection", "close")
		return status, message
	}
	trust(request)
	r.heard()
	switch gogithub.WebHookType(request) {
	case "workflow_job":
	case "ping":
		return http.StatusOK, "pong"
	default:
		return http.StatusOK, "ignored: only workflow_job events are used"
	}
	j, err := parse(request.Header.Get("Content-Type"), body)
	if err != nil {
		return http.StatusBadRequest, err.Error()
	}
	// GitHub never sends a delivery again, so it is stored even if GitHub has stopped waiting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), recordTimeout)
	defer cancel()
	if err := r.record(ctx, j); err != nil {
		ctrl.Log.WithName("receiver").Error(err, "A delivery could not be stored", "job", j.ID)
		return http.StatusServiceUnavailable, "the delivery could not be stored"
	}
	return http.StatusOK, "ok"
}

func parse(contentType string, body []byte) (job.Job, error) {
	if mediaType, _, _ := mime.ParseMediaType(contentType); mediaType == "application/x-www-form-urlencoded" {
		form, err := url.ParseQuery(string(body))
		if err != nil || !form.Has("payload") {
			return job.Job{},
				errors.New("a form body needs the field payload; for JSON, send Content-Type: application/json")
		}
		body = []byte(form.Get("payload"))
	}
	var event struct {
		gogithub.WorkflowJobEvent
		Enterprise *gogithub.Enterprise `json:"enterprise"`
	}
	if err := json.Unmarshal(body, &event); err != nil {
		return job.Job{}, fmt.Errorf("the body is not a workflow_job event in JSON: %w", err)
	}
	wire, repository := event.GetWorkflowJob(), event.GetRepo().GetFullName()
	if wire.GetID() <= 0 || !v1alpha1.NewScope(v1alpha1.ScopeRepository, repository).IsValid() {
		return job.Job{}, errors.New("the event needs workflow_job.id and repository.full_name")
	}
	// Action and status can disagree.
	// The later of the two holds, except that "queued" is also sent for a job that awaits approval.
	if action := event.GetAction(); action == "completed" || action == "waiting" ||
		action == "in_progress" && wire.GetStatus() != "completed" {
		wire.Status = &action
	}
	j := github.NewJob(repository, wire)
	j.Enterprise, j.Personal = strings.ToLower(event.Enterprise.GetSlug()),
		event.GetRepo().GetOwner().GetType() == "User"
	return j, nil
}
