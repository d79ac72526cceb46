package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/doctor"
)

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Find out why a namespace has no runners, and whether its policy holds",
		Args: cobra.NoArgs,
		Long: "Doctor checks the installation, a namespace's policy, and each of its pools and autoscalers. " +
			"It changes nothing: the pods that it tries are dry runs.",
	}
	flags, chosen := addClusterFlags(command), addOutputFlag(command)
	all := command.Flags().BoolP("all-namespaces", "A", false,
		"Check every namespace that has opted in, and whether one can take another's labels or groups.")
	command.RunE = func(command *cobra.Command, _ []string) error {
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
		if out := newOutput(command); *chosen == formatJSON {
			fmt.Fprint(out, toJSON(results))
		} else {
			printResults(out, results)
		}
		if slices.ContainsFunc(results, func(r doctor.Result) bool { return r.Verdict == doctor.Fail }) {
			return errReported
		}
		return nil
	}
	return command
}

func printResults(out output, results []doctor.Result) {
	colours := map[doctor.Verdict]colour{doctor.OK: green, doctor.Fail: red, doctor.Warn: yellow, doctor.Skip: plain}
	for _, result := range results {
		out.line("%s  %s: %s", out.paint(colours[result.Verdict], text(fmt.Sprintf("%-4s", result.Verdict))),
			text(result.Check), text(result.Detail))
		if result.Fix != "" {
			out.line("      fix: %s", text(result.Fix))
		}
		if result.Otherwise != "" {
			out.line("      or else: %s", text(result.Otherwise))
		}
	}
}
