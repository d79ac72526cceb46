package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commonFlags are the operator's flags that "paddock --help" shows. "paddock help flags" shows all of them.
var commonFlags = []string{
	"github-secret", "github-token", "github-enterprise-url",
	"default-allowed-scopes", "teams-trust-each-other", "watch-namespace",
	"official-runner-image", "default-docker-daemon", "pod-defaults",
	"scale-sets", "busy-wait-limit", "log-level",
}

// splitHelp leaves only the common flags in the root's help, and gives all of them a help topic.
func splitHelp(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use: "flags", Short: "All of the operator's flags",
		Long: "These are all of the operator's flags. A flag beats the variable in brackets.\n\n" +
			root.Flags().FlagUsages(),
	})
	showHelp := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		// The others are hidden only now, since a hidden flag would also be missing from the shell's completion.
		root.Flags().VisitAll(func(flag *pflag.Flag) {
			flag.Hidden = flag.Name != "help" && !slices.Contains(commonFlags, flag.Name)
		})
		showHelp(command, args)
	})
}
