package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
)

type statusOptions struct {
	poolChoice
	watch bool
}

func newStatus() *cobra.Command {
	command := &cobra.Command{
		Use: "status [[KIND/]NAME]", Short: "List the pools of runners, or the runners of one pool",
		Args: cobra.MaximumNArgs(1),
	}
	o, out := statusOptions{poolChoice: poolChoice{target: addTarget(command)}}, addOutput(command)
	command.ValidArgsFunction = o.ofPools(poolName)
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the pools of every namespace.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Print again whenever something changes.")
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "Only pools with these labels.")
	command.RunE = func(command *cobra.Command, args []string) error {
		o.pool = strings.Join(args, "")
		return o.run(command.Context(), out())
	}
	return command
}

func (o statusOptions) run(ctx context.Context, out output) error {
	last := ""
	return repeat(ctx, o.watch, func() error {
		pools, err := o.read(ctx, inventory.Reader{WithJobs: o.pool != "" || out.isJSON})
		if err != nil {
			return err
		}
		if o.watch {
			current := toJSON(pools)
			if current == last {
				return nil
			}
			if last != "" && !out.isJSON {
				out.line("")
			}
			last = current
		}
		showList(out, pools, o.printTables)
		return nil
	})
}

func (o statusOptions) printTables(out output, pools []inventory.Pool) {
	if len(pools) == 0 && o.allNamespaces {
		out.line("No pools found.")
		return
	}
	if len(pools) == 0 {
		out.line("No pools found. Add -A to look in every namespace.")
		return
	}
	rows := newTable(append(heading("NAMESPACE POOL SCOPE DESIRED STARTING IDLE BUSY DRAINING"),
		out.paint(plain, "STATE"), "AGE")...)
	for _, p := range pools {
		row := append([]cell{text(p.Namespace), text(p.Reference()), textOrDash(p.Scope)}, countsAndState(out, p)...)
		rows.add(append(row, age(p.Created))...)
	}
	rows.print(out)
	for _, p := range pools {
		if o.pool != "" {
			printRunners(out, p)
		}
		if p.Warning != "" {
			out.line("\n%s %s/%s: %s", out.paint(yellow, "warning:"), text(p.Namespace), text(p.Name), text(p.Warning))
		}
	}
}

func printRunners(out output, p inventory.Pool) {
	out.line("\n%s\n", text(cmp.Or(p.Message, "the operator has not reported on this pool")))
	if len(p.Sizes) > 0 {
		printSizes(out, p)
	}
	rows := newTable(heading("POD STATE AGE NODE JOB")...)
	for _, r := range p.Runners {
		job := r.Job
		if r.JobName != "" {
			job += " (" + r.JobName + ")"
		}
		rows.add(text(r.Pod), text(r.State), age(r.Created), textOrDash(r.Node), textOrDash(job))
	}
	rows.print(out)
}

func printSizes(out output, p inventory.Pool) {
	rows := newTable(append(heading("SIZE RUNS-ON DESIRED STARTING IDLE BUSY DRAINING"), out.paint(plain, "STATE"))...)
	for _, size := range p.Sizes {
		rows.add(append([]cell{text(size.Name), textOrDash(size.RunsOn)}, countsAndState(out, size.Pool)...)...)
	}
	rows.print(out)
	out.line("")
}

func countsAndState(out output, p inventory.Pool) []cell {
	return []cell{
		number(p.Desired), number(p.Count(record.StateStarting)), number(p.Count(record.StateIdle)),
		number(p.Count(record.StateBusy)), number(p.Count(record.StateDraining)),
		out.paint(tints[why.ToneOf(p.State)], text(cmp.Or(p.Reason, "Unknown"))),
	}
}

func age(since time.Time) cell { return cell(duration.HumanDuration(time.Since(since))) }
