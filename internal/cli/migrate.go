package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock/paddock/internal/cli/migrate"
	"github.com/paddock/paddock/internal/operator"
)

func newMigrate() *cobra.Command {
	command := &cobra.Command{
		Use: "migrate [NAMESPACE...]", Short: "Plan the move from actions-runner-controller (ARC)",
		Long: "Migrate reads a cluster that runs ARC, in either mode, and prints the namespaces to opt in, " +
			"the manifests that would be\nrefused or behave differently, and the commands to run, with Paddock's " +
			"values. It prints no credential.\nName namespaces to move only those teams.",
	}
	t, out := addTarget(command), addOutput(command)
	apply := command.Flags().Bool("apply", false, "Label and annotate the namespaces. It can be repeated.")
	var defaults operator.PodOptions
	operators := pflag.NewFlagSet("", pflag.ContinueOnError)
	defaults.AddFlags(operators)
	command.Flags().AddFlag(operators.Lookup("opt-in-value"))
	command.Args = func(*cobra.Command, []string) error { return defaults.Check() }
	command.RunE = func(command *cobra.Command, teams []string) error {
		if command.Flags().Changed("namespace") {
			teams = append(teams, t.namespace)
		}
		survey, err := migrate.Read(command.Context(), t.cluster, defaults.OptIn)
		if err != nil {
			return err
		}
		plan, err := migrate.NewPlan(survey, migrate.Request{
			Settings: defaults.Policy(), Teams: teams,
			Kubeconfig: t.rules.ExplicitPath, Context: t.overrides.CurrentContext,
		}, time.Now())
		if err == nil && *apply {
			err = plan.Apply(command.Context(), t.cluster)
		}
		if err == nil {
			show(out(), plan, func(out output, plan *migrate.Plan) { printPlan(out, plan, *apply) })
		}
		return err
	}
	return command
}

func printPlan(out output, plan *migrate.Plan, isApplied bool) {
	if len(plan.Steps) == 0 {
		out.line("This cluster has no controller of ARC's and none of its objects, so there is nothing to move.")
		return
	}
	rows := newTable(heading("CONTROLLER MODE WATCHES RELEASE")...)
	for _, c := range plan.Controllers {
		rows.add(text(c.String()), text(c.Mode), text(cmp.Or(c.Watches, "all namespaces")), textOrDash(c.HelmRelease))
	}
	if len(plan.Controllers) > 0 {
		rows.print(out)
		out.line("")
	}
	printNamespaces(out, plan.Namespaces, isApplied)
	for _, finding := range plan.Findings {
		out.line("\n%s %s/%s", text(finding.Kind), text(finding.Namespace), text(finding.Name))
		for _, refusal := range finding.Refusals {
			out.line("  %s %s", out.paint(red, "refused:"), text(refusal))
		}
		for _, difference := range finding.Differences {
			out.line("  %s %s", out.paint(yellow, "differs:"), text(difference))
		}
	}
	if len(plan.Notes) > 0 {
		out.line("\nAbout the values")
	}
	for _, note := range plan.Notes {
		out.line("  %s", text(note))
	}
	// The steps read as a script, so that any part can be pasted into a shell.
	for i, step := range plan.Steps {
		out.line("\n# %s. %s", number(i+1), text(step.Text))
		for line := range strings.Lines(strings.Join(step.Commands, "\n")) {
			out.line("%s", text(strings.TrimSuffix(line, "\n")))
		}
	}
}

func printNamespaces(out output, namespaces []migrate.Namespace, isApplied bool) {
	rows := newTable(heading("NAMESPACE MOVES LABEL SCOPES STATE")...)
	for _, n := range namespaces {
		moves, state := cell("no"), cell("to be written")
		if n.Moves {
			moves = "yes"
		}
		if n.IsCurrent {
			state = "unchanged"
		} else if isApplied {
			state = "written"
		}
		rows.add(text(n.Name), moves, text(n.Label), textOrDash(strings.Join(n.Scopes, ",")), state)
	}
	rows.print(out)
}
