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

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/version"
)

// errReported ends a command that has printed its own failures.
var errReported = errors.New("failed")

// Main runs the command line and returns the exit code. args starts with the program's name.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot(strings.HasPrefix(filepath.Base(args[0]), "kubectl-"))
	root.SetArgs(withDoubleDashes(root.Flags(), args[1:]))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "paddock:", err)
	}
	return 1
}

func newRoot(isPlugin bool) *cobra.Command {
	root := &cobra.Command{
		Use:   "paddock",
		Short: "Run self-hosted GitHub Actions runners on Kubernetes",
		Long:  "Without a subcommand, paddock is the operator.",
		Args:  cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(newRender(), newStatus(), newDoctor(), newRestart(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "paddock", version.String())
		},
	})
	if isPlugin {
		// A bare "kubectl paddock" must not start an operator with the user's own credentials.
		root.Long, root.Annotations = "", map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl paddock"}
		return root
	}
	options := &operator.Options{}
	options.AddFlags(root.Flags())
	root.RunE = func(command *cobra.Command, _ []string) error {
		if err := options.Complete(command.Flags()); err != nil {
			return err
		}
		return operator.Run(command.Context(), options)
	}
	return root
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
