package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/why"
)

type jobsOptions struct {
	allNamespaces, watch, failed bool
	since                        time.Duration
}

func newJobs() *cobra.Command {
	var o jobsOptions
	command := &cobra.Command{Use: "jobs", Short: "List recent jobs, and how each ended", Args: cobra.NoArgs}
	flags, chosen := addClusterFlags(command), addOutputFlag(command)
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the jobs of every namespace.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Go on to print each job that is new or has changed.")
	command.Flags().BoolVar(&o.failed, "failed", false, "Only jobs that failed, or that the platform killed.")
	command.Flags().DurationVar(&o.since, "since", 0, "Leave out jobs that ended longer ago than this, such as 2h.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if o.since < 0 {
			return errors.New("--since must be a length of time such as 2h, without a minus")
		}
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		if o.allNamespaces {
			namespace = ""
		}
		return o.run(command.Context(), cluster, namespace, *chosen, newOutput(command))
	}
	return command
}

// shown is what must change for a job to be printed again.
type shown struct {
	id, run              int64
	name, runner, ending string
	startedAt            time.Time
}

func (o jobsOptions) run(ctx context.Context, cluster client.Reader, namespace string, as format, out output) error {
	var before map[shown]bool
	return repeat(ctx, o.watch, func() error {
		now := time.Now()
		all, err := why.ReadJobs(ctx, cluster, namespace, now)
		if err != nil {
			return err
		}
		news, present := []*why.Job{}, make(map[shown]bool, len(all))
		for _, job := range all {
			key := shown{job.ID, job.Run, job.Name, job.Runner, job.Ending(), job.StartedAt}
			if present[key] = true; o.wants(job, now) && !before[key] {
				news = append(news, job)
			}
		}
		switch isFirst := before == nil; {
		case len(news) == 0 && !isFirst:
		case as == formatJSON:
			fmt.Fprint(out, toJSON(news))
		case len(news) == 0 && !o.allNamespaces:
			out.line("No jobs found in namespace %s. Add -A to look in every namespace.", text(namespace))
		case len(news) == 0:
			out.line("No jobs found.")
		default:
			printJobs(out, news)
		}
		before = present
		return nil
	})
}

func (o jobsOptions) wants(job *why.Job, now time.Time) bool {
	isOld := o.since > 0 && job.State == history.Ended && now.Sub(job.At()) > o.since
	return !isOld && (!o.failed || job.HasFailed())
}

func printJobs(out output, jobs []*why.Job) {
	rows := [][]cell{heading("AGE POOL REPOSITORY JOB LINK RUNNER NODE QUEUED GATE SCHEDULING RAN ENDING")}
	for _, job := range jobs {
		pool, tint := cell("-"), plain
		if job.Kind != "" {
			pool = text(history.Pool{Namespace: job.Namespace, Name: job.Pool}.String())
		}
		if job.HasFailed() {
			tint = red
		} else if job.Result == history.ResultSuccess {
			tint = green
		}
		rows = append(rows, []cell{
			age(job.At()), pool, textOrDash(job.Repository), titleOf(job), textOrDash(job.URL), textOrDash(job.Runner),
			textOrDash(job.Node), text(job.Queued.String()), text(job.AtGate.String()), text(job.Scheduling.String()),
			text(job.Ran.String()), out.paint(tint, text(job.Ending())),
		})
	}
	out.table(rows)
}

func titleOf(job *why.Job) cell {
	if job.Workflow == "" {
		return textOrDash(job.Name)
	}
	return text(job.Workflow + " / " + job.Name)
}
