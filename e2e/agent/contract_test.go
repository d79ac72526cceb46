package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/network"
	"github.com/paddock/paddock/e2e/tools"
)

// installation is either agent, by its three commands. Each returns its exit code.
type installation interface {
	Configure(ctx context.Context, env Env) int
	Run(signal, kill context.Context, env Env) int
	Summerwind(signal, kill context.Context, env Env) int
}

type realInstallation struct {
	*Real
	home   string
	output *lockedBuffer
}

func (r realInstallation) Configure(ctx context.Context, env Env) int {
	return r.Real.Run(ctx, ctx, r.home, env, r.output, filepath.Join(r.home, "config.sh"))
}

func (r realInstallation) Run(signal, kill context.Context, env Env) int {
	return r.Real.Run(signal, kill, r.home, env, r.output, filepath.Join(r.home, "run.sh"))
}

func (r realInstallation) Summerwind(signal, kill context.Context, env Env) int {
	env["RUNNER_ASSETS_DIR"], env["RUNNER_HOME"] = r.home, r.home+"-runner"
	_ = os.Mkdir(env["RUNNER_HOME"], 0o755) // The script says if it is missing.
	return r.Real.Run(signal, kill, r.home, env, r.output, "/bin/bash", "-c", string(SummerwindEntrypoint))
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// trial is one case for one agent, with a GitHub of its own.
type trial struct {
	*testing.T
	agent     installation
	github    *githubsim.Server
	transport http.RoundTripper
	output    *lockedBuffer
	exits     []int
	sigterm   context.CancelFunc
	exited    chan int
}

const runnerName = "one"

func newTrial(t *testing.T, isReal bool) *trial {
	t.Helper()
	hosts := network.New()
	t.Cleanup(hosts.Close)
	tr := &trial{T: t, github: githubsim.New(), transport: hosts.Transport(), output: &lockedBuffer{}}
	_, err := hosts.AddSecure("github.test", tr.github)
	require.NoError(t, err)
	tr.github.Configure(func(s *githubsim.Settings) { s.Groups = []githubsim.Group{{Scope: "acme", Name: "Release"}} })
	tr.github.Spare(tools.AgentVersion)
	if tr.agent = (&Simulated{Transport: tr.transport, Version: tools.AgentVersion, Output: tr.output}); isReal {
		programs, err := NewReal(t.Context(), t.TempDir(), hosts.ProxyURL())
		require.NoError(t, err)
		home, err := programs.TempDir()
		require.NoError(t, err)
		require.NoError(t, programs.Install(home))
		tr.agent = realInstallation{programs, home, tr.output}
	}
	return tr
}

// configure takes options of config.sh as names and values in turn. A name with an underscore is a whole variable's.
func (tr *trial) configure(options ...string) {
	env := Env{}
	options = append([]string{
		"URL", "http://github.test/acme", "TOKEN", tr.github.RegistrationToken("acme"), "NAME", runnerName, "UNATTENDED", "true", "EPHEMERAL", "true",
	}, options...)
	for i := 0; i < len(options); i += 2 {
		if strings.Contains(options[i], "_") {
			env[options[i]] = options[i+1]
		} else {
			env["ACTIONS_RUNNER_INPUT_"+options[i]] = options[i+1]
		}
	}
	tr.exits = append(tr.exits, tr.agent.Configure(tr.Context(), env))
}

func (tr *trial) start(command func(signal, kill context.Context, env Env) int, env Env) {
	signal, sigterm := context.WithCancel(tr.Context())
	tr.sigterm, tr.exited = sigterm, make(chan int, 1)
	go func() { tr.exited <- command(signal, tr.Context(), env) }()
}

func (tr *trial) run(env Env) {
	all := Env{"RUNNER_MANUALLY_TRAP_SIG": "1", "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE": "1"}
	maps.Copy(all, env)
	tr.start(tr.agent.Run, all)
}

func (tr *trial) runSummerwind() {
	tr.start(tr.agent.Summerwind, Env{
		"GITHUB_URL": "http://github.test/", "RUNNER_ORG": "acme", "RUNNER_NAME": runnerName, "RUNNER_TOKEN": tr.github.RegistrationToken("acme"),
		"RUNNER_EPHEMERAL": "true", "RUNNER_WORKDIR": "_work", "RUNNER_GRACEFUL_STOP_TIMEOUT": "0",
	})
}

func (tr *trial) until(what string, holds func() bool) {
	tr.Helper()
	require.Eventually(tr, holds, 2*time.Minute, 20*time.Millisecond, "%s\n%s", what, tr.output)
}

func (tr *trial) untilListening() {
	tr.until("it listens", func() bool { return strings.Contains(tr.output.String(), "Listening for Jobs") })
}

func (tr *trial) queue(duration time.Duration) int64 {
	return tr.github.Queue(githubsim.Job{Repository: "acme/app", Duration: duration})
}

func (tr *trial) hold() int64 {
	id := tr.queue(githubsim.Held)
	tr.until("the job runs", func() bool { return tr.github.Job(id).Worked })
	return id
}

func (tr *trial) jitConfig() string {
	answer, err := call[struct {
		Config string `json:"encoded_jit_config"`
	}](tr.Context(), caller{withUserAgent{tr.transport}, "Bearer " + tr.github.AddToken("acme")}, http.MethodPost,
		"http://github.test/api/v3/orgs/acme/actions/runners/generate-jitconfig", json.RawMessage(`{"name": "one", "runner_group_id": 1, "labels": ["jit"]}`))
	require.NoError(tr, err)
	return answer.Config
}

type withUserAgent struct{ http.RoundTripper }

func (w withUserAgent) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("User-Agent", "test")
	return w.RoundTripper.RoundTrip(r)
}

