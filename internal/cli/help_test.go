package cli

import (
	"regexp"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/operator"
)

var listedFlag = regexp.MustCompile(`(?m)^ *(?:-\w, )?--([\w-]+)`)

// flagsListedBy are the flags with which the lines of a command's output start.
func flagsListedBy(t *testing.T, args ...string) (names []string) {
	t.Helper()
	code, output, messages := run(t, "", args...)
	require.Zero(t, code, messages)
	for _, match := range listedFlag.FindAllStringSubmatch(output, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestHelpShowsTheCommandsAndADozenFlags(t *testing.T) {
	assert.Len(t, commonFlags, 12)
	for _, way := range []string{"--help", "-h", "help"} {
		assert.ElementsMatch(t, append([]string{"help"}, commonFlags...), flagsListedBy(t, way), way)
	}
	_, help, _ := run(t, "", "--help")
	assert.Regexp(t, `(?s)\n  doctor .*\n  status .*\n  why `, help)
	assert.Contains(t, help, "paddock help flags")
}

func TestEveryFlagHasHelpAndCompletes(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "hunter2")
	flags := pflag.NewFlagSet("", pflag.PanicOnError)
	(&operator.Options{}).AddFlags(flags)
	var all []string
	flags.VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })

	assert.ElementsMatch(t, all, flagsListedBy(t, "help", "flags"))
	assert.Subset(t, flagsListedBy(t, cobra.ShellCompNoDescRequestCmd, "-"), all)
	_, help, _ := run(t, "", "help", "flags")
	assert.NotContains(t, help, "hunter2")
}

func TestASubcommandKeepsItsWholeHelp(t *testing.T) {
	assert.Subset(t, flagsListedBy(t, "render", "--help"), []string{"docker-gid", "runner-image", "allowed-labels"})
}
