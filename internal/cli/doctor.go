package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/report/doctor"
)

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Find out why a namespace has no runners, and whether its policy holds",
		Args: cobra.NoArgs,
		Long: "Doctor checks the installation, a namespace's policy, and each of its pools and autoscalers. " +
			"It changes nothing: the pods that it tries are dry runs.",
	}
	t, out := addTarget(command), addOutput(command)
	command.Flags().BoolVarP(&t.allNamespaces, "all-namespaces", "A", false,
		"Check every namespace that has opted in, whether one can take another's jobs, "+
			"and what an upgrade to this version would change.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		var results []doctor.Result
		if t.allNamespaces {
			results = doctor.ExamineAll(command.Context(), t.cluster)
		} else {
			results = doctor.Examine(command.Context(), t.cluster, t.namespace)
		}
		if err := command.Context().Err(); err != nil { // The checks that were cut short have found nothing.
			return err
		}
		show(out(), results, printResults)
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
		if result.Keep != "" {
			out.line("      to keep it as it is: %s", text(result.Keep))
		}
	}
}
