// Package agent runs GitHub's runner agent for tests: the real one as processes of this machine, and a simulated one
// for scenarios with many runners. Both speak the same protocol, and a contract test fails where they differ.
package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/paddock/paddock/e2e/hooks"
)

// Env is a container's environment.
type Env map[string]string

// input is an option of config.sh or run.sh, given as a variable.
func (e Env) input(name string) string { return e["ACTIONS_RUNNER_INPUT_"+name] }

func isTrue(value string) bool { return strings.EqualFold(value, "true") }

// Simulated is one installation of the simulated agent. It runs no script: of a job it does
// only what others can see, which is calling the container hooks and waiting in the last step.
type Simulated struct {
	Transport http.RoundTripper
	Version   string
	// Output is the container's log.
	Output io.Writer
	// Hooks gives the container hooks that the environment names.
	Hooks func(Env) (*hooks.Hooks, error)
	// IsMarkedRegistered stands for a file .runner that the agent has not written.
	IsMarkedRegistered bool

	settings *settings
}

// settings are what config.sh leaves in the installation's files.
type settings struct {
	name, clientID      string
	oauthURL, brokerURL string
	ephemeral           bool
}

const (
	exitAborted    = 134
	exitTerminated = 143
)

var productToken = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+/[\\w!#$%&'*+.^`|~-]+$")

// aborts reports whether the agent dies before it does anything.
func (a *Simulated) aborts(env Env) bool {
	value := env["GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT"]
	if value == "" || productToken.MatchString(value) {
		return false
	}
	a.say("Unhandled exception. The extra user agent is not name/version.")
	return true
}

func (a *Simulated) say(format string, args ...any) { fmt.Fprintf(a.Output, format+"\n", args...) }

// refusal is an answer other than a success.
type refusal struct {
	status  int
	Kind    string `json:"errorKind"`
	Message string `json:"errorMessage"`
}

func (r *refusal) Error() string {
	if r.Message != "" {
		return r.Message
	}
	return fmt.Sprintf("Response status code does not indicate success: %d (%s).", r.status, http.StatusText(r.status))
}

// caller makes requests with one value of the Authorization header.
type caller struct {
	transport     http.RoundTripper
	authorization string
}

// none is the body of a request or an answer that has none, or none that matters.
type none struct{}

func call[Answer, Body any](
	ctx context.Context, c caller, method, address string, body Body,
) (answer Answer, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return send[Answer](ctx, c, method, address, "application/json", data)
}

func send[Answer any](
	ctx context.Context, c caller, method, address, contentType string, body []byte,
) (answer Answer, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", c.authorization)
	request.Header.Set("Content-Type", contentType)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		refused := &refusal{status: response.StatusCode}
		_ = json.Unmarshal(data, refused)
		return answer, refused
	}
	if err != nil || len(data) == 0 {
		return answer, err
	}
	return answer, json.Unmarshal(data, &answer)
}
