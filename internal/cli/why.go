package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
)

// exitCannotTell is also the code for any error, since 1 says that the job cannot run.
const exitCannotTell = 2

// whyReport is the output of "paddock why -o json".
type whyReport struct {
	Answers []why.Answer `json:"answers"`
	Missing []string     `json:"missing"`
}

func newWhy() *cobra.Command {
	var question why.Question
	command := &cobra.Command{
		Use:   "why {JOB_URL | RUN_URL | --repository R --labels A,B [--group G]}",
		Short: "Say why a job is queued, or how it ended",
		Long: "Why looks in every namespace that you may read, and needs no GitHub credential. It exits with 0 if " +
			"the job can run now or did, with 1 if something holds it back, and with 2 if it cannot tell.",
	}
	t, out := addTarget(command), addOutput(command)
	command.Flags().StringVar(&question.Repository, "repository", "", "OWNER/NAME of a job that does not exist yet.")
	command.Flags().StringSliceVar(&question.Labels, "labels", nil, "The labels in that job's runs-on.")
	command.Flags().StringVar(&question.Group, "group", "", "The runner group in that job's runs-on.")
	complete(command, "labels", t.ofPools(func(pool inventory.Pool) []string {
		if pool.Config == nil {
			return nil
		}
		return pool.Describe().Labels
	}))
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{exitCannotTell, err} })
	command.PreRunE = nil // It connects only once it has a question, and fails with a code of its own.
	command.RunE = func(command *cobra.Command, args []string) error {
		report, err := ask(command.Context(), t, question, args)
		if err != nil {
			return exitError{exitCannotTell, err}
		}
		show(out(), report, printAnswers)
		if code := why.ExitCode(report.Answers); code != 0 {
			return exitError{code: code}
		}
		return nil
	}
	return command
}

// checkQuestion takes the labels as people copy them from runs-on.
func checkQuestion(question *why.Question) error {
	for i, label := range question.Labels {
		question.Labels[i] = strings.Trim(label, " []'")
	}
	question.Labels = slices.DeleteFunc(question.Labels, func(label string) bool { return label == "" })
	switch {
	case question.Repository == "":
		return errors.New("give the link of a job or a run, or else --repository and --labels")
	case !v1alpha1.NewScope(v1alpha1.ScopeRepository, question.Repository).IsValid():
		return errors.New("write --repository as OWNER/NAME")
	case len(question.Labels) == 0 && question.Group == "":
		return errors.New("give the job's runs-on in --labels, or in --group")
	default:
		return nil
	}
}

func ask(ctx context.Context, t *target, question why.Question, args []string) (r whyReport, err error) {
	var (
		link why.Link
		ids  []int64
	)
	switch {
	case len(args) == 0:
		err = checkQuestion(&question)
	case len(args) > 1 || question.Repository+question.Group != "" || len(question.Labels) > 0:
		err = errors.New("give either one link, or --repository and --labels with commas between the labels")
	default:
		link, err = why.ParseLink(args[0])
		ids = []int64{link.Run, link.Job}
	}
	if err == nil {
		err = t.connect()
	}
	if err != nil {
		return r, err
	}
	view, err := why.Read(ctx, t.cluster, t.namespace, ids...)
	if err != nil {
		return r, err
	}
	if r.Missing = append([]string{}, view.Missing...); len(args) == 0 {
		r.Answers = []why.Answer{view.Ask(question, time.Now())}
	} else {
		r.Answers = view.Explain(link, time.Now())
	}
	return r, nil
}

var tints = map[why.Tone]colour{why.Good: green, why.Bad: red, why.Unsure: yellow, why.Neutral: plain}

func printAnswers(out output, report whyReport) {
	for i, answer := range report.Answers {
		if i > 0 {
			out.line("")
		}
		if job := answer.Job; job != nil {
			out.line("%s: %s", text(job.Repository), textOrDash(job.Title()))
		}
		headline := answer.Headline()
		out.line("%s", out.paint(tints[headline.Tone], cell(headline.Sentence)))
		for _, step := range answer.Chain {
			out.line("  - %s", text(step))
		}
		if answer.Fix != "" {
			out.line("  fix: %s", text(answer.Fix))
		}
	}
	for _, missing := range report.Missing {
		out.line("%s %s", out.paint(yellow, "This view is partial:"), text(missing))
	}
}
