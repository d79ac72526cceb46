// Package agent stands in for GitHub's runner agent. It knows only what its environment tells it, and talks to the simulator.
package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/paddock/paddock/e2e/githubsim"
)

// Env is a container's environment.
type Env map[string]string

// Agent reaches GitHub with one HTTP client.
type Agent struct {
	Client *http.Client
}

// Runner is the outcome of registration, which config.sh keeps in files.
type Runner struct {
	Server string
	githubsim.Identity
}

// RegisterSummerwind does what the Summerwind image's entrypoint does with its variables.
func (a Agent) RegisterSummerwind(ctx context.Context, env Env) (Runner, error) {
	scope, group := env["RUNNER_ORG"], env["RUNNER_GROUP"]
	if scope == "" {
		scope = env["RUNNER_REPO"]
	}
	if scope == "" {
		scope = "enterprises/" + env["RUNNER_ENTERPRISE"]
	}
	if env["RUNNER_REPO"] != "" {
		group = ""
	}
	return a.register(ctx, env["GITHUB_URL"]+scope, env["RUNNER_LABELS"], githubsim.Registration{
		Token: env["RUNNER_TOKEN"], Name: env["RUNNER_NAME"], Group: group, Ephemeral: env["RUNNER_EPHEMERAL"] == "true",
	})
}

// Configure does what config.sh does when it has no arguments.
func (a Agent) Configure(ctx context.Context, env Env) (Runner, error) {
	input := func(name string) string { return env["ACTIONS_RUNNER_INPUT_"+name] }
	if input("UNATTENDED") != "true" {
		return Runner{}, errors.New("config.sh would prompt, and there is no terminal")
	}
	return a.register(ctx, input("URL"), input("LABELS"), githubsim.Registration{
		Token: input("TOKEN"), Name: input("NAME"), Group: input("RUNNERGROUP"), Ephemeral: input("EPHEMERAL") == "true",
	})
}

func (a Agent) register(ctx context.Context, address, labels string, registration githubsim.Registration) (runner Runner, err error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return runner, err
	}
	registration.Scope, runner.Server = strings.Trim(parsed.Path, "/"), parsed.Scheme+"://"+parsed.Host
	registration.Labels = strings.FieldsFunc(labels, func(r rune) bool { return r == ',' })
	body, err := post(ctx, a.Client, runner.Server+"/_agent/register", registration)
	if err != nil {
		return runner, err
	}
	defer body.Close()
	return runner, json.NewDecoder(body).Decode(&runner.Identity)
}

// Listen takes jobs until the registration is removed. Ending ctx is a signal to the listener: a running job dies at once.
func (a Agent) Listen(ctx context.Context, runner Runner, steps func(context.Context) error) error {
	stream, err := post(ctx, a.Client, runner.Server+"/_agent/listen", runner.Identity)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var message githubsim.Message
		if err := decoder.Decode(&message); err != nil || message.Removed {
			return err
		}
		report := githubsim.Report{Identity: runner.Identity}
		if err := steps(ctx); err != nil {
			report.Error = err.Error()
		}
		answer, err := post(ctx, a.Client, runner.Server+"/_agent/report", report)
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, answer)
		answer.Close()
	}
}

func post[T any](ctx context.Context, client *http.Client, address string, value T) (io.ReadCloser, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s", response.Status, text)
	}
	return response.Body, nil
}