// outcome is all that an operator could see once the agent has ended: exit codes, the registration and the jobs.
func (tr *trial) outcome() string {
	if tr.exited != nil {
		tr.until("it exits", func() bool { return len(tr.exited) > 0 })
		tr.exits = append(tr.exits, <-tr.exited)
	}
	parts := []string{fmt.Sprint("exits ", tr.exits)}
	for _, runner := range tr.github.Runners("") {
		words := map[bool]string{true: "one-job", false: "persistent"}[runner.Ephemeral] + map[bool]string{true: " online", false: " offline"}[runner.Online]
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(
			words, " ", runner.Group, " ", strings.Join(runner.Labels[min(3, len(runner.Labels)):], ","), map[bool]string{true: " no-updates"}[runner.UpdatesDisabled])), " "))
	}
	for _, job := range tr.github.Jobs("") {
		parts = append(parts, strings.TrimSpace("job "+job.Conclusion+map[bool]string{true: " killed"}[job.Killed]))
	}
	return strings.Join(parts, "; ")
}

type contractCase struct {
	play func(*trial)
	// want is the outcome, and says a part of the output.
	want, says string
}

func configured(options ...string) func(*trial) {
	return func(tr *trial) { tr.configure(options...) }
}

// running registers a one-job runner and starts it.
func running(then func(*trial)) func(*trial) {
	return func(tr *trial) {
		tr.configure()
		tr.run(nil)
		then(tr)
	}
}

const userAgent = "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT"

func registrationCases() map[string]contractCase {
	return map[string]contractCase{
		"labels, a group in another case, and no updates": {
			configured("LABELS", "a,b", "RUNNERGROUP", "release", "DISABLEUPDATE", "true"), "exits [0]; one-job offline Release a,b no-updates", "Settings Saved",
		},
		"a switch that is 1":       {configured("EPHEMERAL", "1"), "exits [0]; persistent offline", "Settings Saved"},
		"a bad token":              {configured("TOKEN", "wrong"), "exits [1]", "NotFound from 'POST http://github.test/api/v3/actions/runner-registration'"},
		"an unknown group":         {configured("RUNNERGROUP", "nope"), "exits [1]", `Could not find any self-hosted runner group named "nope".`},
		"an untrusted certificate": {configured("URL", "https://github.test/acme"), "exits [1]", "The SSL connection could not be established"},
		"an address with a port":   {configured("URL", "http://github.test:8080/acme"), "exits [1]", "not properly configured in GHES"},
		"a good user agent":        {configured(userAgent, "paddock/v0.1.0-rc.1+abc"), "exits [0]; one-job offline", "Settings Saved"},
		"a user agent of one part": {configured(userAgent, "paddock"), "exits [134]", "Unhandled exception"},
		"a user agent in brackets": {configured(userAgent, "paddock/(devel)"), "exits [134]", "Unhandled exception"},
		"a name that is taken": {func(tr *trial) {
			tr.github.AddRunner(githubsim.Runner{Scope: "acme", Name: runnerName})
			tr.configure()
		}, "exits [1]; persistent offline", "A runner exists with the same name"},
		"a name that is replaced": {func(tr *trial) {
			tr.github.AddRunner(githubsim.Runner{Scope: "acme", Name: runnerName})
			tr.configure("REPLACE", "true")
		}, "exits [0]; one-job offline", "Settings Saved"},
	}
}

