package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/doctor"
)

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Find out why a namespace has no runners, and whether its policy holds",
		Args: cobra.NoArgs,
		Long: "Doctor checks the installation, a namespace's policy and each of its pools. It changes nothing: " +
			"the pods that it tries are dry runs.",
	}
	flags := addClusterFlags(command.Flags())
	all := command.Flags().BoolP("all-namespaces", "A", false,
		"Check every namespace that has opted in, and whether one can take another's labels or groups.")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		var results []doctor.Result
		if *all {
			results = doctor.ExamineAll(command.Context(), cluster)
		} else {
			results = doctor.Examine(command.Context(), cluster, namespace)
		}
		for _, result := range results {
			fmt.Fprintf(command.OutOrStdout(), "%-4s  %s: %s\n", result.Verdict, result.Check, result.Detail)
			if result.Fix != "" {
				fmt.Fprintf(command.OutOrStdout(), "      fix: %s\n", result.Fix)
			}
			if result.Verdict == doctor.Fail {
				err = errReported
			}
		}
		return err
	}
	return command
}
