package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/e2e/agent"
)

// steps writes to the work folder, says whether it can find the registration token, and in kubernetes mode calls the hooks.
func (s standIn) steps(work string) func(context.Context) error {
	return func(ctx context.Context) error {
		log.Printf("job runs as uid %d; token within reach: %t", os.Getuid(), canFindToken())
		tool := filepath.Join(work, "_tool")
		if err := errors.Join(os.MkdirAll(tool, 0o755), os.WriteFile(filepath.Join(tool, "file"), nil, 0o600), s.checkDocker()); err != nil {
			return err
		}
		if s.env["ACTIONS_RUNNER_CONTAINER_HOOKS"] == "" {
			return nil
		}
		return s.prepareJob(ctx)
	}
}

func (s standIn) prepareJob(ctx context.Context) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	hooks := agent.Hooks{Env: s.env, Image: "standin.test/pause:1"}
	if hooks.Cluster, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if path := s.env["ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"]; path != "" {
		text, err := os.ReadFile(path)
		if err = errors.Join(err, yaml.UnmarshalStrict(text, &hooks.Template)); err != nil {
			return err
		}
	}
	return hooks.PrepareJob(ctx)
}

// The shape of the simulator's registration tokens.
var token = regexp.MustCompile(`A[A-Z2-7]{26}XY`)

// canFindToken reads every process's environment and command line, and every file but the programs.
func canFindToken() bool {
	environments, _ := filepath.Glob("/proc/*/environ")
	commands, _ := filepath.Glob("/proc/*/cmdline")
	paths := append(environments, commands...)
	_ = filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{"/proc", "/sys", "/dev", "/bin"}, path) {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return slices.ContainsFunc(paths, func(path string) bool {
		data, _ := os.ReadFile(path)
		return token.Match(data)
	})
}
