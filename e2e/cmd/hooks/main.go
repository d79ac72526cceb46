// Command hooks takes the place of Node and of the container hooks in the real node's images.
// The agent calls it with the hooks' path, and the file there holds only the version to stand in for.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/e2e/hooks"
)

// request is what the agent writes to standard input.
type request struct {
	Command, ResponseFile string
	State                 struct{ JobPod string }
	Args                  struct {
		hooks.Container
		Job      hooks.Container `json:"container"`
		Services []hooks.Container
	}
}

type program struct {
	*hooks.Hooks
	config *rest.Config
	// work is the runner's work directory.
	work string
}

func main() {
	log.SetFlags(0)
	var r request
	p, err := load(os.Args[1])
	if err = errors.Join(err, json.NewDecoder(os.Stdin).Decode(&r)); err == nil {
		err = p.handle(context.Background(), r)
	}
	if err != nil {
		log.Fatal("::error::", err)
	}
}

func load(script string) (p program, err error) {
	p = program{Hooks: &hooks.Hooks{Env: map[string]string{}}, work: filepath.Dir(os.Getenv("RUNNER_WORKSPACE"))}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		p.Env[name] = value
	}
	version, versionErr := os.ReadFile(script)
	namespace, namespaceErr := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	p.Version, p.Namespace = hooks.Version(version), string(namespace)
	p.Template, err = os.ReadFile(cmp.Or(p.Env["ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"], os.DevNull))
	if err = errors.Join(err, versionErr, namespaceErr); err != nil {
		return p, err
	}
	if p.config, err = rest.InClusterConfig(); err != nil {
		return p, err
	}
	p.config.QPS = -1
	p.Cluster, err = kubernetes.NewForConfig(p.config)
	return p, err
}

func (p program) handle(ctx context.Context, r request) error {
	switch r.Command {
	case "prepare_job":
		return p.prepareJob(ctx, r)
	case "run_script_step":
		return p.runIn(ctx, r.State.JobPod, r.Args.Container)
	case "run_container_step":
		return p.runContainerStep(ctx, r.Args.Container)
	case "cleanup_job":
		return p.CleanupJob(ctx)
	default:
		return fmt.Errorf("unknown command %s", r.Command)
	}
}

func (p program) prepareJob(ctx context.Context, r request) error {
	if p.Version == hooks.SharedVolume {
		// These hooks take the work directory's parent for the agent's folder.
		if output, err := exec.CommandContext(ctx, "cp", "-R", filepath.Join(p.work, "..", "externals"),
			p.work).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	pod, err := p.PrepareJob(ctx, r.Args.Job, r.Args.Services)
	if err != nil {
		return err
	}
	return os.WriteFile(r.ResponseFile,
		fmt.Appendf(nil, `{"state": {"jobPod": %q}, "context": {}, "isAlpine": false}`, pod), 0o600)
}

func (p program) runContainerStep(ctx context.Context, step hooks.Container) error {
	pod, err := p.StartContainerStep(ctx, step)
	switch {
	case err != nil:
		return err
	case p.Version == hooks.SharedVolume:
		return p.awaitSuccess(ctx, pod)
	default:
		step.WorkingDirectory = "/__w"
		return errors.Join(p.runIn(ctx, pod, step), p.DeletePod(ctx, pod))
	}
}
