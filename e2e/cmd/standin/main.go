// Command standin plays, by the name that it is called with, the programs inside
// the runner images and the Docker image. It follows their documented contracts.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/e2e/agent"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	code := run(ctx, filepath.Base(os.Args[0]))
	stop()
	os.Exit(code)
}

func run(ctx context.Context, program string) (exitCode int) {
	env := agent.Env{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	s := standIn{Agent: agent.Agent{Client: http.DefaultClient}, env: env}
	var err error
	switch program {
	case "entrypoint.sh":
		log.Println("exiting with 0:", s.summerwind(ctx))
	case "config.sh":
		err = s.configure(ctx)
	case "run.sh":
		return s.official(ctx)
	case "dockerd":
		err = serveDocker(ctx, hostFlag(os.Args))
	case "docker":
		err = askDocker(hostFlag(os.Args))
	default:
		<-ctx.Done()
	}
	if err != nil {
		log.Println(err)
		return 1
	}
	return 0
}

type standIn struct {
	agent.Agent
	env agent.Env
}

func (s standIn) summerwind(ctx context.Context) error {
	if info, err := os.Stat("/runner"); err != nil || !info.IsDir() {
		return errors.New("/runner must be a directory")
	}
	// The real image would register first and wait for Docker later. Failing here shows the order of the containers.
	if err := s.checkDocker(); err != nil {
		return err
	}
	runner, err := s.RegisterSummerwind(ctx, s.env)
	if err != nil {
		return err
	}
	return s.Listen(ctx, runner, s.steps(s.env["RUNNER_WORKDIR"]))
}

// settings is the content of .runner.
type settings struct {
	Server, Work string
}

func (s standIn) configure(ctx context.Context) error {
	if os.Getuid() == 0 {
		return errors.New("must not run as root")
	}
	if err := s.checkDocker(); err != nil {
		return err
	}
	runner, err := s.Configure(ctx, s.env)
	if err != nil {
		return err
	}
	return errors.Join(
		writeJSON(".runner", settings{runner.Server, s.env["ACTIONS_RUNNER_INPUT_WORK"]}),
		writeJSON(".credentials", runner.ID), writeJSON(".credentials_rsaparams", runner.Key))
}

func (s standIn) official(ctx context.Context) (exitCode int) {
	if s.env["STANDIN_OUTDATED"] != "" && s.env["ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"] == "1" {
		return 7
	}
	var (
		stored settings
		runner agent.Runner
	)
	err := errors.Join(readJSON(".runner", &stored), readJSON(".credentials", &runner.ID), readJSON(".credentials_rsaparams", &runner.Key))
	if runner.Server = stored.Server; err == nil {
		err = s.Listen(ctx, runner, s.steps(stored.Work))
	}
	if ctx.Err() != nil {
		return 143
	}
	log.Println("exiting with 0:", err)
	return 0
}

const home = "/home/runner"

func writeJSON[T any](name string, value T) error {
	data, err := json.Marshal(value)
	return errors.Join(err, os.WriteFile(filepath.Join(home, name), data, 0o600))
}

func readJSON[T any](name string, into *T) error {
	data, err := os.ReadFile(filepath.Join(home, name))
	if err != nil {
		return fmt.Errorf("not configured: %w", err)
	}
	return json.Unmarshal(data, into)
}
