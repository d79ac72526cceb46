package podlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALogTellsOfEachJobsStartAndEnd(t *testing.T) {
	log := strings.ReplaceAll(`@00Z: Job earlier completed with result: Succeeded
@01Z: Running job: build
@09Z: Job build completed with result: Succeeded
@10Z: Running job: two
@02Z: Job lines completed with result: Succeeded
[WORKER @11Z INFO] @11Z: Running job: a step's text
@20Z: Job two completed with result: Failed
@30Z: Running job: lost
@40Z: Listening for Jobs
`, "@", "2030-01-01 00:00:")
	var told []string
	require.NoError(t, jobsIn(strings.NewReader(log), func(j Job) bool {
		told = append(told, fmt.Sprintf("%s %d-%d %s", j.Name, j.StartedAt.Second(), j.EndedAt.Second(), j.Conclusion))
		return true
	}))
	assert.Equal(t, []string{"build 1-0 ", "build 1-9 success", "two 10-0 ", "two 10-20 failure", "lost 30-0 ", "lost 30-40 "}, told)
}
