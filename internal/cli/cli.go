// Package cli has the paddock command and its subcommands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/internal/base/version"
	"github.com/paddock/paddock/internal/operator"
)

// exitError ends a command with that code. If it wraps no error, the command has printed its own failures.
type exitError struct {
	code int
	error
}

func (e exitError) Error() string {
	if e.error == nil {
		return ""
	}
	return e.error.Error()
}

// errReported is the usual one.
var errReported = exitError{code: 1}

// Main runs the command line and returns the exit code. args starts with the program's name.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	program := filepath.Base(args[0])
	if strings.HasPrefix(program, "kubectl_complete-") { // kubectl runs this name to complete a plugin's arguments.
		args = slices.Insert(slices.Clone(args), 1, cobra.ShellCompRequestCmd)
	}
	root := newRoot(strings.HasPrefix(program, "kubectl"))
	root.SetArgs(withDoubleDashes(root.Flags(), args[1:]))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		// An error may quote an object that a team has written.
		for line := range strings.Lines("paddock: " + err.Error()) {
			fmt.Fprintln(stderr, strings.TrimRight(string(text(line)), " "))
		}
	}
	exit, _ := errors.AsType[exitError](err)
	return max(exit.code, 1)
}

func newRoot(isPlugin bool) *cobra.Command {
	root := &cobra.Command{
		Use:   "paddock",
		Short: "Run self-hosted GitHub Actions runners on Kubernetes",
		Long: "Without a subcommand, paddock is the operator. The flags below are those that people usually set.\n" +
			`Run "paddock help flags" for all of them.`,
		Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(newRender(), newStatus(), newDoctor(), newWhy(), newJobs(), newUsage(), newDashboard(),
		newRestart(), newConvert(), newMigrate(), newUninstall())
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "paddock", version.String())
		},
	})
	cacheServer := newCacheServer()
	endOnInterrupt(root)
	endOnInterrupt(cacheServer) // Only its subcommands, since the server has transfers to finish.
	if isPlugin {
		// A bare "kubectl paddock" must not start an operator with the user's own credentials.
		root.Long, root.Annotations = "", map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl paddock"}
		return root
	}
	root.AddCommand(cacheServer)
	options := &operator.Options{}
	options.AddFlags(root.Flags())
	splitHelp(root)
	root.RunE = func(command *cobra.Command, _ []string) error {
		if err := options.Complete(command.Flags()); err != nil {
			return err
		}
		return operator.Run(command.Context(), options)
	}
	return root
}

// errInterrupted has the code that shells give to a program which Ctrl-C has ended.
var errInterrupted = exitError{code: 130}

// endOnInterrupt gives each subcommand a moment to end by itself once its context has. Reading a pipe, parsing a file
// and writing to a pager never look at that. The operator is not among them, since it has work to hand over.
func endOnInterrupt(parent *cobra.Command) {
	const moment = 250 * time.Millisecond
	for _, command := range parent.Commands() {
		endOnInterrupt(command)
		run := command.RunE
		if run == nil {
			continue
		}
		command.RunE = func(command *cobra.Command, args []string) error {
			ended := make(chan error, 1)
			go func() { ended <- run(command, args) }()
			select {
			case err := <-ended:
				return err
			case <-command.Context().Done():
			}
			select {
			case err := <-ended:
				return err
			case <-time.After(moment):
				return errInterrupted
			}
		}
	}
}

// withDoubleDashes accepts -name for --name, as actions-runner-controller's flag parser does.
func withDoubleDashes(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "-") && flags.Lookup(name[1:]) != nil {
			args[i] = "-" + arg
		}
	}
	return args
}
