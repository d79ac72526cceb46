package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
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
			err = writeCSV(out, jobColumns, news, isFirst)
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
var jobColumns = []column[*why.Job]{
	{"namespace", func(j *why.Job) csvField { return csvText(j.Namespace) }},
	{"kind", func(j *why.Job) csvField { return csvText(j.Kind) }},
	{"pool", func(j *why.Job) csvField { return csvText(j.Pool) }},
	{"state", func(j *why.Job) csvField { return csvText(j.State) }},
	{"repository", func(j *why.Job) csvField { return csvText(j.Repository) }},
	{"workflow", func(j *why.Job) csvField { return csvText(j.Workflow) }},
	{"name", func(j *why.Job) csvField { return csvText(j.Name) }},
	{"url", func(j *why.Job) csvField { return csvText(j.URL) }},
	{"runner", func(j *why.Job) csvField { return csvText(j.Runner) }},
	{"pod", func(j *why.Job) csvField { return csvText(j.Pod) }},
	{"node", func(j *why.Job) csvField { return csvText(j.Node) }},
	{"queuedAt", func(j *why.Job) csvField { return csvTime(j.QueuedAt) }},
	{"startedAt", func(j *why.Job) csvField { return csvTime(j.StartedAt) }},
	{"endedAt", func(j *why.Job) csvField { return csvTime(j.EndedAt) }},
	{"queuedSeconds", func(j *why.Job) csvField { return csvKnown(j.Queued) }},
	{"gateSeconds", func(j *why.Job) csvField { return csvKnown(j.AtGate) }},
	{"schedulingSeconds", func(j *why.Job) csvField { return csvKnown(j.Scheduling) }},
	{"runSeconds", func(j *why.Job) csvField { return csvKnown(j.Ran) }},
	{"result", func(j *why.Job) csvField { return csvText(j.Result) }},
	{"cause", func(j *why.Job) csvField { return csvText(j.Cause) }},
	{"detail", func(j *why.Job) csvField { return csvText(j.Detail) }},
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
	var rows table
	rows.add(heading("AGE POOL REPOSITORY JOB LINK RUNNER NODE QUEUED GATE SCHEDULING RAN ENDING"))
	for _, job := range jobs {
		pool, tint := cell("-"), plain
		if job.Kind != "" {
			pool = text(poolkey.Pool{Namespace: job.Namespace, Name: job.Pool}.String())
		}
		if job.HasFailed() {
			tint = red
		} else if job.Result == history.ResultSuccess {
			tint = green
		}
		rows.add([]cell{
			age(job.At()), pool, textOrDash(job.Repository), titleOf(job), textOrDash(job.URL), textOrDash(job.Runner),
			textOrDash(job.Node), text(job.Queued.String()), text(job.AtGate.String()), text(job.Scheduling.String()),
			text(job.Ran.String()), out.paint(tint, text(job.Ending())),
		})
	}
	rows.print(out)
}

func titleOf(job *why.Job) cell {
	if job.Workflow == "" {
		return textOrDash(job.Name)
	}
	return text(job.Workflow + " / " + job.Name)
}
