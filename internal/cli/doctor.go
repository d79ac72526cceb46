package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/doctor"
)

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Find out why a namespace has no runners", Args: cobra.NoArgs,
		Long: "Doctor checks the installation and each pool of a namespace. It changes nothing: " +
			"the pods that it tries are dry runs.",
	}
	flags := addClusterFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		for _, result := range doctor.Examine(command.Context(), cluster, namespace) {
			fmt.Fprintf(command.OutOrStdout(), "%-4s  %s: %s\n", result.Verdict, result.Check, result.Detail)
			if result.Verdict == doctor.Fail {
				fmt.Fprintf(command.OutOrStdout(), "      fix: %s\n", result.Fix)
				err = errReported
			}
		}
		return err
	}
	return command
}
