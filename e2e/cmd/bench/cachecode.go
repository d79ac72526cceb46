package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

// noCacheServer takes the place of the one file that links the cache server and its libraries into the program.
const noCacheServer = `package cli
import "github.com/spf13/cobra"
func newCacheServer() *cobra.Command { return &cobra.Command{Use: "cache-server"} }`

// cacheCode measures what the cache server's code costs an operator, which never runs it.
func (b *bench) cacheCode() error {
	dir, err := os.MkdirTemp(tools.Path(""), "cache-") // On the program's own disk, so that both are mapped alike.
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	overlay := fmt.Appendf(nil, `{"Replace": {"internal/cli/cache.go": %q}}`, dir+"/cache.txt")
	if err := errors.Join(os.WriteFile(dir+"/cache.txt", []byte(noCacheServer), 0o600),
		os.WriteFile(dir+"/overlay.json", overlay, 0o600),
		b.AddTeam(b.ctx, "team", "acme"), b.addSet("team", "ci", "acme", 10), b.untilOnline(10)); err != nil {
		return err
	}
	var medians []float64
	for _, build := range [][]string{{"with"}, {"without", "-overlay=" + dir + "/overlay.json"}} {
		program := filepath.Join(dir, build[0])
		args := append([]string{"build", "-trimpath", "-o", program}, build[1:]...)
		command := exec.CommandContext(b.ctx, "go", args...)
		command.Dir, command.Stderr = tools.Root(), os.Stderr
		if err := command.Run(); err != nil {
			return err
		}
		var resident, anonymous []float64
		for range 3 {
			if err := b.Upgrade(b.ctx, harness.Version{Source: tools.Root(), Program: program}); err != nil {
				return err
			}
			b.pause(5 * time.Second)
			resident, anonymous = append(resident, b.memory("VmRSS")), append(anonymous, b.memory("RssAnon"))
		}
		fmt.Printf("An idle operator %s the cache server's code: %.1f MiB, of which not its file: %.1f\n", build[0],
			resident, anonymous)
		medians = append(medians, slices.Sorted(slices.Values(resident))[1])
	}
	fmt.Printf("The medians differ by %.1f MiB (target: at most 3)\n", medians[0]-medians[1])
	return nil
}
