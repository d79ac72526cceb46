package cli

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// readCSV gives each row's fields by the names of their columns.
func readCSV(t *testing.T, printed string) (rows []map[string]string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(printed)).ReadAll()
	require.NoError(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestALengthOfTimeMayHaveDays(t *testing.T) {
	const day = 24 * time.Hour
	for written, want := range map[string]time.Duration{"90s": 90 * time.Second, "1.5h": 90 * time.Minute, "7d": 7 * day, "1d12h": 36 * time.Hour, "2w": 14 * day} {
		var got span
		require.NoError(t, got.Set(written))
		assert.Equal(t, want, time.Duration(got), written)
	}
	for _, written := range []string{"", "7", "-1h", "-7d", "week", "99999999999d"} {
		assert.ErrorContains(t, new(span).Set(written), "such as 30s, 2h or 7d", written)
	}
}

func TestJobsAreChosenByRepositoryAndAgeAndWrittenAsCSV(t *testing.T) {
	const day = 24 * time.Hour
	ended := func(repository, name string, ago time.Duration) history.Job {
		at := history.Second(time.Now().Add(-ago))
		return history.Job{Repository: repository, Name: name, Runner: name, StartedAt: at.Add(-time.Minute), EndedAt: at}
	}
	wanted := ended("acme/app", `=HYPERLINK("a", "b")`, 2*day)
	cluster := fake.NewClientBuilder().WithObjects(history.Logs.New(client.ObjectKey{Namespace: "team", Name: "log"}, "", history.Log{
		Pool: poolkey.Pool{Kind: "RunnerSet", Name: "ci"}, Jobs: []history.Job{ended("acme/app", "old", 4*day), wanted, ended("acme/app-2", "other", day)},
	})).Build()
	var printed strings.Builder
	options := jobsOptions{target: &target{cluster: cluster}, since: span(3 * day), repository: "Acme/App"}
	require.NoError(t, options.run(t.Context(), output{Writer: &printed, isCSV: true}))
	rows := readCSV(t, printed.String())
	require.Len(t, rows, 1)
	assert.Subset(t, rows[0], map[string]string{
		"pool": "ci", "name": "'" + wanted.Name, "endedAt": wanted.EndedAt.Format(time.RFC3339), "runSeconds": "60", "queuedSeconds": "",
	})

	code, _, messages := run(t, "", "jobs", "--repository=app")
	assert.Equal(t, 1, code)
	assert.Contains(t, messages, "write --repository as OWNER/NAME")
}