func startCases() map[string]contractCase {
	return map[string]contractCase{
		"not configured":         {func(tr *trial) { tr.run(nil) }, "exits [0]", "Not configured"},
		"a malformed JIT config": {func(tr *trial) { tr.run(Env{"ACTIONS_RUNNER_INPUT_JITCONFIG": "!"}) }, "exits [0]", "terminated error"},
		"a bad user agent at the start": {func(tr *trial) {
			tr.configure()
			tr.run(Env{userAgent: "paddock"})
		}, "exits [0 0]; one-job offline", "Unhandled exception"},
		"removed before the start": {func(tr *trial) {
			tr.configure()
			tr.github.Remove(runnerName)
			tr.run(nil)
		}, "exits [0 0]", "registration has been deleted"},
		"a refused version": {func(tr *trial) {
			tr.github.Configure(func(s *githubsim.Settings) { s.OldestVersion = "2.999.0" })
			tr.queue(0)
			running(func(*trial) {})(tr)
		}, "exits [0 0]; one-job offline; job", "is deprecated and cannot receive messages"},
	}
}

func jobCases() map[string]contractCase {
	return map[string]contractCase{
		"one job": {running(func(tr *trial) { tr.queue(0); tr.queue(0) }), "exits [0 0]; job success; job", "completed with result: Succeeded"},
		"a JIT config": {func(tr *trial) {
			tr.run(Env{"ACTIONS_RUNNER_INPUT_JITCONFIG": tr.jitConfig()})
			tr.github.Finish(tr.hold())
		}, "exits [0]; job success", "Running job: build"},
		"job after job": {func(tr *trial) {
			tr.configure("EPHEMERAL", "false")
			tr.run(nil)
			tr.queue(0)
			tr.github.Finish(tr.hold())
			tr.sigterm()
		}, "exits [0 143]; persistent offline; job success; job success", "Running job: build"},
		"a job without the required container": {func(tr *trial) {
			tr.configure()
			tr.run(Env{"ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "true"})
			tr.queue(githubsim.Held)
		}, "exits [0 0]; job failure", "completed with result: Failed"},
		"a cancellation":     {running(func(tr *trial) { tr.github.Cancel(tr.hold()) }), "exits [0 0]; job cancelled", "completed with result: Canceled"},
		"removed while idle": {running(func(tr *trial) { tr.untilListening(); tr.github.Remove(runnerName) }), "exits [0 0]", "Runner not found"},
		"removed while busy": {running(func(tr *trial) { tr.hold(); tr.github.Remove(runnerName) }), "exits [0 0]; job cancelled killed", "result: Canceled"},
		"SIGTERM while idle": {running(func(tr *trial) { tr.untilListening(); tr.sigterm() }), "exits [0 143]; one-job offline", "Exiting runner"},
		"SIGTERM while busy": {running(func(tr *trial) { tr.hold(); tr.sigterm() }), "exits [0 143]; job failure killed", "Exiting runner"},

		"Summerwind: one job": {func(tr *trial) { tr.runSummerwind(); tr.queue(0) }, "exits [0]; job success", "Runner init exited"},
		"Summerwind: SIGTERM while idle": {func(tr *trial) {
			tr.runSummerwind()
			tr.untilListening()
			tr.sigterm()
		}, "exits [0]; one-job offline", "Runner init exited"},
		"Summerwind: a refused version": {func(tr *trial) {
			tr.github.Configure(func(s *githubsim.Settings) { s.OldestVersion = "2.999.0" })
			tr.runSummerwind()
		}, "exits [0]; one-job offline", "is deprecated and cannot receive messages"},
	}
}

// Each case has one expectation, which both agents must meet. So the simulated one cannot drift from the real one.
func TestTheSimulatedAgentBehavesAsTheRealOne(t *testing.T) {
	for _, cases := range []map[string]contractCase{registrationCases(), startCases(), jobCases()} {
		for name, c := range cases {
			for agent, isReal := range map[string]bool{"real": true, "simulated": false} {
				t.Run(name+"/"+agent, func(t *testing.T) {
					t.Parallel()
					tr := newTrial(t, isReal)
					c.play(tr)
					assert.Equal(t, c.want, tr.outcome(), tr.output.String())
					assert.Contains(t, tr.output.String(), c.says)
				})
			}
		}
	}
}
