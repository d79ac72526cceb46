package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/paddock/paddock/e2e/githubsim"
)

const exitOutdated = 7

// Run is run.sh as a container's first process.
// It gets SIGTERM when signal ends and SIGKILL when kill does, and returns the exit code.
func (a *Simulated) Run(signal, kill context.Context, env Env) int {
	if env["RUNNER_MANUALLY_TRAP_SIG"] == "" {
		signal = kill
	}
	err := a.listen(signal, kill, env)
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case kill.Err() != nil:
		return 137
	case signal.Err() != nil:
		return exitTerminated
	case refused != nil && refused.Kind == githubsim.ErrorVersionTooOld &&
		env["ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"] == "1" &&
		version.MustParseGeneric(a.Version).AtLeast(version.MajorMinor(2, 333)):
		return exitOutdated
	default:
		return 0 // The script hides every other failure.
	}
}

// listen is the listener's process.
func (a *Simulated) listen(signal, kill context.Context, env Env) error {
	if a.aborts(env) {
		return errors.New("aborted")
	}
	err := a.openSession(signal, kill, env)
	if err != nil && signal.Err() == nil {
		a.say("An error occurred: %v", err)
		a.say("Runner listener exit with terminated error, stop the service, no retry needed.")
	}
	a.say("Exiting runner...")
	return err
}

func (a *Simulated) openSession(signal, kill context.Context, env Env) (err error) {
	if config := env.input("JITCONFIG"); config != "" {
		if a.settings, err = readJITConfig(config); err != nil {
			return err
		}
	}
	if a.settings == nil {
		//nolint:revive,staticcheck // It is the agent's text.
		return errors.New("Not configured. Run config.(sh/cmd) to configure the runner.")
	}
	c, err := a.authenticate(signal)
	if err != nil {
		//nolint:revive,staticcheck // As above.
		return errors.New("The runner registration has been deleted from the server, please re-configure.")
	}
	type agent struct{ Version string }
	if _, err := call[none](signal, c, http.MethodPost, a.settings.brokerURL+"session",
		struct{ Agent agent }{agent{a.Version}}); err != nil {
		return err
	}
	//nolint:errcheck // The agent ends either way.
	defer call[none](kill, c, http.MethodDelete, a.settings.brokerURL+"session", none{})
	a.say("Current runner version: '%s'", a.Version)
	a.announce("Listening for Jobs")
	return (&session{a, c, env}).takeJobs(signal, kill)
}

func (a *Simulated) authenticate(ctx context.Context) (caller, error) {
	c := caller{transport: a.Transport}
	assertion, _ := jwt.NewWithClaims(jwt.SigningMethodNone,
		jwt.RegisteredClaims{Subject: a.settings.clientID}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	answer, err := send[struct {
		Token string `json:"access_token"`
	}](ctx, c, http.MethodPost, a.settings.oauthURL, "application/x-www-form-urlencoded",
		[]byte(url.Values{"client_assertion": {assertion}}.Encode()))
	c.authorization = "Bearer " + answer.Token
	return c, err
}

func (a *Simulated) announce(text string) {
	a.say("%sZ: %s", time.Now().UTC().Format(time.DateTime), text)
}

// session is a listener that is online.
type session struct {
	*Simulated
	caller caller
	env    Env
}

func (s *session) takeJobs(signal, kill context.Context) error {
	for {
		message, err := s.poll(signal, "Online")
		if err != nil {
			return err
		}
		var offer struct {
			ID         string `json:"runner_request_id"`
			RunService string `json:"run_service_url"`
		}
		if err := json.Unmarshal([]byte(message.Body), &offer); err != nil {
			return err
		}
		job, err := call[githubsim.JobMessage](kill, s.caller, http.MethodPost, offer.RunService+"acquirejob",
			struct{ JobMessageID string }{offer.ID})
		if err != nil {
			continue
		}
		if err := s.runJob(signal, kill, job, offer.RunService); err != nil || s.settings.ephemeral {
			return err
		}
	}
}

// poll waits for a message.
func (s *session) poll(ctx context.Context, status string) (message githubsim.Message, err error) {
	for message.Type == "" && err == nil {
		message, err = call[githubsim.Message](ctx, s.caller, http.MethodGet,
			s.settings.brokerURL+"message?status="+status, none{})
	}
	return message, err
}
