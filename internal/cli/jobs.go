package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/sheet"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/report/why"
)

type jobsOptions struct {
	*target
	watch, failed bool
	since         span
	repository    string
}

func newJobs() *cobra.Command {
	command := &cobra.Command{Use: "jobs", Short: "List recent jobs, and how each ended"}
	o, out := jobsOptions{target: addTarget(command)}, addOutput(command, formatCSV)
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the jobs of every namespace.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Go on to print each job that is new or has changed.")
	command.Flags().BoolVar(&o.failed, "failed", false, "Only jobs that failed, or that the platform killed.")
	command.Flags().Var(&o.since, "since", "Leave out jobs that ended longer ago than this, such as 2h or 3d.")
	command.Flags().StringVar(&o.repository, "repository", "", "Only the jobs of this repository, as OWNER/NAME.")
	command.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		scope := v1alpha1.NewScope(v1alpha1.ScopeRepository, o.repository)
		if command.Flags().Changed("repository") && !scope.IsValid() {
			return errors.New("write --repository as OWNER/NAME")
		}
		return nil
	})
	command.RunE = func(command *cobra.Command, _ []string) error { return o.run(command.Context(), out()) }
	return command
}

// shown is what must change for a job to be printed again.
type shown struct {
	id, run              int64
	name, runner, ending string
	startedAt            time.Time
}

func (o jobsOptions) run(ctx context.Context, out output) error {
	var before map[shown]bool
	return repeat(ctx, o.watch, func() error {
		now, present := time.Now(), map[shown]bool{}
		news, err := why.ReadJobs(ctx, o.cluster, o.namespace, now, func(job *why.Job) bool {
			if isWanted := o.wants(job, now); !isWanted || !o.watch {
				return isWanted
			}
			key := shown{job.ID, job.Run, job.Name, job.Runner, job.Ending(), job.StartedAt}
			present[key] = true
			return !before[key]
		})
		if err != nil {
			return err
		}
		switch isFirst := before == nil; {
		case out.isCSV:
			err = sheet.Write(out, jobColumns, news, isFirst)
		case isFirst || len(news) > 0:
			showList(out, news, o.print)
		}
		before = present
		return err
	})
}

func (o jobsOptions) wants(job *why.Job, now time.Time) bool {
	isOld := o.since > 0 && job.State == history.Ended && now.Sub(job.At()) > time.Duration(o.since)
	isElsewhere := o.repository != "" && !strings.EqualFold(job.Repository, o.repository)
	return !isOld && !isElsewhere && (!o.failed || job.HasFailed())
}

// jobColumns are named after the fields of the JSON.
var jobColumns = []sheet.Column[*why.Job]{
	sheet.NewColumn("namespace", func(j *why.Job) sheet.Field { return sheet.Text(j.Namespace) }),
	sheet.NewColumn("kind", func(j *why.Job) sheet.Field { return sheet.Text(j.Kind) }),
	sheet.NewColumn("pool", func(j *why.Job) sheet.Field { return sheet.Text(j.Pool) }),
	sheet.NewColumn("state", func(j *why.Job) sheet.Field { return sheet.Text(j.State) }),
	sheet.NewColumn("repository", func(j *why.Job) sheet.Field { return sheet.Text(j.Repository) }),
	sheet.NewColumn("workflow", func(j *why.Job) sheet.Field { return sheet.Text(j.Workflow) }),
	sheet.NewColumn("name", func(j *why.Job) sheet.Field { return sheet.Text(j.Name) }),
	sheet.NewColumn("url", func(j *why.Job) sheet.Field { return sheet.Text(j.URL) }),
	sheet.NewColumn("runner", func(j *why.Job) sheet.Field { return sheet.Text(j.Runner) }),
	sheet.NewColumn("pod", func(j *why.Job) sheet.Field { return sheet.Text(j.Pod) }),
	sheet.NewColumn("node", func(j *why.Job) sheet.Field { return sheet.Text(j.Node) }),
	sheet.NewColumn("queuedAt", func(j *why.Job) sheet.Field { return sheet.Time(j.QueuedAt) }),
	sheet.NewColumn("startedAt", func(j *why.Job) sheet.Field { return sheet.Time(j.StartedAt) }),
	sheet.NewColumn("endedAt", func(j *why.Job) sheet.Field { return sheet.Time(j.EndedAt) }),
	sheet.NewColumn("queuedSeconds", func(j *why.Job) sheet.Field { return sheet.Known(j.Queued) }),
	sheet.NewColumn("gateSeconds", func(j *why.Job) sheet.Field { return sheet.Known(j.AtGate) }),
	sheet.NewColumn("schedulingSeconds", func(j *why.Job) sheet.Field { return sheet.Known(j.Scheduling) }),
	sheet.NewColumn("runSeconds", func(j *why.Job) sheet.Field { return sheet.Known(j.Ran) }),
	sheet.NewColumn("result", func(j *why.Job) sheet.Field { return sheet.Text(j.Result) }),
	sheet.NewColumn("cause", func(j *why.Job) sheet.Field { return sheet.Text(j.Cause) }),
	sheet.NewColumn("detail", func(j *why.Job) sheet.Field { return sheet.Text(j.Detail) }),
}

func (o jobsOptions) print(out output, jobs []*why.Job) {
	switch {
	case len(jobs) > 0:
		printJobs(out, jobs)
	case o.allNamespaces:
		out.line("No jobs found.")
	default:
		out.line("No jobs found in namespace %s. Add -A to look in every namespace.", text(o.namespace))
	}
}

func printJobs(out output, jobs []*why.Job) {
	rows := newTable(heading("AGE POOL REPOSITORY JOB LINK RUNNER NODE QUEUED GATE SCHEDULING RAN ENDING")...)
	for _, job := range jobs {
		pool, tint := cell("-"), plain
		if job.Kind != "" {
			pool = text(job.PoolKey().String())
		}
		if job.HasFailed() {
			tint = red
		} else if job.Result == history.ResultSuccess {
			tint = green
		}
		rows.add(age(job.At()), pool, textOrDash(job.Repository), textOrDash(job.Title()), textOrDash(job.URL),
			textOrDash(job.Runner), textOrDash(job.Node), text(job.Queued.String()), text(job.AtGate.String()),
			text(job.Scheduling.String()), text(job.Ran.String()), out.paint(tint, text(job.Ending())))
	}
	rows.print(out)
}
