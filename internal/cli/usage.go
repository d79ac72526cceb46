package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/report/spend"
)

type usageOptions struct {
	*target
	by               *choice
	since, objective span
	from, to         date
	home             string
}

func newUsage() *cobra.Command {
	command := &cobra.Command{
		Use: "usage", Short: "Report what jobs have used, waited and cost, and which size each should have",
		Example: "  paddock usage -A --by namespace --from 2026-11-01 --to 2026-11-30 -o csv\n" +
			"  paddock usage -n team --by job",
	}
	o := usageOptions{
		target: addTarget(command), since: span(7 * 24 * time.Hour), objective: span(spend.DefaultObjective),
	}
	out, flags := addOutput(command, formatCSV), command.Flags()
	var groupings []string
	for _, grouping := range spend.Groupings() {
		groupings = append(groupings, string(grouping))
	}
	o.by = addChoice(command, "by", "", "Give a line to each", groupings...)
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Report on every namespace.")
	flags.Var(&o.since, "since", "Start with the day, in UTC, that was this long ago.")
	flags.Var(&o.from, "from", "Start with this day, such as 2026-11-01, in place of --since.")
	flags.Var(&o.to, "to", "End with this day. It needs --from, and defaults to today.")
	flags.Var(&o.objective, "objective", "The wait within which a job should start.")
	addOperatorNamespace(command, &o.home)
	command.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		switch {
		case o.from.isSet && flags.Changed("since"):
			return errors.New("give either --since or --from")
		case o.to.isSet && !o.from.isSet:
			return errors.New("--to needs --from")
		default:
			return o.query(time.Now()).Check()
		}
	})
	command.RunE = func(command *cobra.Command, _ []string) error {
		return o.run(command.Context(), out(), command.ErrOrStderr())
	}
	return command
}

func addOperatorNamespace(command *cobra.Command, home *string) {
	command.Flags().StringVar(home, "operator-namespace", "",
		"Read the totals there. By default the command looks for it.")
}

func (o usageOptions) query(now time.Time) spend.Query {
	q := spend.Query{
		Namespace: o.namespace, Home: o.home, By: spend.Grouping(o.by.chosen), Objective: time.Duration(o.objective),
		From: usage.DayOf(now.Add(-time.Duration(o.since))), To: usage.DayOf(now), Today: usage.DayOf(now),
	}
	if o.from.isSet {
		q.From = o.from.Day
	}
	if o.to.isSet {
		q.To = o.to.Day
	}
	return q
}

// run tells on messages what a CSV lacks, since the file has no place for that.
func (o usageOptions) run(ctx context.Context, out output, messages io.Writer) error {
	report, err := spend.Read(ctx, o.cluster, o.query(time.Now()))
	if err != nil {
		return err
	}
	if out.isCSV {
		printMissing(output{Writer: messages}, report)
		return report.WriteCSV(out)
	}
	show(out, report, o.print)
	return nil
}

// date is the value of a flag that takes a day.
type date struct {
	usage.Day
	isSet bool
}

func (*date) Type() string { return "date" }

func (d *date) String() string {
	if !d.isSet {
		return ""
	}
	return d.Day.String()
}

func (d *date) Set(value string) error {
	day, err := usage.ParseDay(value)
	if err != nil {
		return errors.New("it must be a day, written as 2026-11-30")
	}
	*d = date{day, true}
	return nil
}
