package release

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/e2e/tools"
)

// commandNames are the program's subcommands and flags, each as it is typed, such as "paddock status --watch".
func commandNames(ctx context.Context, source string) ([]string, error) {
	dir, err := os.MkdirTemp("", "paddock-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "paddock")
	if err := Build(ctx, source, program); err != nil {
		return nil, err
	}
	return namesUnder(ctx, program, nil)
}

func namesUnder(ctx context.Context, program string, command []string) ([]string, error) {
	typed := strings.Join(slices.Concat([]string{"paddock"}, command), " ")
	flags, err := completions(ctx, program, command, "-")
	if err != nil {
		return nil, err
	}
	names := []string{typed}
	for _, flag := range flags {
		names = append(names, typed+" "+flag)
	}
	subcommands, err := completions(ctx, program, command, "")
	if err != nil {
		return nil, err
	}
	for _, subcommand := range subcommands {
		if subcommand == "help" || strings.HasPrefix(subcommand, "-") {
			continue // Help completes to the other commands again, and a required flag is offered unasked.
		}
		inner, err := namesUnder(ctx, program, slices.Concat(command, []string{subcommand}))
		if err != nil {
			return nil, err
		}
		names = append(names, inner...)
	}
	return names, nil
}

// completions asks as a shell does, which works alike for every version, and reads no help text.
func completions(ctx context.Context, program string, command []string, prefix string) ([]string, error) {
	text, err := output(ctx, "", program, slices.Concat([]string{"__completeNoDesc"}, command, []string{prefix})...)
	isDirective := func(word string) bool { return strings.HasPrefix(word, ":") }
	return slices.DeleteFunc(strings.Fields(text), isDirective), err
}

// metricNames runs cmd/metricnames as if it were part of the source tree, whose internal packages it must import.
func metricNames(ctx context.Context, source string) ([]string, error) {
	dir, err := os.MkdirTemp("", "paddock-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	guest, path := filepath.Join(source, "metricnames", "main.go"), filepath.Join(dir, "overlay.json")
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{ // Plain data always encodes.
		map[string]string{guest: filepath.Join(tools.Root(), "e2e", "cmd", "metricnames", "main.go")},
	})
	if err := os.WriteFile(path, overlay, 0o600); err != nil {
		return nil, err
	}
	text, err := output(ctx, source, "go", "run", "-trimpath", "-overlay", path, guest)
	return strings.Fields(text), err
}
