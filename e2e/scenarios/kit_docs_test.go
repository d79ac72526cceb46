package scenarios

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

// block is a fenced block of a page.
type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(tools.Root(), path))
	require.NoError(t, err)
	return string(text)
}

func blocksIn(page string) (blocks []block) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block{match[2], regexp.MustCompile("(?m)^"+match[1]).ReplaceAllString(match[3], "")})
	}
	return blocks
}

// commandsUnder are those of one section of a page, in order.
func commandsUnder(t *testing.T, path, heading string) (commands []string) {
	t.Helper()
	_, section, _ := strings.Cut(readPage(t, path), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, b := range blocksIn(section) {
		commands = append(commands, b.commands()...)
	}
	require.NotEmpty(t, commands, "the commands under %q", heading)
	return commands
}

func (b block) commands() []string {
	if b.language != "sh" {
		return nil
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(b.text, "\\\n", "")), "\n")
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
// Such a test is not parallel, so the shared cluster is idle meanwhile.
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
	if strings.HasPrefix(command, "helm uninstall paddock ") || installsPaddock.MatchString(command) {
		for _, replica := range slices.Clone(u.Replicas) {
			replica.Terminate()
		}
	}
	output, err := u.shell(u.clone, command, "IMAGE=registry.example.com/paddock", "GOBIN="+filepath.Join(u.clone, "installed"))
	u.assertNoSecret("the output of a command", output)
	if err == nil && installsPaddock.MatchString(command) {
		err = u.Adopt(u.ctx)
	}
	return output, err
}

func (u newUser) enter(command string) string {
	u.Helper()
	output, err := u.try(command)
	require.NoError(u, err, "%s\n%s", command, output)
	return output
}
