package scenarios

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/manual"
	"github.com/paddock/paddock/e2e/tools"
)

// commandsUnder are those of one section of a page, in order.
func commandsUnder(t *testing.T, path, heading string) []string {
	t.Helper()
	commands := manual.Read(t, path).Section(heading).Commands()
	require.NotEmpty(t, commands, "the commands under %q", heading)
	return commands
}

// shell runs a script in a folder, as the cluster's administrator.
func (tm *team) shell(dir, script string, env ...string) (string, error) {
	shell := tm.Command(tm.ctx, "kubectl")
	shell.Path, shell.Args, shell.Dir = "/bin/sh", []string{"sh", "-ec", script}, dir
	shell.Env = append(append(shell.Env, "PATH="+tools.Path("")+":"+os.Getenv("PATH")), env...)
	output, err := shell.CombinedOutput()
	return string(output), err
}

// newUser has an empty cluster of its own, on which a test installs Paddock with a user's commands and then calls Adopt.

type newUser struct {
	*team
	// clone stands for a clone of the repository, and takes the files that the user saves.
	clone string
}

func startNewUser(t *testing.T, operatorNamespace string, options harness.Options) newUser {
	t.Helper()
	empty, err := harness.StartEmpty(t.Context(), cluster.Options{})
	require.NoError(t, err)
	t.Cleanup(empty.Stop)
	options.OptIn = v1alpha1.DefaultOptInValue
	u := newUser{newTeam(t, empty.Prepare("paddock", operatorNamespace, options)), t.TempDir()}
	u.namespace = "team"
	entries, err := os.ReadDir(tools.Root())
	require.NoError(t, err)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && (entry.IsDir() || filepath.Ext(entry.Name()) != ".yaml") {
			require.NoError(t, os.Symlink(filepath.Join(tools.Root(), entry.Name()), filepath.Join(u.clone, entry.Name())))
		}
	}
	return u
}

func (u newUser) save(name, text string) {
	path := filepath.Join(u.clone, name)
	require.NoError(u, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(u, os.WriteFile(path, []byte(text), 0o600))
}

var installsPaddock = regexp.MustCompile(`helm (install|upgrade) (--install )?paddock `)

// try runs a command, and starts or stops the operator as that command does its pods.
func (u newUser) try(command string) (string, error) {
	if installsPaddock.MatchString(command) {
		u.stopOperator()
	} else if strings.HasPrefix(command, "helm uninstall paddock ") {
		defer u.playHook()()
	}
	output, err := u.shell(u.clone, command, "IMAGE=registry.example.com/paddock", "GOBIN="+filepath.Join(u.clone, "installed"))
	u.assertNoSecret("the output of a command", output)
	if err == nil && installsPaddock.MatchString(command) {
		err = u.Adopt(u.ctx)
	}
	return output, err
}

func (u newUser) stopOperator() {
	for _, replica := range slices.Clone(u.Replicas) {
		replica.Terminate()
	}
}

// playHook runs the chart's hook if its pod comes before the result is called. Helm then removes the operator.
func (u newUser) playHook() (stop func()) {
	ctx, cancel := context.WithCancel(u.ctx)
	var playing sync.WaitGroup
	playing.Go(func() {
		pod := u.UninstallHook(ctx)
		for ; pod == nil && ctx.Err() == nil; pod = u.UninstallHook(ctx) {
			time.Sleep(tick)
		}
		if pod == nil {
			return
		}
		output, err := u.RunHook(ctx, pod)
		u.Logf("The hook printed:\n%s", output)
		if err == nil {
			u.stopOperator()
		}
		assert.NoError(u, u.EndHook(u.ctx, pod, err))
	})
	return func() {
		cancel()
		playing.Wait()
	}
}

func (u newUser) enter(command string) string {
	u.Helper()
	output, err := u.try(command)
	require.NoError(u, err, "%s\n%s", command, output)
	return output
}
