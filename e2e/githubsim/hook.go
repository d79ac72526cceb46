package githubsim

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// Hook is a webhook for workflow_job events. A failed delivery is never tried again.
type Hook struct {
	URL, Secret string
	// Transport, if set, carries the deliveries.
	Transport http.RoundTripper
	// Schedule, if set, gives the delay of each copy of a delivery: none to lose it, two to duplicate it.
	// It is called with the server's lock held.
	Schedule func(action string) []time.Duration
}

// SetHook replaces the hook.
func (s *Server) SetHook(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = &hook
}

// Event is the body of a delivery.
func Event(action string, job Job, enterprise string) []byte {
	owner, name, _ := strings.Cut(job.Repository, "/")
	event := map[string]any{
		"action": action, "workflow_job": job.restJSON(), "sender": map[string]string{"login": owner},
		"repository": map[string]any{
			"full_name": job.Repository, "name": name,
			"owner": map[string]string{"login": owner, "type": "Organization"},
		},
	}
	if enterprise != "" {
		event["enterprise"] = map[string]string{"slug": enterprise}
	}
	body, _ := json.Marshal(event)
	return body
}

// Send makes one signed delivery, and returns the status of the answer, or zero if there was none.
func (h Hook) Send(event string, body []byte) int {
	request, err := http.NewRequest(http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return 0
	}
	mac := hmac.New(sha256.New, []byte(h.Secret))
	mac.Write(body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Github-Event", event)
	request.Header.Set("X-Github-Delivery", rand.Text())
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	request.Close = true
	response, err := (&http.Client{Transport: h.Transport, Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func (s *Server) deliver(action string, job *Job) {
	if s.hook == nil {
		return
	}
	hook, body, delays := *s.hook, Event(action, *job, s.settings.Enterprise), []time.Duration{0}
	if hook.Schedule != nil {
		delays = hook.Schedule(action)
	}
	for _, delay := range delays {
		time.AfterFunc(delay, func() { hook.Send("workflow_job", body) })
	}
}
