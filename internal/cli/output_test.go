package cli

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/report/doctor"
	"github.com/paddock/paddock/internal/report/why"
)

func TestTextFromAClusterNeverSteersTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\t\n\u009b\u202e\x7f%s"
	job := &why.Job{Kind: "RunnerSet", Pool: hostile, Name: hostile, URL: hostile, Node: hostile, Cause: hostile, Detail: hostile}
	var printed strings.Builder
	printJobs(output{Writer: &printed}, []*why.Job{job})
	assert.Equal(t, 2, strings.Count(printed.String(), "\n"))
	printAnswers(output{Writer: &printed}, whyReport{Answers: []why.Answer{{Job: job, Chain: []string{hostile}, Fix: hostile}}, Missing: []string{hostile}})
	printResults(output{Writer: &printed}, []doctor.Result{{Check: hostile, Detail: hostile, Fix: hostile}})
	assert.False(t, strings.ContainsFunc(printed.String()+toJSON(job), func(r rune) bool { return r != '\n' && redact.IsUnsafe(r) }))
	assert.Contains(t, printed.String(), "a [2J     %s")

	var decoded why.Job
	require.NoError(t, json.Unmarshal([]byte(toJSON(job)), &decoded))
	assert.Equal(t, hostile, decoded.Name)
}

func TestWhyTellsAMistakeFromAJobThatCannotRun(t *testing.T) {
	for want, args := range map[string][]string{
		"give the link":             {},
		"not the link of a job":     {"https://github.com/acme/app"},
		"write --repository as":     {"--repository=app", "--labels=a"},
		"give the job's runs-on":    {"--repository=acme/app"},
		"commas between the labels": {"--repository=acme/app", "--labels", "a", "b"},
		"must be table or json":     {"-o", "yaml"},
	} {
		code, _, messages := run(t, "", append([]string{"why"}, args...)...)
		assert.Equal(t, 2, code)
		assert.Contains(t, messages, want)
	}
}

func TestKubectlCanCompleteThePlugin(t *testing.T) {
	var out strings.Builder
	assert.Zero(t, Main(t.Context(), []string{"kubectl_complete-paddock", "jobs", "-o", ""}, nil, &out, io.Discard))
	assert.Equal(t, "table\njson\ncsv\n:4\n", out.String())
}
